"""Loops that are written once for both back ends. Each links for CUDA, and has the CPU's arithmetic."""

import ast
import functools
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.driftkernels.planning.problems import gains_on, island

import driftkernels
import driftlab
from driftkernels import sums
from driftkernels.arrays import end_to_end, on_backend, on_host
from driftkernels.coalescence import state
from driftkernels.coalescence.lineages import LINEAGE, Share
from driftkernels.expectation.sweeps import Sweeps
from driftkernels.loops import Loop
from driftkernels.multiscale.rewriting import Lists


@Loop
def add_rows(at, table, keys, amounts):
    sums.add(table, amounts[at], keys[at, 0], keys[at, 1], keys[at, 2], keys[at, 3])


@pytest.mark.parametrize(("count", "values"), [(0, 1), (1, 1), (5000, 3), (300_000, 25)])
def test_sums_by_key_are_those_of_numpy(count, values, backend):
    rng = np.random.default_rng(count)
    keys, amounts = rng.integers(values, size=(count, 4), dtype=np.uint64) << 59, rng.integers(1, 99, count)
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    found, totals = sums.sums_of(add_rows, backend, count, keys, amounts)
    np.testing.assert_equal((found.T, totals), (distinct, np.bincount(which, amounts)))


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5))
def test_records_are_joined_end_to_end(lengths):
    rng = np.random.default_rng(0)
    parts = [rng.integers(99, size=5 * length).view(LINEAGE) for length in lengths]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("driftkernels.arrays.WORTH_A_THREAD", 100)
        np.testing.assert_equal(end_to_end(parts), np.concatenate(parts))


@pytest.mark.gpu
def test_large_arrays_come_back_whole():
    pair = np.arange(5_000_000), np.arange(30.0).reshape(5, 6)[:, ::2]
    np.testing.assert_equal(on_host(on_backend("cuda", pair)), pair)


def loops_in_the_source():
    for file in sorted(Path(driftkernels.__file__).parent.rglob("*.py")):
        for node in ast.parse(file.read_text()).body:
            if {"Loop", "heavy_loop", "site_loop", "Sweeps"} & set(
                map(ast.unparse, getattr(node, "decorator_list", []))
            ):
                yield f"{file.stem}.{node.name}"


@functools.cache
def launches():
    """The arguments with which some forecasts call each loop."""
    found, call = {}, Loop.__call__

    def recording(loop, backend, count, *arguments):
        found[f"{loop.body.__module__.rpartition('.')[2]}.{loop.body.__name__}"] = loop, arguments
        call(loop, backend, count, *arguments)

    habitat = np.array([[900, 600, 0], [700, 0, 0]])
    futures = {
        "near": {"habitat": habitat[::-1]},
        "far": {"habitat": habitat + 1, "out_of_habitat": "uniform"},
    }
    keys = {"scenario": {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 0.1}}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "__call__", recording)
        for more in {}, {"community": True}:
            forecast = {"after": [1, 1e4], "futures": futures, **more}
            driftlab.run_experiment(
                **keys, speciation=1e-3, engine="multiscale", forecast=forecast, backend="cpu"
            )
        driftlab.run_experiment(
            **keys, speciation=0.1, forecast={"after": 0, "futures": futures}, backend="cpu"
        )
        patch.setattr("driftkernels.expectation.sweeps.FEW", {"cpu": 0})
        gains = gains_on(*island(0, 6, 2))
        gains.with_slopes(np.ones(gains.units, bool))
        state._one_by_one("cpu", 0, Share(0, 1, 1), 0, state.nobody(None, True).members)
    return found


def as_on_the_device(argument):
    return (
        Lists(*(np.empty((2, 2), each.dtype, "F") for each in argument))
        if type(argument) is Lists
        else argument
    )


@pytest.mark.extra("cuda")
@pytest.mark.parametrize("name", list(loops_in_the_source()))
def test_it_links_and_leaves_no_product_to_be_fused(name):
    from tests.linking import OLDEST, linked, unoptimised

    loop, arguments = launches()[name]
    given = 0, 1, tuple(map(as_on_the_device, arguments))
    code = linked(loop.on_cuda, *given, capabilities=OLDEST)
    assert ".entry" in code and not re.search(r"\.extern \.func|\.f32|\.approx", code)
    # Only an exact scaling, by a power of two, may be a plain product.
    products = re.findall(r"fmul .*", unoptimised(loop.on_cuda, *given))
    assert all(re.search(r"0x\w{3}0{13}\b", line) for line in products), products
    if isinstance(loop, Sweeps):
        assert "bar.sync" in linked(loop.all_on_cuda, 1, 1, arguments[1:], capabilities=OLDEST)
