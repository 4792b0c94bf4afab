"""What `driftlab doctor` says: this machine, the back end that `auto` takes on it, and why."""

import platform
from collections.abc import Iterator

from driftkernels import cards, threads
from driftkernels.backend import device_name, driver_version
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import machine_memory


def findings() -> Iterator[str]:
    yield f"system: {platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    yield f"CPU: {device_name('cpu')}, {threads.cores()} cores, {machine_memory() / 1e9:.0f} GB of memory"
    for number, card in enumerate(cards.cards()):
        notes = [card.name, f"compute capability {cards.dotted(card.capability)}"]
        if card.watchdog:
            notes.append("with a display's watchdog, so launches are kept short")
        if card.exclusive:
            notes.append("in exclusive mode, so jobs take turns")
        if cards.obstacle(number):
            notes.append("not used")
        yield f"GPU {number}: {', '.join(notes)}"
    if cards.cards():
        compiler = cards.compiler()
        yield f"driver: {driver_version('cuda')}"
        yield f"compiler: {f'CUDA {cards.dotted(compiler.version)}' if compiler else 'none'}"
    if obstacle := cards.obstacle():
        yield f"backend: `auto` takes cpu, since {obstacle.cause}"
        yield f"remedy: {obstacle.remedy or 'none is needed, as the CPU gives the same results'}"
    else:
        yield "backend: `auto` takes cuda, since the GPU, its driver and the compiler suit each other"
        _try_a_kernel()
        yield "trial: a kernel compiled, ran on the GPU and gave the right result"


def _try_a_kernel() -> None:
    import numpy as np

    from driftkernels.partition import two_way

    values, remedy = np.arange(100_000), "set `backend: cpu`, and see whether other programs can use the GPU"
    try:
        even, _ = two_way(values, values % 2 == 0, backend="cuda")
    except Exception as error:  # the driver, the compiler and numba each have errors of their own
        raise InputError(f"a trial kernel failed ({error}); {remedy}") from error
    if not np.array_equal(even, values[::2]):
        raise InputError(f"a trial kernel gave a wrong result; {remedy}")
