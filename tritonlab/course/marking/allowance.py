"""How much of this machine a process may use. A container or a Slurm job is given less than the machine shows."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _limits(*files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group that this process is under and that has them set."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (_GROUPS / controllers / part for part in (group, *group.parents)):
                with contextlib.suppress(OSError, ValueError):  # No limit reads "max" or -1.
                    numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
                    if min(numbers) > 0:
                        yield numbers


def cores() -> int:
    quotas = [*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([len(os.sched_getaffinity(0)), *(math.ceil(quota / period) for quota, period in quotas)])


def memory() -> int:
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().available, *(limit for (limit,) in limits)]))
