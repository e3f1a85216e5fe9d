import psutil
import pytest

from fsmeta.execution.memory import read_memory_capacity


@pytest.mark.parametrize(
    ("memberships", "limit_files", "expected"),
    [
        ("0::/", {"memory.max": 1000}, 1000),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": 3000, "other/memory.max": 1}, 2000),
        ("0::/job/step", {"job/memory.max": "max", "job/step/memory.max": 3000}, 3000),
        ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": 4000}, 4000),
        ("5:cpu:/other\n4:blkio,memory:/a:b", {"memory/a:b/memory.limit_in_bytes": 5000}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 9223372036854771712}, None),
    ],
)
@pytest.mark.skipif(psutil.WINDOWS, reason="cgroup paths are not valid on Windows")
def test_capacity_is_the_lowest_cgroup_limit(tmp_path, memberships, limit_files, expected):
    files = {"proc/self/cgroup": memberships} | {f"sys/fs/cgroup/{name}": limit for name, limit in limit_files.items()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert read_memory_capacity(tmp_path) == (expected or psutil.virtual_memory().total)


def test_capacity_without_cgroups_is_physical_memory(tmp_path):
    assert read_memory_capacity(tmp_path) == psutil.virtual_memory().total
