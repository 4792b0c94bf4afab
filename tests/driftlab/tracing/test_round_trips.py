"""Each stored form is read as its users would, and must give the community that the plain run stored."""

import contextlib
import json
import sqlite3
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tskit
import xarray as xr
import yaml
from tests.driftlab.tracing.jobs import simulated, traced

from driftlab.exports import events, individuals, sites
from driftlab.necsim.study import import_ron
from driftlab.simulation.community import communities
from driftlab.tracing import event_log, replay
from driftlab.tracing import trees as genealogy

RON = """( // every reporter that needs more than the summary
    speciation: 0.02, rng: Seed(3), algorithm: EventSkipping(), scenario: %s,
    reporters: [Plugin(library: "all.so", reporters: [
        Tree(), Csv(), IndividualSpeciesSQLite(), LocationSpeciesFeather(),
    ],),],
)"""
IMPORTED = {
    "non_spatial": "NonSpatial(area: (5, 4), deme: 3,)",
    "implicit": "SpatiallyImplicit(local_area: (2, 3), local_deme: 9, meta_area: (7, 9), meta_deme: 5, "
    "migration: 0.2)",
    "infinite": "AlmostInfinite(sample: Circle(radius: 5), dispersal: Normal(sigma: 2.0))",
    "noise": "WrappingNoise(seed: 1, coverage: 0.6, scale: 0.1, persistence: 0.4, octaves: 2, sigma: 1.5, "
    "sample: Rectangle(origin: (x: 0, y: 0), width: 12, height: 9))",
    "map": 'SpatiallyExplicit(habitat: "now.npy", dispersal: "dispersal.npy")',
}
MAP = {"kind": "map", "habitat": "now.npy", "dispersal": {"kind": "matrix", "file": "dispersal.npy"}}
FIX_UPS = {"out_of_deme": "disperse", "out_of_habitat": "uniform"}
WRITTEN = {
    "history": {
        "history": [{"before": 0, "habitat": "then.npy", **FIX_UPS}, {"before": 4, "speciation": 0.1}]
    },
    "listed": {"sample": {"lineages": "listed.csv", "after": 2.5, "shared_slot": "merge", **FIX_UPS}},
}


@pytest.fixture(scope="module", params=[*IMPORTED, *WRITTEN])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    np.save(folder / "now.npy", [[7, 12], [3, 20]])
    np.save(folder / "then.npy", [[0, 2], [5, 4]])
    np.save(folder / "dispersal.npy", np.ones((4, 4)) + 4 * np.eye(4))
    (folder / "listed.csv").write_text("x,y,slot\n1,1,5\n0,0,2\n1,1,5\n0,1,40\n1,1,5\n1,0,0\n0,0,6\n")
    if request.param in IMPORTED:
        (folder / "run.ron").write_text(RON % IMPORTED[request.param])
        keys = yaml.safe_load(import_ron(folder / "run.ron")[0])["experiments"]["run"]
        assert keys["genealogy"] and keys["events"] == "all"
    else:
        keys = {"scenario": MAP, "speciation": [0.3, 1e-3], **WRITTEN[request.param]}
    simulated(folder, keys | {"replicates": 3})
    for holds in event_log.HOLDS:
        traced(folder, holds)
    return folder


@pytest.fixture(autouse=True)
def blocks_that_cut_runs(monkeypatch):
    monkeypatch.setattr(event_log, "BLOCK", 257)


def own_runs(folder, subfolder="", suffix=""):
    """The file of each run, and its individuals by x, y and species."""
    for replicate, speciation, run in communities(folder / "community.nc"):
        counts = {(x, y, species): count for x, y, species, count in np.column_stack(run).tolist()}
        yield folder / subfolder / f"replicate-{replicate}_speciation-{speciation}.{suffix}", counts


def tables(path):
    log = xr.load_dataset(path)
    table = log[[name for name in log if log[name].dims == ("event",)]].to_dataframe()
    return [run for _, run in table.groupby(np.repeat(np.arange(log.events.size), log.events.values.ravel()))]


def test_the_log_gives_the_community(folder):
    replay.write_community(folder / "all.nc", folder / "replayed.nc")
    xr.testing.assert_equal(*(xr.load_dataset(folder / f"{name}.nc") for name in ("replayed", "community")))


def test_the_log_is_sorted_and_its_paths_are_unbroken(folder):
    for run in tables(folder / "all.nc"):
        assert run.time.is_monotonic_increasing and not run.duplicated().any()
        places, ended = {}, set()
        for row in run.itertuples():
            here = row.x, row.y, row.slot
            assert not ended & {row.lineage, row.heir}
            assert places.get(row.lineage, here) == here == places.get(row.heir, here)
            places[row.heir] = row.to_x, row.to_y, row.to_slot
            ended |= {row.lineage} if row.kind != event_log.MOVE else set()
        assert ended == set(range(run.individuals[run.kind == event_log.SPECIATION].sum()))


@pytest.mark.parametrize(("holds", "kinds"), [("ancestry", [1, 2]), ("speciations", [2])])
def test_a_smaller_log_is_part_of_the_full_one(folder, holds, kinds):
    for part, whole in zip(tables(folder / f"{holds}.nc"), tables(folder / "all.nc"), strict=True):
        assert np.array_equal(part, whole[whole.kind.isin(kinds)][part.columns])


def test_the_tree_sequence_gives_the_community_and_the_ages(folder):
    genealogy.write(folder / "ancestry.nc", folder / "trees")
    ages = iter(replay.species_ages(replay.replay(folder / "speciations.nc")).itertuples())
    for path, expected in own_runs(folder, "trees", "trees"):
        sequence = tskit.load(path)
        tree, found = sequence.first(), Counter()
        for root in sorted(tree.roots):
            samples, species = list(tree.samples(root)), next(ages)
            assert (min(samples), len(samples)) == (species.species, species.individuals)
            assert (
                tree.time(root) == species.age and sequence.node(root).flags == genealogy.NODE_IS_SPECIATION
            )
            assert (species.replicate, species.speciation) == tuple(sequence.metadata.values())
            cells = sequence.individuals_location[sequence.nodes_individual[samples], :2]
            found.update((x, y, min(samples)) for x, y in cells.tolist())
        assert found == expected and sequence.sequence_length == 1
        tskit.validate_provenance(json.loads(sequence.provenance(0).record))
        rebuilt = sequence.dump_tables()
        rebuilt.sort()
        rebuilt.build_index()
        assert rebuilt.edges == sequence.tables.edges
        assert np.array_equal(rebuilt.indexes.edge_removal_order, sequence.indexes_edge_removal_order)
        assert np.array_equal(rebuilt.indexes.edge_insertion_order, sequence.indexes_edge_insertion_order)


def test_a_replay_counts_what_the_log_holds(folder):
    replayed = replay.replay(folder / "all.nc").stack(run=("replicate", "speciation"))
    for at, run in enumerate(tables(folder / "all.nc")):
        found, ends = replayed.isel(run=at), run.time[run.kind != event_log.MOVE]
        assert found.events.values.tolist() == np.bincount(run.kind, minlength=3).tolist()
        assert found.lineages.values.tolist() == [(ends >= time).sum() for time in found.time.values]
        ages = run.time[run.kind == event_log.SPECIATION]
        assert found.younger.values.tolist() == [(ages < time).sum() for time in found.time.values]
        assert found.lineages[-1] == 0


def test_species_by_individual(folder):
    individuals.write(folder / "ancestry.nc", folder / "individuals")
    for path, expected in own_runs(folder, "individuals", "sqlite"):
        with contextlib.closing(sqlite3.connect(path)) as database:
            table = pd.read_sql("SELECT * FROM SPECIES_LOCATIONS", database, index_col="id")
        assert list(table) == ["x", "y", "i", "parent", "species"] and not table.duplicated(list("xyi")).any()
        labels = [int.from_bytes(bytes.fromhex(text)) for text in table.species]
        assert Counter(zip(table.x, table.y, labels, strict=True)) == expected
        children = table.dropna()
        assert (table.species[children.parent].values == children.species).all()
        assert set(table.index[table.parent.isna()]) == set(labels)


def test_species_by_location(folder):
    pytest.importorskip("pyarrow")
    from driftlab.exports import locations

    locations.write(folder / "community.nc", folder / "locations")
    for path, expected in own_runs(folder, "locations", "feather"):
        table = pd.read_feather(path)
        assert table.dtypes.to_dict() == {"x": "uint32", "y": "uint32", "species": object, "count": "uint64"}
        keys = zip(
            table.x.astype("i4"), table.y.astype("i4"), map(int.from_bytes, table.species), strict=True
        )
        assert dict(zip(keys, table["count"], strict=True)) == expected and len(table.species[0]) == 24


def test_sites_by_species(folder):
    sites.write(folder / "community.nc", folder / "sites")
    for path, expected in own_runs(folder, "sites", "csv"):
        counts = pd.read_csv(path, index_col="site").stack()
        assert counts[counts != 0].to_dict() == {
            (f"x{x}_y{y}", f"sp{s}"): n for (x, y, s), n in expected.items()
        }


def test_events_as_csv(folder):
    events.write(folder / "all.nc", folder / "events")
    for (path, _), run in zip(own_runs(folder, "events", "csv"), tables(folder / "all.nc"), strict=True):
        table, run = pd.read_csv(path, converters={"time": float}), run[run.kind != event_log.MERGE]
        assert list(table) == ["reference", "time", "x", "y", "index", "type"]
        assert np.array_equal(table.iloc[:, :5], run[["lineage", "time", "x", "y", "slot"]])
        assert table["type"].tolist() == run.kind.map({0: "d", 2: "s"}).tolist()
