"""Power budgets against their targets. Exits with 1 if one is missed."""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from functools import partial
from statistics import fmean, geometric_mean, median

import budgets_checks as checks
import numpy as np
from budgets_dvfs import SPACINGS, Fusion, budget_range, mean_seconds, sweep, workloads
from budgets_exhaustive import gaps_to_exhaustive

import tornado_py as tp
from tornado_py.apps.kfusion import KinectFusion
from tornado_py.apps.rgbd import synthetic_room

BOARDS = list(tp.Platform.boards())
BUDGETS = 8  # for each board and workload
FINE_BUDGETS = 20  # for each board's curve of frame rate
PLOTTED = "odroid-xu3"
missed = []


def row(what, found, target="", met=True):
    print(f"| {what} | {found} | {target}{'' if met else ': **missed**'} |", flush=True)
    missed.extend([what] * (not met))


def against_dvfs(spacing):
    ratios = defaultdict(lambda: defaultdict(list))  # of ours, then of the two ceilings
    budgets = {board: budget_range(tp.Platform.load(board), BUDGETS, spacing) for board in BOARDS}
    for suite, workload in workloads():
        for board in BOARDS:
            theirs, *others = sweep(board, workload, budgets[board])
            ratios[suite][board].append(theirs / others)

    def means(suites=ratios, boards=BOARDS, kind=0, mean=geometric_mean):
        """Over all budgets and the lowest quarter. Suites count the same, whatever their size."""
        groups = [np.array([ratios[s][b] for b in boards])[..., kind, :] for s in suites]
        return [mean([mean(g[..., :n].ravel()) for g in groups]) for n in (BUDGETS, BUDGETS // 4)]

    def both(*part, **options):
        return "{:.2f}x, {:.2f}x in the lowest quarter".format(*means(*part, **options))

    for what, geometric, mean, target in zip(
        ("all budgets", "lowest quarter"), means(), means(mean=fmean), (1.5, 2), strict=True
    ):
        found = f"{geometric:.2f}x geometric mean, {mean:.2f}x arithmetic"
        row(f"Speed against `Dvfs`, {what}", found, f"{target}x", geometric >= target)
    row("... ceiling for any plan, with power reserved for any data", both(kind=1))
    row("... ceiling if each task's power were known beforehand", both(kind=2))
    parts = {s: ([s], BOARDS) for s in ratios} | {f"`{b}`": (ratios, [b]) for b in BOARDS}
    for name, part in parts.items():
        row(f"... {name} alone", both(*part))
    worst = min(r[0].min() for s in ratios.values() for b in s.values() for r in b)
    row("... the worst single case", f"{worst:.2f}x", "0.98x", worst >= 0.98)


def frame_rates(plot):
    fusion, falls = Fusion(), []

    def rates(board, kind, budgets):
        return [1 / mean_seconds(fusion(tp.Platform.load(board), kind(w))) for w in budgets]

    for board in BOARDS:
        budgets = budget_range(tp.Platform.load(board), FINE_BUDGETS)
        ours = rates(board, tp.PowerBudget, budgets)
        falls += (1 - ours / np.maximum.accumulate(ours)).tolist()
        if plot and board == PLOTTED:
            draw(plot, budgets, [ours, rates(board, tp.Dvfs, budgets)])
    row(
        f"KinectFusion's frame rate below that of a lower budget, {len(falls)} budgets",
        f"by over 2% at {sum(fall > 0.02 for fall in falls)}; {max(falls):.1%} at worst",
    )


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
    gaps = gaps_to_exhaustive(240, BOARDS, seed=8)
    row(
        f"Time over exhaustive search, {len(gaps)} graphs of 2 to 6 tasks, 8 configurations each",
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
    small, large = (checks.replanning_seconds(n, PLOTTED) for n in (30, 300))
    for cause, few, many in zip(
        ("a new budget", "one task's new costs"), small, large, strict=False
    ):
        found = f"{few * 1e3:.2f} ms, {few / frame:.1%} of a {frame * 1e3:.1f} ms frame (measured)"
        row(f"Replanning 30 tasks for {cause}", found, "10%", few < 0.1 * frame)
        found = f"{many * 1e3:.2f} ms, {many / few:.1f}x that (measured)"
        row("... and 300 tasks", found, "20x", many <= 20 * few)
    found = f"{small[-1] * 1e3:.0f} ms, and {large[-1] * 1e3:.0f} ms for 300 (measured)"
    row("The first plan of 30 tasks, pricing every setting", found)
    free = checks.throttled(1, 0.2, 2)[0]
    for share in (0.25, 0.1):
        rate, mean, budget, reported = checks.throttled(share, 0.2, 2)
        row(
            f"Real runs with {share:.0%} of the CPU's power over a 0.2 s window",
            f"{rate:.0f} a second against {free:.0f} (measured); "
            f"worst mean {mean:.2f} W (modelled)" + ", reported as over budget" * reported,
            f"{budget:.2f} W",
            rate < free and mean <= 1.001 * budget,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", choices=["guarantees", "dvfs", "rates", "host"], help="print these rows"
    )
    parser.add_argument("--spacing", choices=SPACINGS, default="even", help="of budgets for Dvfs")
    parser.add_argument("--plot", metavar="FILE", help="draw frame rate against budget")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tp.TornadoWarning)  # some kernels cannot run on some devices
    print("| What (simulated, unless it says otherwise) | Found | Target |\n|---|---|---|")
    parts = {
        "guarantees": guarantees,
        "dvfs": partial(against_dvfs, options.spacing),
        "rates": partial(frame_rates, options.plot),
        "host": on_the_host,
    }
    for name in [options.only] if options.only else parts:
        parts[name]()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
