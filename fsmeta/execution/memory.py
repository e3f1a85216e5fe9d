"""The memory that a process tree uses, and the memory that the machine or its container allows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def read_memory_capacity(root: Path = Path("/")) -> int:
    """Return the physical memory in bytes, or the lowest cgroup limit of this process if that is less."""
    capacity = psutil.virtual_memory().total
    for path in _find_cgroup_limit_files(root):
        with suppress(OSError, ValueError):  # The file is absent, or holds "max" for no limit.
            capacity = min(capacity, int(path.read_text()))
    return capacity


def _find_cgroup_limit_files(root: Path) -> Iterator[Path]:
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Only Linux has cgroups.
        return
    for membership in memberships:
        _, controllers, cgroup_path = membership.split(":", 2)
        if not controllers:  # cgroup v2
            mount, file_name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):  # cgroup v1
            mount, file_name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        # Every ancestor's limit applies, and a container may have its own cgroup mounted as the top one.
        cgroup = PurePosixPath(cgroup_path.lstrip("/"))
        yield from (mount / ancestor / file_name for ancestor in (cgroup, *cgroup.parents))


def is_over_memory_limit(processes: Sequence[psutil.Process], max_bytes: int) -> bool:
    """Return whether the resident memory of `processes` together is above `max_bytes`."""
    resident_sizes = [_read_resident_size(process) for process in processes]
    if sum(resident_sizes) <= max_bytes:
        return False
    # That sum counts pages shared after a fork once per process. The proportional size does not, but is slow to read.
    return max(resident_sizes) > max_bytes or sum(map(_read_proportional_size, processes)) > max_bytes


def _read_resident_size(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _read_proportional_size(process: psutil.Process) -> int:
    if psutil.LINUX:
        with suppress(psutil.Error):
            return process.memory_full_info().pss
    return _read_resident_size(process)
