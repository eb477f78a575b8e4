import random
from collections import Counter

import numpy as np
import polybench
import pytest
from budgets_checks import mix, random_schedule
from budgets_dvfs import POLYBENCH_SIZE, Fusion, Kernel, budget_range, mean_seconds, sweep

import tornado_py as tp
from tornado_py.runtime.estimates import Estimates

XU3 = "odroid-xu3"


@pytest.mark.parametrize(
    ("name", "board"),
    [
        ("syr2k", XU3),  # a triangle, whose later rows hold more work
        ("syrk", "zcu102"),
        ("gemm", "omap4"),  # one iteration is already too much for the DSP
        ("gemm", XU3),
    ],
)
def test_after_learning_no_budget_is_slower_than_dvfs_or_far_from_the_ceiling(name, board):
    function, arguments = next(c for c in polybench.CASES.values() if c[0].__name__ == name)
    kernel = Kernel(function, arguments(POLYBENCH_SIZE, np.random.default_rng(0)))
    theirs, ours, ceiling, _ = sweep(board, kernel, budget_range(tp.Platform.load(board), 8)[:4])
    assert (ours <= 1.001 * theirs).all()
    assert (ours <= 1.1 * ceiling).all()


def test_kinectfusion_gains_from_power_and_never_loses_to_dvfs():
    fusion, platform = Fusion(), tp.Platform.load("vck190")  # which has fewer regions than kernels
    budgets = budget_range(platform, 4, "geometric")
    ours, theirs = (
        np.array([mean_seconds(fusion(platform, kind(watts))) for watts in budgets])
        for kind in (tp.PowerBudget, tp.Dvfs)
    )
    assert (ours <= 1.02 * theirs).all()
    assert (ours <= 1.05 * np.minimum.accumulate(ours)).all()
    assert ours[-1] < ours[0] / 2


def test_a_split_of_uneven_work_is_rebalanced():
    def imbalance(report):
        times = [event.seconds for event in report.events if event.kind == "task"]
        assert len(times) > 1
        return max(times) / min(times)

    x = np.full(2**17, 0.25, np.float32)
    x[: 2**16] = -1  # these iterations have little to do
    schedule = tp.TaskSchedule().task(mix, x, x, np.zeros_like(x), 1000)
    with tp.Runtime(XU3, tp.PowerBudget(12)) as runtime:
        reports = [schedule.execute() for _ in range(12)]
    assert imbalance(reports[-1]) < 1.06 < 1.3 < imbalance(reports[0])
    assert reports[-1].seconds < reports[0].seconds
    assert runtime.power_scale.value == 1


def test_a_board_that_is_slower_everywhere_keeps_its_splits():
    x = np.full(2**17, 0.25, np.float32)
    schedule = tp.TaskSchedule().task(mix, x, x, np.zeros_like(x), 1000)
    times = []
    for slower in (1, 2):
        with tp.Runtime(tp.Platform.load(XU3, error={"time": slower}), tp.PowerBudget(12)):
            times.append([schedule.execute().seconds for _ in range(24)][-1])
    assert times[1] <= 2.05 * times[0]


def test_short_tasks_do_not_change_the_clock_between_long_ones():
    x, schedule = np.full(2**16, 0.25, np.float32), tp.TaskSchedule()
    for rounds in [300, 0] * 5:  # the short ones wait for memory, and would do at a lower clock
        schedule.task(mix, x, x, x.copy(), rounds, device="cpu:big")
    with tp.Runtime(XU3, tp.PowerBudget(12)):
        report = [schedule.execute() for _ in range(4)][-1]
    assert {event.kind for event in report.events} == {"task"}


def designs(count):
    """Kernels that an FPGA runs far faster than a CPU."""

    def a(x, out):
        for i in tp.prange(out.shape[0]):
            out[i] = np.exp(x[i]) + np.sin(x[i])

    def b(x, out):
        for i in tp.prange(out.shape[0]):
            out[i] = np.exp(x[i]) - np.sin(x[i])

    def c(x, out):
        for i in tp.prange(out.shape[0]):
            out[i] = np.exp(x[i]) * np.sin(x[i])

    return [tp.task(function) for function in (a, b, c)[:count]]


def chain(tasks, sizes):
    schedule, x = tp.TaskSchedule(), np.ones(max(sizes), np.float32)
    out = np.zeros_like(x)
    for task, size in zip(tasks, sizes, strict=True):
        schedule.task(task, x[:size], out[:size])
    return schedule


def test_the_kernels_that_gain_most_get_the_fpgas_regions_and_keep_them():
    schedule = chain(designs(3), [2**15, 2**17, 2**18])
    with tp.Runtime(tp.Platform.load("vck190", fpga={"regions": 2}), tp.PowerBudget(60)):
        reports = [schedule.execute() for _ in range(8)]
    assert [name for name, ids in reports[-1].placement.items() if "fpga" in ids] == ["b", "c"]
    assert sum(event.kind == "reconfigure" for r in reports for event in r.events) == 2


def test_schedules_that_compete_for_a_region_stop_evicting_each_other():
    schedules = [chain([task], [2**20]) for task in designs(2)]
    with tp.Runtime(tp.Platform.load("vck190", fpga={"regions": 1}), tp.PowerBudget(60)):
        reports = [schedule.execute() for _ in range(12) for schedule in schedules]
    assert not any(event.kind == "reconfigure" for r in reports[-8:] for event in r.events)


def test_a_new_plan_prices_only_the_tasks_whose_costs_changed(monkeypatch):
    def counting(self, task, device, settings):
        priced[task.name] += len(settings.pairs) > 1
        return demand(self, task, device, settings)

    x, priced, demand = np.full(2**14, 0.25, np.float32), Counter(), Estimates.demand
    schedule = random_schedule(random.Random(0), 11).task(mix, x, x, x.copy(), 300, name="last")
    with tp.Runtime(XU3, policy := tp.PowerBudget(3)):
        for policy.watts in (3, 3, 2.5, 2):
            schedule.execute(tp.Fixed("cpu"))
            schedule.warmup()
        monkeypatch.setattr(Estimates, "demand", counting)
        x[:] = -1
        schedule.execute(tp.Fixed("cpu"))
        schedule.warmup()
    assert set(+priced) == {"last"}
