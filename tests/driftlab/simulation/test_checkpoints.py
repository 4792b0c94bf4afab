import errno
import logging
import os
import shutil

import pytest
import xarray as xr
from tests.driftlab.simulation.jobs import simulate

import driftlab
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftlab.scenario import lineage_file
from driftlab.simulation import checkpoints

EXPERIMENT = {
    "scenario": {"kind": "non_spatial", "individuals": 400},
    "speciation": 0.1,
    "replicates": 2,
    "history": [{"before": 2, "individuals": 150, "out_of_deme": "disperse"}],
}
THREE_PIECES = 300 * 1e-9 * BYTES_PER_LINEAGE


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The fingerprints of a streamed run, and a copy of the checkpoint after each of its slices."""
    folder, copies, seal = tmp_path_factory.mktemp("saved"), [], lineage_file.seal

    def seal_and_copy(dataset, path, attributes):
        seal(dataset, path, attributes)
        copies.append(shutil.copy(path, folder / f"{len(copies)}.nc"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLAB_CHECKPOINT_SECONDS", "0")
        patch.setattr(checkpoints, "MOST_OVERHEAD", float("inf"))
        patch.setattr(lineage_file, "seal", seal_and_copy)
        return simulate(folder, EXPERIMENT, memory_gb=THREE_PIECES).fingerprint, copies


def test_a_job_goes_on_from_any_checkpoint(saved, tmp_path, caplog, backend):
    fingerprint, copies = saved
    assert fingerprint.equals(driftlab.simulate(**EXPERIMENT).fingerprint)
    chosen = copies[:: len(copies) // 10]
    for copy in chosen:
        shutil.copy(copy, tmp_path / "checkpoint.nc")
        assert simulate(tmp_path, EXPERIMENT, backend=backend).fingerprint.equals(fingerprint)
        assert not (tmp_path / "checkpoint.nc").exists()
    assert caplog.text.count("resuming from the checkpoint") == len(chosen)


def rewritten(change):
    return lambda path: change(xr.load_dataset(path)).to_netcdf(path)


@pytest.mark.parametrize(
    ("spoil", "seed", "reason"),
    [
        (lambda path: None, 1, "other settings or inputs"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), 0, "cannot be read"),
        (lambda path: path.write_bytes(b""), 0, "cannot be read"),
        (rewritten(lambda d: d.assign(part0_lineage_slot=d.part0_lineage_slot + 1)), 0, "damaged"),
        (rewritten(lambda d: d.assign_attrs(stream_version=-1)), 0, "random stream -1"),
    ],
)
def test_a_foreign_or_damaged_checkpoint_is_not_used(saved, tmp_path, caplog, spoil, seed, reason):
    shutil.copy(saved[1][3], tmp_path / "checkpoint.nc")
    spoil(tmp_path / "checkpoint.nc")
    with caplog.at_level(logging.WARNING):
        found = simulate(tmp_path, EXPERIMENT | {"seed": seed})
    assert found.fingerprint.equals(driftlab.simulate(**EXPERIMENT, seed=seed).fingerprint)
    assert "not using the checkpoint" in caplog.text and reason in caplog.text
    assert "resuming" not in caplog.text


def test_a_full_disk_is_reported_and_leaves_the_checkpoint_whole(saved, tmp_path, monkeypatch):
    def fsync(file):
        if any(tmp_path.glob(".partial-*-checkpoint.nc")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    shutil.copy(saved[1][3], tmp_path / "checkpoint.nc")
    monkeypatch.setenv("DRIFTLAB_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(driftlab.InputError, match="the disk is full"):
        simulate(tmp_path, EXPERIMENT)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint.nc", "scenario.nc"]
    assert (tmp_path / "checkpoint.nc").read_bytes() == saved[1][3].read_bytes()
