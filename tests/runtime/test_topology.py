"""Clusters and core counts, from the files that real boards have."""

import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workloads import mix, numbers

import tornado_py as tp
from tornado_py.devices.cpu.device import CpuDevice

CPUS = "sys/devices/system/cpu"


def per_cpu(name, values):
    files = {f"{CPUS}/cpu{k}/{name}": value for k, value in enumerate(values)}
    return files | {f"{CPUS}/online": f"0-{len(values) - 1}"}


def clocks(*megahertz):
    return per_cpu("cpufreq/cpuinfo_max_freq", [1000 * clock for clock in megahertz])


def detect(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return [d for d in tp.Platform.detect(root=root).ready_devices if d.kind == "cpu"]


XU3 = per_cpu("cpu_capacity", [377] * 4 + [1024] * 4)
BOARDS = {
    "odroid-xu3": (XU3, {"big": range(4, 8), "little": range(4)}),
    "odroid-xu3, vendor kernel": (
        clocks(*[1400] * 4, *[2000] * 4),
        {"big": range(4, 8), "little": range(4)},
    ),
    "rk3399": (
        per_cpu("cpu_capacity", [381] * 4 + [1024] * 2),
        {"big": [4, 5], "little": range(4)},
    ),
    "rk3588, with unequal big domains": (
        per_cpu("cpu_capacity", [397] * 4 + [1024, 1024, 1002, 1002]),
        {"big": range(4, 8), "little": range(4)},
    ),
    "three tiers": (
        per_cpu("cpu_capacity", [325] * 4 + [828] * 3 + [1024]),
        {"big": [7], "mid": [4, 5, 6], "little": range(4)},
    ),
    "agx orin": (per_cpu("cpu_capacity", [1024] * 12) | clocks(*[2201] * 12), {}),
    "intel hybrid with favoured cores": (
        per_cpu("cpu_capacity", [1024] * 24)
        | clocks(*[5100] * 12, *[5200] * 4, *[3900] * 8)
        | {"sys/devices/cpu_core/cpus": "0-15", "sys/devices/cpu_atom/cpus": "16-23"},
        {"big": range(16), "little": range(16, 24)},
    ),
    "xu3 with cores offline": (
        XU3 | {f"{CPUS}/online": "0-1,4"},
        {"big": [4], "little": [0, 1]},
    ),
    "xu3 confined to its big cores": (XU3 | {"sys/fs/cgroup/cpuset.cpus.effective": "4-7"}, {}),
    "no sysfs": ({}, {}),
}


@pytest.mark.parametrize("board", BOARDS)
def test_clusters_of_real_boards(tmp_path, board):
    files, expected = BOARDS[board]
    clusters = detect(tmp_path, files)[1:]
    assert {c.id: c.hardware for c in clusters} == {f"cpu:{k}": set(v) for k, v in expected.items()}


@pytest.mark.parametrize(
    ("files", "workers"),
    [
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 64),
        ({"sys/fs/cgroup/cpu.max": "200000 100000"}, 2),
        ({"sys/fs/cgroup/cpu.max": "20000 100000"}, 1),
        (
            {
                "proc/self/cgroup": "0::/pod/box",
                "sys/fs/cgroup/pod/cpu.max": "300000 100000",
                "sys/fs/cgroup/pod/box/cpu.max": "800000 100000",
            },
            3,
        ),
        (
            {
                "proc/self/cgroup": "4:cpu,cpuacct:/docker/1f",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 200000,
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000,
            },
            2,
        ),
    ],
)
def test_a_quota_limits_the_workers(tmp_path, monkeypatch, files, workers):
    monkeypatch.delenv("TORNADO_PY_NUM_THREADS", raising=False)
    assert detect(tmp_path, files | {f"{CPUS}/online": "0-63"})[0].cores == workers


def test_tasks_run_on_the_cores_of_their_cluster(two_cores):
    big, little = two_cores
    platform = tp.Platform.detect(clusters={"big": [big], "little": [little]})
    where, before = tp.host(lambda: os.sched_getaffinity(0)), os.sched_getaffinity(0)
    values = np.zeros(100_000, np.int64)
    schedule = tp.TaskSchedule().task(where, device="cpu:big").task(where, device="cpu:little")
    schedule.task(mix, numbers(size=len(values)), values, 0, device=["cpu:big", "cpu:little"])
    report = schedule.execute(platform=platform)
    assert list(report.values.values()) == [{big}, {little}, None]
    assert report.placement["mix"] == ("cpu:big", "cpu:little")
    assert_array_equal(values, numbers(size=len(values)) % 1009)
    assert os.sched_getaffinity(0) == before


def test_the_workers_of_a_cluster_are_pinned(two_cores):
    cpu, known = tp.Platform.detect().cpu, set(threading.enumerate())
    cluster = CpuDevice(replace(cpu.info, id="cpu:little", cores=3), two_cores[1:])
    values = numbers(size=2_000_000)
    with tp.Runtime(tp.Platform([cpu, cluster], [])):
        for _ in range(3):
            mix.on("cpu:little")(values.copy(), values, 0)
    workers = set(threading.enumerate()) - known
    assert [os.sched_getaffinity(w.native_id) for w in workers] == [set(two_cores[1:])] * 2


def test_a_cluster_must_name_usable_cores():
    with pytest.raises(tp.DeviceError, match="usable cores"):
        tp.Platform.detect(clusters={"big": [100_000]})
