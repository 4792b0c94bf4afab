"""Holding result files to the CF conventions, with IOOS's checker. It needs no network."""

import functools
import re
import warnings
from unittest import mock

import netCDF4
import pytest

NOT_ASKED = re.compile(r"global attribute (title|history) should exist")  # both are optional
# What a file may have if it does not claim CF. docs/results.md lists them.
EXCUSED = re.compile(
    r"check_coordinate_variables_strict_monotonicity|must be strictly monotonic"
    r"|\w+\.[\w.]+ should begin with a l[ae]tter"
    r'|"(cells|generations)\S*" are not recognized by UDUNITS'
    r"|None is not a valid grid_mapping_name|grid_mapping_name is not"
)
FOLLOW_FROM_THOSE = re.compile(r"Conventions|long_name or/and standard_name|should have standard_name='time'")


def faults(path):
    """The checker's errors and warnings, and the names of the checks that the file breaks outright."""
    pytest.importorskip("compliance_checker")
    from compliance_checker.cf import util
    from compliance_checker.cf.cf_1_11 import CF1_11Check
    from compliance_checker.suite import CheckSuite

    suite = CheckSuite()
    suite.checkers = {"cf": CF1_11Check}
    # The checker lists a file's variables nine times over, which is most of its time.
    listed = functools.cache(util.get_geophysical_variables)
    once = mock.patch.object(util, "get_geophysical_variables", lambda file: list(listed(file)))
    with once, netCDF4.Dataset(path) as file, warnings.catch_warnings(action="ignore"):
        results, broken = suite.run_all(file, ["cf"], skip_checks=[])["cf"]
    failed = [each for each in results if each.weight > 1 and each.value[0] < each.value[1]]
    return [*broken, *(text for each in failed for text in _messages(each) if not NOT_ASKED.search(text))]


def _messages(result):
    return [*result.msgs, *(text for child in result.children or [] for text in _messages(child))]


def check(path):
    """Whether the file claims CF. If it does it has no fault, and if not it has a reason and no other."""
    with netCDF4.Dataset(path) as file:
        claim = getattr(file, "Conventions", None)
    found = faults(path)
    if claim:
        assert claim == "CF-1.11" and not found, (path, found)
    else:
        assert any(map(EXCUSED.search, found)), (path, "could claim CF", found)
        others = [text for text in found if not (EXCUSED.search(text) or FOLLOW_FROM_THOSE.search(text))]
        assert not others, (path, others)
    return bool(claim)


def claims(folder):
    """Check one file of each name and kind under a folder, and say which names claim CF."""
    files = {}
    for path in sorted(folder.rglob("*.nc")):
        with netCDF4.Dataset(path) as file:
            files.setdefault((path.stem, file.kind), path)
    assert files
    return {name: check(path) for (name, _), path in files.items()}
