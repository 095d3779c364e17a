"""How many threads the system lets this process keep busy."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# The folder of the CPU controller, and its files for the quota and the period.
CGROUP_2 = ("", ["cpu.max"])
CGROUP_1 = ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])


def default_threads() -> int:
    """The least of the usable cores, the quotas of its control groups and OMP_NUM_THREADS."""
    limits = [usable_cores(), *quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))]
    with contextlib.suppress(ValueError):
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    return min(limit for limit in limits if limit > 0)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if sys.platform == "darwin" and (fast := performance_cores(ctypes.CDLL(None))):
        return fast
    return os.cpu_count() or 1


def performance_cores(system: ctypes.CDLL) -> int:
    """Those of a Mac, or 0 if it does not say. A kernel would wait for an efficiency core."""
    count = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(count))
    name, no_new_value = b"hw.perflevel0.logicalcpu", (None, ctypes.c_size_t(0))
    system.sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), *no_new_value)
    return count.value


def quotas(memberships: Path, mount: Path) -> Iterator[int]:
    """In cores, for each control group that holds this process: its own, and all above that."""
    try:
        lines = os.fsdecode(memberships.read_bytes()).splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and "cpu" not in controllers.split(","):
            continue
        controller, names = CGROUP_1 if controllers else CGROUP_2
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or no quota
                texts = [(mount / controller / folder / name).read_text() for name in names]
                quota, period = map(int, " ".join(texts).split())
                if quota > 0:
                    yield math.ceil(quota / period)
