from typing import TYPE_CHECKING

from driftlab.rules.order import Order

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

if __name__ == "__main__":  # a process that a step spawns imports this file too
    Order.read(snakemake.input.get("order") or snakemake.resources.order).run(snakemake)
