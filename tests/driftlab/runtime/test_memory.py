import resource
import sys

import psutil
import pytest

from driftlab import InputError
from driftlab.runtime import memory
from driftlab.runtime.memory import require_memory


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to these limits")
@pytest.mark.parametrize(
    ("limit", "option", "kind"), [(resource.RLIMIT_AS, "-v", "vms"), (resource.RLIMIT_DATA, "-d", "data")]
)
def test_a_limit_on_the_process_counts_with_what_is_in_use(limit, option, kind):
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (getattr(psutil.Process().memory_info(), kind) + 5 * 10**8, before[1]))
    try:
        require_memory(4e8, "a map", "crop it")
        with pytest.raises(
            InputError, match=f"0.6 GB of memory, and `ulimit {option}` leaves .* 0.5 GB; crop"
        ):
            require_memory(6e8, "a map", "crop it")
    finally:
        resource.setrlimit(limit, before)
    require_memory(6e8, "a map", "crop it")


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 3000, "slurm/job_7/step_0/memory.max": "max"}),
        ("0::/", {"memory.max": 3000, "slurm/job_8/memory.max": 1000}),
        ("2:cpu:/\n1:memory:/job_7", {"memory/job_7/memory.limit_in_bytes": 3000}),
        ("1:memory:/docker/not-mounted-inside", {"memory/memory.limit_in_bytes": 3000}),
    ],
)
def test_the_memory_is_the_least_of_the_own_cgroup_and_those_above_it(own, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert memory.machine_memory.__wrapped__() == 3000
