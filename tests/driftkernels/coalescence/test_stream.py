"""The events are those of the documented stream, and stay so."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from tests.driftkernels.coalescence import reference
from tests.driftkernels.coalescence.cases import CASES, engine, outcome

from driftkernels import STREAM_VERSION
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.step import TICKS_PER_TURNOVER

# If one of these changes, seeds give other communities: that needs a new STREAM_VERSION.
PINNED = {
    1: {
        "non_spatial": "0721f4859f440f22",
        "spatially_implicit": "658d98928b49c688",
        "matrix": "3df6c280f488470b",
        "infinite": "7b22ebe4733b08db",
        "infinite_demes": "4e7e24f636699b17",
        "infinite_clark": "20c3cb54688aa7e6",
        "noise": "a5859c02aa98bc34",
        "small_map": "d55a75696bec579c",
        "normal_map": "0a2a6bfce4120ec8",
        "clark_map": "dd92270234048b28",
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


def test_waits_are_exponential_and_a_slot_rings_once_a_turnover():
    bits = np.linspace(0, 2**32 - 1, 2001).astype(int).tolist()
    exact = -np.log1p(-np.array(bits) / 2**34) / np.log(4 / 3)
    assert np.abs((np.array([reference.wait(each) for each in bits]) + 0.5) / 2**22 - exact).max() < 4e-7
    assert reference.wait(2**32 - 1) < 2**22
    assert TICKS_PER_TURNOVER * np.log(4 / 3) / 2**23 == pytest.approx(1, abs=1e-7)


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
