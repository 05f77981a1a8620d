"""The number of cores that the process can keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")


def count_usable_cores(cgroup_root: Path = CGROUP_ROOT) -> int:
    """Return the size of the CPU affinity mask, limited by a container's quota, which `os` ignores."""
    core_count = os.process_cpu_count() or 1
    # cgroup v2 has "QUOTA PERIOD" in one file, and v1 in two. No limit is "max" in v2, and -1 in v1.
    for file_names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError):
            quota_us, period_us = " ".join((cgroup_root / name).read_text() for name in file_names).split()
            if quota_us.isdecimal():
                return min(core_count, math.ceil(int(quota_us) / int(period_us)))
    return core_count
