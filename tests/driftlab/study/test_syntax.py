"""YAML 1.2, and the studies that were written as YAML 1.1."""

import pytest
import yaml

from driftlab.study.load import load
from driftlab.study.syntax import read_yaml

OLD = """\
validation: ON
accuracy: OFF
benchmarks: {partition: ON, search: OFF}
extra: {fast: off, deep: [yes, 'no']}
experiments:
  bare: &bare
    scenario: {kind: infinite, area: {kind: circle, radius: 3}, dispersal: {kind: normal, sigma: 1}}
    speciation: 1e-3
    replicates: 1_000
    community: OFF
    analyses: OFF
    events: OFF
  all: {<<: *bare, community: ON, analyses: ON, genealogy: ON}
  some: {<<: *bare, community: ON, analyses: {octaves: OFF, similarity: ON, plots: OFF}}
  listed: {<<: *bare, community: ON, analyses: [{octaves: ON}]}
  swept: {<<: *bare, sweep: {genealogy: [ON, OFF]}}
"""


def test_codes_and_countries_are_read_as_written(tmp_path):
    (tmp_path / "study.yaml").write_text("a: [010, 080, NO, no, 1:30, 1e-3, true]\nno: 1\nextra: {land: NO}")
    expected = {"a": [10, 80, "NO", "no", "1:30", 0.001, True], "no": 1, "extra": {"land": "NO"}}
    assert read_yaml(tmp_path / "study.yaml") == expected


@pytest.mark.parametrize(("on", "off"), [("yes", "no"), ("On", "Off"), ("YES", "NO")])
def test_switches_and_merges_mean_what_they_did_in_yaml_1_1(tmp_path, on, off):
    text = OLD.replace("ON", on).replace("OFF", off)
    (tmp_path / "study.yaml").write_text(text)
    now, before = load(tmp_path / "study.yaml"), load(changes=yaml.safe_load(text))
    assert (now.study, now.points) == (before.study, before.points)
