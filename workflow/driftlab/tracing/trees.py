"""Genealogies as tskit tree sequences."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tskit

from driftkernels.genealogy.trees import ROOT, forest
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike, atomic, require_room, run_file
from driftlab.scenario.stored import sample_from
from driftlab.tracing import event_log
from driftlab.tracing.individuals import Individuals, individuals_of
from driftlab.tracing.limits import FEWER

COLUMNS = ("time", "kind", "lineage", "heir")
BYTES_PER_INDIVIDUAL = 180
NODE_IS_SPECIATION = 1 << 16  # the lowest flag that tskit leaves to applications


def tables_of(individuals: Individuals, start: float, ancestry: Any) -> tskit.TableCollection:
    """One tree, with a root for each species, from a run's merges and speciations."""
    size = len(individuals.x)
    time, parent, children = forest(size, start, *(np.ascontiguousarray(ancestry[name]) for name in COLUMNS))
    flags = (parent == ROOT) * np.uint32(NODE_IS_SPECIATION)
    owners = np.full(len(time), tskit.NULL, np.int32)
    flags[:size], owners[:size] = tskit.NODE_IS_SAMPLE, np.arange(size)
    tables = tskit.TableCollection(sequence_length=1)
    tables.time_units = "generations"
    tables.individuals.set_columns(
        flags=np.zeros(size, np.uint32),
        location=np.stack(individuals, axis=1, dtype=np.float64).ravel(),
        location_offset=np.arange(0, 3 * size + 1, 3, dtype=np.uint64),
    )
    tables.nodes.set_columns(flags=flags, time=time, individual=owners)
    tables.edges.set_columns(
        left=np.zeros(len(children)), right=np.ones(len(children)), parent=parent[children], child=children
    )
    # With one tree and edges in order there is nothing to sort, which is most of what `build_index` costs.
    order = np.arange(len(children), dtype=np.int32)
    tables.indexes = tskit.TableCollectionIndexes(order, order[::-1].copy())
    return tables


def tables(log: artefacts.Stored, attributes: Mapping[str, Any]) -> Iterator[tskit.TableCollection]:
    """The genealogy of each run of a log with merges."""
    header = event_log.header(log)
    individuals = individuals_of(sample_from(header))
    for run in event_log.runs(log, COLUMNS):
        found = tables_of(individuals, float(header["start"]), run.without_moves())
        found.metadata_schema = tskit.MetadataSchema.permissive_json()
        found.metadata = {"replicate": run.replicate, "speciation": run.speciation}
        found.provenances.add_row(json.dumps(_provenance(attributes), default=int))
        yield found


def write(log: PathLike, folder: PathLike) -> None:
    header = event_log.header(log)
    needed = sample_from(header).size * header["events"].size * BYTES_PER_INDIVIDUAL
    require_room(needed, log, "the genealogies", FEWER)
    for found in tables(log, artefacts.derived("genealogy", [log])):
        with atomic(run_file(folder, suffix="trees", **found.metadata)) as temporary:
            found.dump(temporary)


def _provenance(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """In tskit's schema."""
    texts = ("settings", "input_checksums", "package_versions")
    parameters = {key: json.loads(value) if key in texts else value for key, value in attributes.items()}
    versions = parameters.pop("package_versions")
    return {
        "schema_version": "1.0.0",
        "software": {"name": "driftlab", "version": versions["driftlab"]},
        "parameters": parameters,
        "environment": {"libraries": {name: {"version": version} for name, version in versions.items()}},
    }
