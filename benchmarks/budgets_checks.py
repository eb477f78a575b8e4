"""The experiments of `budgets.py` that use made-up graphs. The tests run them at a smaller size."""

import itertools
import math
import random
import time
from statistics import median

import numpy as np

import tornado_py as tp


@tp.task
def mix(x, y, out, rounds):
    """Its work depends on its data, so that no earlier run tells what it will draw."""
    for i in tp.prange(out.shape[0]):
        value = y[i]
        if x[i] > 0:
            for _ in range(rounds):
                value = value * x[i] + x[i]
        out[i] = value


@tp.task
def running_sum(x, y, out, rounds):
    total = np.float32(0)
    for i in range(out.shape[0]):
        total = total * y[i] + x[i]
        out[i] = min(total, y[i])


def random_schedule(dice, tasks, size=2**14, kernels=(mix, running_sum), spread=1):
    """Each task reads two fresh or earlier arrays, and writes its own.

    Without a `spread` in their sizes, there are only five kinds of task.
    """
    schedule, written = tp.TaskSchedule("random"), []
    for _ in range(tasks):
        x, y = (
            dice.choice(written)
            if written and dice.random() < 0.4
            else np.full(size, dice.choice([-0.25, 0.25, 0.25]), np.float32)
            for _ in range(2)
        )
        written.append(np.zeros(size, np.float32))
        rounds = dice.choice([1, 40, 100, 300, 0])
        out = written[-1][: size - dice.randrange(spread)] if spread > 1 else written[-1]
        schedule.task(kernels[rounds == 0], x, y, out, rounds)
    return schedule


def power_steps(events, idle_watts):
    """The total power from each moment on, from simulated events alone."""
    moments = sorted({t for event in events for t in (event.start, event.end)})
    return [
        (t, idle_watts + sum(e.watts or 0 for e in events if e.start <= t < e.end)) for t in moments
    ]


def traced_peak(events, idle_watts):
    return max(watts for _, watts in power_steps(events, idle_watts))


def worst_mean(steps, idle_watts, window):
    """The highest mean over any window. It is found where a window begins or ends at a step."""
    times, watts = np.array(steps).T
    joules = np.r_[0, np.cumsum(np.diff(times) * (watts[:-1] - idle_watts))]
    starts = np.r_[times, times - window]
    used = np.interp(starts + window, times, joules) - np.interp(starts, times, joules)
    return idle_watts + used.max() / window


def lowest_budget(run, policy=tp.PowerBudget):
    try:
        run(policy(1e-6))
    except tp.BudgetError as error:
        return error.lowest_watts
    raise AssertionError("no board runs on a microwatt")


def most_watts(platform):
    """With every unit busy at its fastest."""
    units = [d.id for d in platform.devices if not d.id.startswith("cpu:")]
    return platform.idle_watts + sum(platform.power(id).watts() for id in units)


def overruns(graphs, boards):
    """How many random graphs exceeded a random budget, and in how many tasks overlapped."""
    dice, exceeded, overlapped = random.Random(0), 0, 0
    for board in boards:
        platform, policy = tp.Platform.load(board), tp.PowerBudget(1)
        sample = random_schedule(random.Random(0), 12)
        low = lowest_budget(lambda p, s=sample, on=platform: s.warmup(p, on))
        for _ in range(math.ceil(graphs / len(boards))):
            policy.watts = low * (most_watts(platform) / low) ** dice.random()
            events = random_schedule(dice, dice.randint(1, 10)).execute(policy, platform).events
            exceeded += traced_peak(events, platform.idle_watts) > policy.watts + 1e-8
            tasks = [event for event in events if event.kind == "task"]
            overlapped += any(
                a.name != b.name and a.start < b.end and b.start < a.end
                for a, b in itertools.combinations(tasks, 2)
            )
    return exceeded, overlapped


def frames_to_recover(board, share, frames=30, **error):
    """The number of the last frame over budget, on a board that differs from its model."""
    platform, schedule = tp.Platform.load(board, error=error), random_schedule(random.Random(2), 6)
    low = lowest_budget(lambda policy: schedule.warmup(policy, platform)) * 1.5
    budget = low + share * (most_watts(platform) - low)
    with tp.Runtime(platform, tp.PowerBudget(budget)):
        peaks = [schedule.execute().peak_watts for _ in range(frames)]
    return max((k for k, peak in enumerate(peaks, 1) if peak > budget + 1e-8), default=0)


def peaks_around_halving(board, watts):
    """Of the tasks before and after the budget is halved, in the middle of a planned frame."""
    x = np.full(2**14, 0.25, np.float32)

    @tp.schedule
    def frame(halve):
        for k in range(8):
            if halve and k == 4:
                runtime.policy = tp.PowerBudget(watts / 2)
            mix(x, x, np.empty_like(x), 300)

    with tp.Runtime(board, tp.PowerBudget(watts)) as runtime:
        for halve in (False, False, True):
            frame(halve)
    events, idle = frame.report.events, runtime.platform.idle_watts
    cut = [event.name for event in events].index("mix#5")
    return traced_peak(events[:cut], idle), traced_peak(events[cut:], idle)


def replanning_seconds(tasks, board, budgets=15):
    """Median times to get and check a plan for a graph in which no tasks are alike, measured.

    For a new budget, after the work of one task has changed, and with nothing priced yet.
    """
    platform, policy, times = tp.Platform.load(board), tp.PowerBudget(1e3), ([], [], [])
    x = np.full(2**14, 0.25, np.float32)
    schedule = random_schedule(random.Random(3), tasks - 1, spread=2**13)
    schedule.task(mix, x, x, np.zeros_like(x), 100)
    low = lowest_budget(lambda policy: schedule.warmup(policy, platform))
    planner = schedule._planner

    def replan(policy, watts):
        planner.limits = (planner.limits[0]._replace(watts=watts, strict=False),)
        start = time.perf_counter()
        planner.replan(schedule._batch._recording, policy, runtime)
        return time.perf_counter() - start

    with tp.Runtime(platform, policy) as runtime:
        for watts in np.geomspace(low * 1.1, most_watts(platform), budgets).tolist():
            schedule.execute(tp.Fixed("cpu"))
            replan(policy, watts / 1.05)
            times[0].append(replan(policy, watts))
            x[:] = np.where(np.arange(len(x)) < len(x) * 0.8 ** len(times[0]), 0.25, -0.25)
            schedule.execute(tp.Fixed("cpu"))
            times[1].append(replan(policy, watts))
            times[2].append(replan(tp.PowerBudget(watts), watts))
    return [median(some) for some in times]


def throttled(share, window, seconds, size=2**18):
    """With a share of the CPU's power: real runs a second, the worst modelled mean, the budget, and
    whether it was reported as exceeded.
    """
    platform, x = tp.Platform.detect(), np.full(size, 0.25, np.float32)
    schedule = tp.TaskSchedule().task(mix, x, x, np.empty_like(x), 100, device="cpu")
    idle, power = platform.idle_watts, platform.power("cpu")
    budget, events, runs = idle + share * power.watts(), [], 0
    with tp.Runtime(platform) as runtime:
        for _ in range(5):  # compiles, and tells the cost table what it takes
            schedule.execute()
        runtime.policy, start = tp.PowerBudget(budget, window), runtime.now
        while runtime.now < start + seconds:
            events += schedule.execute().events
            runs += 1
        rate = runs / (runtime.now - start)
    priced = [e._replace(watts=power.watts(e.cores)) for e in events if e.kind == "task"]
    return (
        rate,
        worst_mean(power_steps(priced, idle), idle, window),
        budget,
        runtime.report.over_budget,
    )
