"""The events are those of the documented stream, and stay so."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from driftkernels import STREAM_VERSION
from driftkernels.coalescence.settings import Settings
from tests.driftkernels.coalescence import reference
from tests.driftkernels.coalescence.cases import CASES, engine, outcome

# If one of these changes, seeds give other communities: that needs a new STREAM_VERSION.
PINNED = {
    1: {
        "non_spatial": "71eea4e343c34c8e",
        "spatially_implicit": "4264989becba263b",
        "matrix": "e96183bf0bbeed4e",
        "infinite": "7b18de3ef1c52150",
        "infinite_demes": "64f926bdff5a92a3",
        "infinite_clark": "6288c8e58fa65818",
        "noise": "5d6cf7b469c31a20",
        "small_map": "eda2da38b05ac200",
        "normal_map": "7ef8c37419ca89ba",
        "clark_map": "e2991c3ec35412c5",
    }
}
ALL_ON_DEVICE = Settings(handover=0)


@pytest.mark.parametrize(
    ("name", "speciation"),
    [("non_spatial", 0.02), ("non_spatial", 1e-12), ("matrix", 0.03), ("infinite", 0.05)],
)
def test_engine_equals_plain_python(name, speciation, backend):
    simulator = engine(name, [speciation], 2, seed=2**40 + 5, backend=backend, settings=ALL_ON_DEVICE)
    tables = simulator.timeline.epochs[0].scenario.tables
    rules = (reference.TorusRules if name == "infinite" else reference.NetworkRules)(tables)
    cells = list(zip(*simulator.sample.cells(), strict=True))
    runs = [reference.community(rules, cells, speciation, 2**40 + 5, replicate) for replicate in range(2)]
    found = outcome(simulator)
    assert (
        list(zip(found["y"], found["x"], found["species"], found["count"], strict=True)) == runs[0] + runs[1]
    )
    for replicate, rows in enumerate(runs):
        sizes = np.bincount([row[2] for row in rows], [row[3] for row in rows])
        sizes, total = sizes[sizes > 0], sizes.sum()
        assert found["individuals"][replicate] == total
        assert found["richness"][replicate] == len(sizes)
        assert found["singletons"][replicate] == (sizes == 1).sum()
        assert found["simpson"][replicate] == pytest.approx((sizes * (sizes - 1)).sum() / total / (total - 1))
        assert found["shannon"][replicate] == pytest.approx(-(sizes / total * np.log(sizes / total)).sum())


def digest(name, **options):
    return hashlib.sha256(json.dumps(outcome(engine(name, **options))["fingerprint"]).encode()).hexdigest()[
        :16
    ]


@pytest.mark.parametrize("name", CASES)
def test_fingerprints_are_pinned_to_the_stream_version(name, backend):
    assert digest(name, backend=backend, settings=ALL_ON_DEVICE) == PINNED[STREAM_VERSION][name]


def test_numpy_without_its_wide_vector_code_gives_the_same():
    available = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    code = f"from {__name__} import CASES, digest; print(*map(digest, CASES))"
    environment = {**os.environ, "NPY_DISABLE_CPU_FEATURES": " ".join(available)}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert printed.stdout.split() == [PINNED[STREAM_VERSION][name] for name in CASES], printed.stderr
