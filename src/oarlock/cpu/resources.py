"""How many cores, and how much memory, the system lets this process use."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files with each controller's limit, in version 1 and version 2 of control groups.
LIMITS = {
    "cpu": (["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"]),
    "memory": (["memory.limit_in_bytes"], ["memory.max"]),
}


def default_threads() -> int:
    """The least of the usable cores, the quotas of its control groups and OMP_NUM_THREADS."""
    limits = [usable_cores(), *quotas(*CONTROL_GROUPS)]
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


def usable_memory() -> int:
    """In bytes: the least of the machine's and its control groups'. It is 0 on Windows."""
    if sys.platform == "win32":
        return 0
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limit for limit, *_ in _limits("memory", *CONTROL_GROUPS))])


def quotas(memberships: Path, mount: Path) -> Iterator[int]:
    """In cores."""
    for quota, period in _limits("cpu", memberships, mount):
        if quota > 0:
            yield math.ceil(quota / period)


def _limits(controller: str, memberships: Path, mount: Path) -> Iterator[list[int]]:
    """For each control group that holds this process: its own, and all above that."""
    try:
        lines = os.fsdecode(memberships.read_bytes()).splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and controller not in controllers.split(","):
            continue
        root = mount / controller if controllers else mount
        names, group = LIMITS[controller][0 if controllers else 1], PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or no limit
                texts = [(root / folder / name).read_text() for name in names]
                yield [int(word) for word in " ".join(texts).split()]
