"""Finds the cores that this process may use, and groups them into clusters by speed."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tornado_py.core.errors import DeviceError
from tornado_py.power import sysfs

_SAME_CLUSTER = 0.85  # favoured cores of one design differ by less than this ratio
_EFFICIENCY_CORE = 0.6  # of a performance core, clock for clock


@dataclass(frozen=True)
class Cluster:
    name: str
    cpus: tuple[int, ...]
    capacity: float  # of one core, as a share of the fastest


def parse_cpus(text: str) -> list[int]:
    """Reads a list such as `0-3,8`."""
    spans = (part.partition("-") for part in text.replace(",", " ").split())
    return [cpu for low, _, high in spans for cpu in range(int(low), int(high or low) + 1)]


def usable_cpus(root: Path) -> list[int]:
    if root == Path("/") and hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    online = parse_cpus(sysfs.text(root / "sys/devices/system/cpu/online"))
    granted = (parse_cpus(sysfs.text(group / "cpuset.cpus.effective")) for group in _cgroups(root))
    return next(filter(None, granted), online) or list(range(os.cpu_count() or 1))


def _cgroups(root: Path, controller: str = "") -> Iterable[Path]:
    """The process's control group and its ancestors. Version 2 has no controller names."""
    mount = root / "sys/fs/cgroup" / controller
    entries = (line.split(":", 2) for line in sysfs.text(root / "proc/self/cgroup").splitlines())
    own = next(
        (Path(path) for _, names, path in entries if controller in names.split(",")), Path("/")
    )
    return [mount / path.relative_to("/") for path in (own, *own.parents)]


def cpu_quota(root: Path) -> float:
    """How many cores' worth of time the process gets, which its affinity does not show."""
    limits = [sysfs.text(group / "cpu.max").split() for group in _cgroups(root)]
    limits += [
        [sysfs.text(g / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        for g in _cgroups(root, "cpu")
    ]
    shares = (
        int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdigit()
    )
    return min(shares, default=math.inf)


def thread_count(cpus: int, root: Path) -> int:
    asked = os.environ.get("TORNADO_PY_NUM_THREADS", "")
    if not asked:
        return max(1, round(min(cpus, cpu_quota(root))))
    if not asked.isdecimal() or not 1 <= int(asked) <= 1024:
        raise DeviceError(f"TORNADO_PY_NUM_THREADS must be a number from 1 to 1024, not {asked!r}")
    return int(asked)


def _capacities(cpus: list[int], root: Path) -> dict[int, float]:
    def table(file: str) -> dict[int, float]:
        texts = {cpu: sysfs.text(root / f"sys/devices/system/cpu/cpu{cpu}" / file) for cpu in cpus}
        return (
            {cpu: float(text) for cpu, text in texts.items()}
            if all(map(str.isdigit, texts.values()))
            else {}
        )

    stated = table("cpu_capacity")
    if len(set(stated.values())) > 1:
        return stated
    efficient = parse_cpus(sysfs.text(root / "sys/devices/cpu_atom/cpus"))
    clocks = table("cpufreq/cpuinfo_max_freq") or dict.fromkeys(cpus, 1.0)
    return {
        cpu: clock * (_EFFICIENCY_CORE if cpu in efficient else 1) for cpu, clock in clocks.items()
    }


def find_clusters(cpus: list[int], root: Path) -> list[Cluster]:
    """Fastest first. There are none if all cores are alike."""
    capacities = _capacities(cpus, root)
    groups: list[list[int]] = []
    for cpu in sorted(cpus, key=lambda cpu: -capacities[cpu]):
        if not groups or capacities[cpu] < _SAME_CLUSTER * capacities[groups[-1][0]]:
            groups.append([])
        groups[-1].append(cpu)
    if len(groups) < 2:
        return []
    names = ["big", *("mid" + str(k or "") for k in range(len(groups) - 2)), "little"]
    fastest = capacities[groups[0][0]]
    return [
        Cluster(name, tuple(sorted(g)), capacities[g[0]] / fastest)
        for name, g in zip(names, groups, strict=True)
    ]


def declared_clusters(declared: Mapping[str, Iterable[int]], cpus: list[int]) -> list[Cluster]:
    clusters = [Cluster(name, tuple(sorted(members)), 1.0) for name, members in declared.items()]
    for cluster in clusters:
        if not cluster.cpus or not set(cluster.cpus) <= set(cpus):
            raise DeviceError(
                f"cluster `{cluster.name}` must name some of the usable cores, {cpus}"
            )
    return clusters
