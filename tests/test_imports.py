"""Imports run one way."""

import ast
import subprocess
import sys

from driftlab.runtime.locations import ROOT


def importers(package, *folders):
    """The files in these folders that import the package or a part of it."""
    found = set()
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                if any(f"{start}{alias.name}.".startswith(f"{package}.") for alias in node.names):
                    found.add(str(file.relative_to(ROOT)))
    return found


def test_the_kernels_never_import_driftlab():
    assert importers("driftkernels", "workflow")
    assert not importers("driftlab", "kernels")


def test_one_module_imports_numba_cuda():
    assert importers("numba.cuda", "kernels", "workflow") == {"kernels/driftkernels/gpu.py"}


def test_reading_a_study_waits_for_no_heavy_library():
    code = "import sys; from driftlab.runtime import locations; from driftlab.study.load import load; "
    code += "load(locations.DEFAULT_STUDY); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "xarray"} & set(loaded)
