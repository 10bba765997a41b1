"""How many threads to compute with. More threads than cores make llama.cpp many times slower."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from localjudge.values.data import check_whole

MAX_THREADS = 512
"""The most that ggml accepts."""
_FULL_CAPACITY = 1024
_EFFICIENCY_SHARE = 0.6
"""Of the fastest core's capacity. Arm's little cores have up to half, and its middle ones more."""


def thread_count(requested: object = None) -> int:
    """``requested``, else ``LOCALJUDGE_THREADS``, else this process's share of the usable cores."""
    if requested is not None:
        return check_whole(requested, "threads", 1, MAX_THREADS)
    if setting := os.environ.get(name := "LOCALJUDGE_THREADS", "").strip():
        if not setting.isdecimal() or not 1 <= int(setting) <= MAX_THREADS:
            raise ValueError(f"{name} is a whole number from 1 to {MAX_THREADS}, not {setting!r}.")
        return int(setting)
    workers = os.environ.get("PYTEST_XDIST_WORKER_COUNT", "")
    sharers = max(1, int(workers)) if workers.isdecimal() else 1
    return min(MAX_THREADS, max(1, usable_cores() // sharers))


def usable_cores(root: Path = Path("/")) -> int:
    """The performance cores that affinity and container limits allow.

    Each step of a pass waits for its slowest thread, so an efficiency core would hold all back.
    ``root`` holds ``proc`` and ``sys``.
    """
    if hasattr(os, "sched_getaffinity"):
        cpus = root / "sys/devices/system/cpu"
        stated = [_contents(cpus / f"cpu{n}/cpu_capacity") for n in os.sched_getaffinity(0)]
        capacities = [int(text) if text.isdecimal() else _FULL_CAPACITY for text in stated]
        least = _EFFICIENCY_SHARE * max(capacities)
        cores = sum(capacity >= least for capacity in capacities)
    else:
        cores = _apple_performance_cores() or os.cpu_count() or 1
    quotas = [quota for group in _control_groups(root) if (quota := _quota(group)) is not None]
    return max(1, min([cores, *quotas]))


def _apple_performance_cores() -> int:
    """0 where the system does not tell."""
    cores = 0
    if sys.platform == "darwin":
        import ctypes

        count, size = ctypes.c_int(0), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        arguments = ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0)
        ctypes.CDLL(None).sysctlbyname(b"hw.perflevel0.physicalcpu", *arguments)
        cores = count.value
    return cores


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's CPU control groups and of all their ancestors."""
    mount = root / "sys/fs/cgroup"
    for line in _contents(root / "proc/self/cgroup").splitlines():
        controllers, _, name = line.partition(":")[2].partition(":")
        if not controllers:
            mounts = [mount]
        elif "cpu" in controllers.split(","):
            mounts = [mount / controllers, mount / "cpu"]
        else:
            continue
        # A container may see its own group mounted at the top, under the host's name for it.
        group = PurePosixPath(name.lstrip("/"))
        yield from (top / level for top in mounts for level in (group, *group.parents))


def _quota(group: Path) -> int | None:
    """The whole cores that a group may use, or None if it has no limit."""
    fields = _contents(group / "cpu.max").split() or [
        _contents(group / "cpu.cfs_quota_us"),
        _contents(group / "cpu.cfs_period_us"),
    ]
    match fields:
        case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):
            return int(quota) // int(period)
    return None


def _contents(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
