"""Power budgets against their targets. Exits with 1 if one is missed."""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from functools import partial
from statistics import fmean, geometric_mean, median

import budgets_checks as checks
import held_out_inputs
import held_out_kernels
import kernels
import numpy as np
import polybench

import tornado_py as tp
from tornado_py.apps.kfusion import KinectFusion
from tornado_py.apps.rgbd import synthetic_room

BOARDS = list(tp.Platform.boards())
BUDGETS = 8  # for each board and workload, evenly spaced
POLYBENCH_SIZE = 160
PLOTTED = "odroid-xu3"
missed = []


def row(what, found, target="", met=True):
    print(f"| {what} | {found} | {target}{'' if met else ': **missed**'} |", flush=True)
    missed.extend([what] * (not met))


class Kernel:
    """A workload: calling it gives the simulated seconds of one run."""

    def __init__(self, function, args):
        self.task, self.args = tp.task(function), args

    def __call__(self, platform, policy):
        for _ in range(2):  # the first sets clocks and loads the FPGA, which later frames need not
            args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in self.args]
            report = tp.TaskSchedule().task(self.task, *args).execute(policy, platform)
        return report.seconds


class Fusion:
    """Tracks the built-in room back and forth, so that one volume serves every budget."""

    def __init__(self):
        room = synthetic_room(2)
        self.images = [frame.read() for frame in room.frames]
        self.fusion = KinectFusion(room.camera, room.shape)

    def __call__(self, platform, policy):
        """The mean of a frame that is fused and one that is not, once they are planned."""
        with tp.Runtime(platform, policy) as runtime:
            for _ in range(3):
                start = runtime.now
                for image in self.images:
                    if problem := self.fusion.process(image).problem:
                        raise RuntimeError(f"tracking was lost: {problem}")
            return (runtime.now - start) / len(self.images)


def workloads():
    inputs, rng = held_out_inputs.Inputs(1), np.random.default_rng(0)
    yield "KinectFusion", Fusion()
    for function in (held_out_kernels.fir, kernels.sobel, kernels.histogram):
        yield "DSP", Kernel(function, getattr(inputs, function.__name__)())
    for function, arguments in polybench.CASES.values():
        yield "PolyBench", Kernel(function, arguments(POLYBENCH_SIZE, rng))


def budget_range(platform):
    """From the least that lets `Dvfs` use all of a cluster's cores, to all units flat out."""
    cluster = next((d.id for d in platform.devices if d.id.startswith("cpu:")), "cpu")
    power = platform.power(cluster)
    low = platform.idle_watts + power.watts(frequency=power.frequencies[0])
    return np.linspace(low, checks.most_watts(platform), BUDGETS).tolist()


def sweep(board, workload):
    """Seconds at each budget, under `PowerBudget` and under `Dvfs`."""
    times = []
    for kind in (tp.PowerBudget, tp.Dvfs):
        platform = tp.Platform.load(board)
        workload(platform, tp.Fixed("cpu"))  # counts what it does
        policy, run = kind(1), partial(workload, platform)
        times.append([])
        for policy.watts in budget_range(platform):
            times[-1].append(run(policy))
    return np.array(times)


def against_dvfs(plot):
    ratios = defaultdict(lambda: defaultdict(list))
    for suite, workload in workloads():
        for board in BOARDS:
            ours, theirs = times = sweep(board, workload)
            ratios[suite][board].append(theirs / ours)
            if plot and (suite, board) == ("KinectFusion", PLOTTED):
                draw(plot, budget_range(tp.Platform.load(board)), 1 / times)

    def means(suites, boards, budgets=BUDGETS):
        """Each suite counts the same, however many kernels it has."""
        groups = [np.array([ratios[s][b] for b in boards])[..., :budgets].ravel() for s in suites]
        return fmean(map(fmean, groups)), geometric_mean(map(geometric_mean, groups))

    for what, budgets, target in (
        ("all budgets", BUDGETS, 1.5),
        ("lowest quarter", BUDGETS // 4, 2),
    ):
        mean, geometric = means(ratios, BOARDS, budgets)
        found = f"{geometric:.2f}x geometric mean, {mean:.2f}x arithmetic"
        row(f"Speed against `Dvfs`, {what}", found, f"{target}x", geometric >= target)
    parts = {s: ([s], BOARDS) for s in ratios} | {f"`{b}`": (ratios, [b]) for b in BOARDS}
    for name, part in parts.items():
        overall, lowest = means(*part)[1], means(*part, BUDGETS // 4)[1]
        row(f"... {name} alone", f"{overall:.2f}x, {lowest:.2f}x in the lowest quarter")
    everything = np.concatenate([r for s in ratios.values() for b in s.values() for r in b])
    row("... the worst single case", f"{everything.min():.2f}x")


def draw(path, budgets, rates):
    from matplotlib.figure import Figure

    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, rate in zip(("PowerBudget", "Dvfs"), rates, strict=True):
        axes.plot(budgets, rate, "o-", label=name)
    axes.set(xlabel="Budget (W)", ylabel="Frames a second", xlim=0, ylim=0)
    axes.set_title(f"KinectFusion on {PLOTTED} (simulated)")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=90)


def guarantees():
    exceeded, overlapped = checks.overruns(1000, BOARDS)
    found = f"{exceeded} times; tasks overlapped in {overlapped} graphs"
    row("Budget exceeded in the traces of 1,000 random graphs", found, "never", not exceeded)
    gaps = checks.gaps_to_exhaustive(240, BOARDS)
    row(
        f"Planned time over exhaustive search, {len(gaps)} graphs of 2 to 6 tasks, 8 options each",
        f"{fmean(gaps):.2%} on average, {max(gaps):.1%} at worst",
        "2%, 10%",
        fmean(gaps) <= 0.02 and max(gaps) <= 0.1,
    )
    last = max(checks.frames_to_recover(b, s, power=1.3) for b in BOARDS for s in (0.05, 0.2, 0.5))
    row("Frames over budget when boards draw 30% more", f"at most {last}", "10", last <= 10)
    before, after = checks.peaks_around_halving(PLOTTED, 4)
    found = f"peak {before:.2f} W, then {after:.2f} W from the next task"
    row("4 W halved in the middle of a frame", found, "2 W", after <= 2)


def on_the_host():
    room = synthetic_room(40)
    fusion, times = KinectFusion(room.camera, room.shape), []
    for image in [frame.read() for frame in room.frames]:
        start = time.perf_counter()
        fusion.process(image)
        times.append(time.perf_counter() - start)
    frame = median(np.add(times[10::2], times[11::2])) / 2  # every second one is fused
    (small, first), (large, _) = (checks.replanning_seconds(n, PLOTTED) for n in (30, 300))
    found = f"{small * 1e3:.2f} ms, {small / frame:.1%} of a {frame * 1e3:.1f} ms frame (measured)"
    row("Replanning 30 tasks for a new budget", found, "10%", small < 0.1 * frame)
    found = f"{large * 1e3:.2f} ms, {large / small:.1f}x that (measured)"
    row("Replanning 300 tasks", found, "20x", large <= 20 * small)
    row("The first plan of 30 tasks, pricing every setting", f"{first * 1e3:.0f} ms (measured)")
    free = checks.throttled(1, 0.2, 2)[0]
    for share in (0.25, 0.1):
        rate, mean, budget = checks.throttled(share, 0.2, 2)
        row(
            f"Real runs with {share:.0%} of the CPU's power over a 0.2 s window",
            f"{rate:.0f} a second against {free:.0f} (measured); "
            f"worst mean {mean:.2f} W (modelled)",
            f"{budget:.2f} W, within 2%",
            rate < free and mean <= 1.02 * budget,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["guarantees", "dvfs", "host"], help="print these rows")
    parser.add_argument("--plot", metavar="FILE", help="draw frame rate against budget")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tp.TornadoWarning)  # some kernels cannot run on some devices
    print("| What (simulated, unless it says otherwise) | Found | Target |\n|---|---|---|")
    parts = {
        "guarantees": guarantees,
        "dvfs": partial(against_dvfs, options.plot),
        "host": on_the_host,
    }
    for name in [options.only] if options.only else parts:
        parts[name]()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
