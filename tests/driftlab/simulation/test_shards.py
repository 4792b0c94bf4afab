import numpy as np
import pytest

import driftlab
from driftlab.scenario.preparation import prepare
from driftlab.simulation import running
from driftlab.study.experiment import Experiment

EXPERIMENT = {
    "scenario": {
        "kind": "map",
        "habitat": np.arange(72).reshape(9, 8) % 7,
        "dispersal": {"kind": "normal", "sigma": 0.8},
    },
    "speciation": [0.03, 0.002],
    "replicates": 3,
    "history": [{"before": 9, "density": 2}],
}


@pytest.mark.parametrize("by", ["individuals", "landscape"])
@pytest.mark.parametrize("pauses", [[], [2], [0, 9, 40, 1e6]])
@pytest.mark.parametrize("shards", [2, 7])
def test_shards_and_pauses_change_nothing(by, pauses, shards):
    divided = driftlab.simulate(**EXPERIMENT, shards=shards, shard_by=by, pause_before=pauses)
    assert divided.equals(driftlab.simulate(**EXPERIMENT))


def test_shards_by_landscape_are_equal_bands_of_rows_before_and_after_a_pause():
    runner = running.runner(prepare(Experiment(**EXPERIMENT)), "cpu", community=True)
    shards = [running.Shard(number, 3, "landscape") for number in range(3)]
    paused = runner.leg([], 2)
    for parts in [runner.shard(shard, [], 0) for shard in shards], [s.of_state(paused) for s in shards]:
        cells = [part.live["cell"] for part in parts]  # y is above x, so they sort row by row
        assert cells[0].max() <= cells[1].min() and cells[1].max() <= cells[2].min()
        assert np.ptp([len(band) for band in cells]) <= runner.setup.runs
