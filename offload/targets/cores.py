"""The cores that this process may use: those of its affinity mask, within the CPU quotas of its cgroups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The files that hold a quota and its period, by the type of the file system: version 2, then version 1.
_QUOTA_FILES = {"cgroup2": ("cpu.max",), "cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def usable_cores(process: Path = Path("/proc/self")) -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError):
        for group, files in _cgroups(process):
            # No quota is written as "max" or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in (group / file).read_bytes().split())
                if quota > 0:
                    counts.append(math.ceil(quota / period))
    return min(counts)


def _cgroups(process: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The folders of the process's cgroups and of their ancestors, whose quotas bind it too."""
    own = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, source = line.partition(" - ")
        if (kind := source.partition(" ")[0]) in own:
            root, mounted_at = mount.split()[3:5]
            # A container has only its own part of the tree mounted.
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from ((Path(mounted_at, group), _QUOTA_FILES[kind]) for group in (below, *below.parents))
