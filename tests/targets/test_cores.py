"""CPU quotas of cgroups, on made-up trees."""

import os

import pytest

from offload.targets.cores import usable_cores

V1 = {"cpu.cfs_quota_us": "250000", "cpu.cfs_period_us": "100000"}


@pytest.mark.skipif(os.name != "posix", reason="the paths are Linux's")
@pytest.mark.parametrize(
    "kind, membership, root, files, cores",
    [
        ("cgroup2", "0::/", "/", {"cpu.max": "200000 100000"}, 2),
        ("cgroup2", "0::/", "/", {"cpu.max": "max 100000"}, 16),
        ("cgroup2", "0::/", "/", {"cpu.max": "5000 100000"}, 1),
        ("cgroup2", "0::/", "/", {"cpu.max": "6400000 100000"}, 16),
        ("cgroup2", "0::/a/b:c", "/", {"a/cpu.max": "300000 100000", "a/b:c/cpu.max": "max 100000"}, 3),
        ("cgroup2", "0::/a", "/", {"b/cpu.max": "100000 100000"}, 16),
        ("cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/1\n0::/", "/docker/1", V1, 3),
        ("cgroup", "2:cpu:/job", "/", {f"job/{name}": text for name, text in V1.items()}, 3),
        ("cgroup", "2:cpu:/", "/", {**V1, "cpu.cfs_quota_us": "-1"}, 16),
    ],
)
def test_a_quota_caps_the_cores(kind, membership, root, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert usable_cores(tmp_path) == 16
    mounts = f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {root} {tmp_path} rw shared:4 - {kind} cgroup rw"
    for name, text in {**files, "cgroup": membership, "mountinfo": mounts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == cores
