import resource
import sys

import psutil
import pytest

from driftlab import InputError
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
