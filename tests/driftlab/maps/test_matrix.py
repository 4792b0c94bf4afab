import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from tests.driftlab.maps.making import resolved, tiff

from driftlab.maps import raster
from driftlab.runtime.errors import InputError

WEIGHTS = np.array([[0.5, 0.25, 0], [0, 0, 2], [1, 0, 3]])


def with_matrix(file, habitat=((1, 2, 3),), **keys):
    return resolved(np.array(habitat), dispersal={"kind": "matrix", "file": file}, **keys)[0]


def test_every_format_gives_the_same_matrix(tmp_path, monkeypatch):
    monkeypatch.setattr(raster, "BLOCK_CELLS", 6)
    np.save(tmp_path / "d.npy", np.where(WEIGHTS, WEIGHTS, np.nan))
    np.savez(tmp_path / "dense.npz", WEIGHTS)
    sparse.save_npz(tmp_path / "d.npz", sparse.csc_matrix(WEIGHTS))
    (tmp_path / "d.csv").write_text("To;From;Weight\n2;2;3\n0;0;0,5\n1;0;0,25\n2;1;2\n0;2;1\n1;1;0\n")
    tiff(tmp_path / "d.tif", np.where(WEIGHTS, WEIGHTS, -99).astype("float32"), nodata=-99, blockysize=1)
    for file in [*tmp_path.iterdir(), WEIGHTS, sparse.coo_array(WEIGHTS)]:
        matrix = with_matrix(file).matrix
        assert isinstance(matrix, sparse.csr_array) and matrix.dtype == np.float64
        assert (matrix.data.tolist(), matrix.indices.tolist()) == ([0.5, 0.25, 2, 1, 3], [0, 1, 2, 0, 2])


def plain_repair(demes, turnover, weights, mode):
    """The modes as the model states them, cell by cell. None stands for an error."""
    demes, weights, cells = demes.copy(), weights.copy(), range(len(demes))
    for cell in cells:
        if mode in ("off_by_one", "fix") and demes[cell] <= 1:
            demes[cell] = weights[cell].any() and turnover[cell] > 0
        if mode == "fix" and not turnover[cell]:
            demes[cell] = 0
    for cell, parent in itertools.product(cells, cells):
        if weights[cell, parent] and not (demes[cell] and demes[parent]):
            if mode in ("strict", "off_by_one"):
                return None
            weights[cell, parent] = 0
    for cell in np.flatnonzero(demes):
        if mode == "fix" and not weights[cell].any():
            weights[cell, cell] = 1
        if not weights[cell].any() or not turnover[cell]:
            return None
    return (demes.tolist(), weights.tolist()) if demes.any() else None


@pytest.mark.parametrize("mode", ["none", "strict", "off_by_one", "fix"])
@settings(max_examples=150)
@given(
    arrays(int, 3, elements=st.sampled_from([2, 1, 0])),
    arrays(float, 3, elements=st.sampled_from([1, 2, 0])),
    arrays(float, (3, 3), elements=st.sampled_from([0.5, 0])),
)
def test_repair_follows_the_model(mode, demes, turnover, weights):
    given_matrix = sparse.csr_array(weights)
    try:
        landscape = with_matrix(given_matrix, [demes], turnover=turnover[None], repair=mode)
        found = landscape.demes[0].tolist(), landscape.matrix.toarray().tolist()
        assert (landscape.matrix.data > 0).all()
    except InputError:
        found = None
    assert found == plain_repair(demes, turnover, weights, mode)
    np.testing.assert_array_equal(given_matrix.toarray(), weights)


def test_repairs_are_logged(caplog):
    caplog.set_level("INFO")
    with_matrix(WEIGHTS, [[2, 2, 2]], turnover=np.array([[1, 1, 0]]), repair="fix")
    for phrase in "no turnover in 1 cell (row 0, column 2", "3 weights into or out of", "its own parent":
        assert phrase in caplog.text


@pytest.mark.parametrize(
    ("weights", "keys", "message"),
    [
        (np.ones((3, 2)), {}, "wrong shape, 3 x 2.*matrix of 3 x 3"),
        (WEIGHTS * [1, 1, -1], {}, "the first -2 at row 1, column 2"),
        (WEIGHTS * [1, 1, 0], {}, "empty row.*row 0, column 1"),
        (WEIGHTS, {"habitat": [[1, 0, 1]], "repair": "strict"}, "2 weights.*row 0, column 1.*repair: fix"),
        ("from,to,weight\n1,3,1", {}, "line 2, column `to`: the map has no cell 3"),
        ("from,to,weight\n0,1,1\n0,1,2", {}, "line 3: duplicate"),
        ("from,to,weight\n0,1,-1", {}, "line 2: the weight -1 is negative"),
        ("0,1,1\n1,0,1", {}, "no column `from`"),
    ],
)
def test_a_bad_matrix_is_named(tmp_path, weights, keys, message):
    if isinstance(weights, str):
        (tmp_path / "d.csv").write_text(weights)
        weights = tmp_path / "d.csv"
    with pytest.raises(InputError, match=message):
        with_matrix(weights, **keys)
