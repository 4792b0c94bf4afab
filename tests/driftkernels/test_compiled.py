"""The cache of compiled code, with a copy of the package that can be edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import driftkernels

HELPER = "from driftkernels.compiled import inlined\n\n@inlined\ndef helper(x):\n    return x + {}\n"
KERNEL = """
from driftkernels.compiled import cpu_kernel
from driftkernels.helping import helper

@cpu_kernel
def kernel(x):
    return helper(x)
"""
CALL = "from driftkernels.trying import kernel; print(kernel(1), len(kernel.stats.cache_hits))"


def test_a_read_only_installation_caches_its_code_until_a_helper_in_another_file_changes(tmp_path):
    package = tmp_path / "driftkernels"
    package.mkdir()
    for name in "__init__.py", "compiled.py", "sources.py":
        shutil.copy(Path(driftkernels.__file__).with_name(name), package)
    (package / "trying.py").write_text(KERNEL)
    # Permissions would not stop root, but nobody can make a folder where a file is.
    for file in package / "__pycache__", tmp_path / "home":
        file.touch()
    places = {"HOME": "home", "XDG_CACHE_HOME": "home", "NUMBA_CACHE_DIR": "home", "DRIFTLAB_CACHE": "cache"}
    environment = os.environ | {name: str(tmp_path / place) for name, place in places.items()}

    def result_and_hits(addend):
        (package / "helping.py").write_text(HELPER.format(addend))
        done = subprocess.run(
            [sys.executable, "-c", CALL], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout.split() or done.stderr

    assert [result_and_hits(addend) for addend in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["6", "0"]]
