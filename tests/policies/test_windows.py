import random
import time

import numpy as np
import pytest
from budgets_checks import mix, power_steps, random_schedule, worst_mean

import tornado_py as tp
from tornado_py.runtime.margins import TimeMargins

XU3 = "odroid-xu3"
IDLE = tp.Platform.load(XU3).idle_watts
SPRINT = tp.Choice("cpu:big", cores=4, frequency=2000)


def single(size=2**14, **options):
    x = np.full(size, 0.25, np.float32)
    return x, tp.TaskSchedule().task(mix, x, x, np.zeros_like(x), 300, **options)


def traced_mean(runtime, window, idle=IDLE):
    return worst_mean(power_steps(runtime.report.events, idle), idle, window)


@pytest.mark.parametrize("slower", [1, 1.2, 3])
def test_tasks_sprint_and_rest_even_if_they_outlast_their_estimates(slower):
    _, schedule = single(device=SPRINT)
    board = tp.Platform.load(XU3, error={"time": slower})
    with tp.Runtime(board, tp.PowerBudget(2, window=0.05)) as runtime:
        for _ in range(60):
            schedule.execute()
    assert runtime.report.peak_watts > 4
    assert 1.7 < traced_mean(runtime, 0.05) <= 2 + 1e-6
    assert not runtime.report.over_budget


def test_a_task_that_nearly_fills_a_window_takes_a_setting_that_leaves_a_margin():
    _, schedule = single(2**16)
    board = tp.Platform.load(XU3, error={"time": 2})
    with tp.Runtime(board, tp.PowerBudget(1, window=0.004)) as runtime:
        for _ in range(8):
            schedule.execute()
    assert traced_mean(runtime, 0.004) <= 1 + 1e-6
    assert not runtime.report.over_budget


def test_an_overshoot_is_reported_by_the_run_in_which_it_happens():
    x, schedule = single(2**16, device=SPRINT)
    x[:] = -1  # next to no work
    with tp.Runtime(XU3, tp.PowerBudget(1, window=0.02)) as runtime:
        assert not any(schedule.execute().over_budget for _ in range(100))
        assert traced_mean(runtime, 0.02) <= 1 + 1e-6
        x[:] = 0.25
        assert schedule.execute().over_budget
        assert traced_mean(runtime, 0.02) > 1


@pytest.mark.parametrize("board", [XU3, "zcu102"])
def test_random_graphs_report_an_overshoot_if_and_only_if_their_trace_has_one(board):
    dice, overshot = random.Random(0), 0
    for seed in range(12):
        error = {"time": dice.choice([1, 1.5, 30]), "power": dice.choice([1, 1, 1.2])}
        platform = tp.Platform.load(board, error=error)
        idle, window = platform.idle_watts * error["power"], dice.choice([0.01, 0.05])
        watts, schedule = idle + dice.uniform(0.3, 0.6), random_schedule(random.Random(seed), 4)
        with tp.Runtime(platform, tp.PowerBudget(watts, window)) as runtime:
            for _ in range(12):
                schedule.execute()
        over = traced_mean(runtime, window, idle) > watts + 1e-6
        assert runtime.report.over_budget == over
        assert not over or error["time"] > 8 or error["power"] > 1
        overshot += over
    assert overshot


def test_a_window_rests_real_tasks():
    """A busy host only lengthens tasks, after which the rests must be longer too."""
    platform = tp.Platform.detect()
    power, (_, schedule) = platform.power("cpu"), single(device="cpu")
    with tp.Runtime(platform) as runtime:
        for _ in range(5):
            schedule.execute()
        runtime.policy = tp.PowerBudget(platform.idle_watts + power.watts(1) / 4, window=0.05)
        events, joules = [], []
        while sum(joules) < power.watts(1) * 0.05:
            events.append(schedule.execute().events[-1])
            joules.append(events[-1].seconds * power.watts(events[-1].cores))
    for event in events:
        since = event.start - 0.05
        earlier = [e for e in events if since < e.end <= event.start]
        used = sum((e.end - max(e.start, since)) * power.watts(e.cores) for e in earlier)
        assert used <= power.watts(1) / 4 * 0.05 * 1.001


@pytest.mark.parametrize(("window", "over"), [(0.05, True), (600, False)])
def test_a_real_task_that_outlasts_a_windows_energy_is_reported(window, over):
    platform = tp.Platform.detect()
    watts = platform.idle_watts + platform.power("cpu").watts(1) / 4
    schedule = tp.TaskSchedule().task(tp.host(lambda: time.sleep(0.03)))
    with tp.Runtime(platform, tp.PowerBudget(watts, window)):
        assert schedule.execute().over_budget == over


def test_a_margin_shrinks_once_the_estimate_has_caught_up():
    margins, cpu = TimeMargins(), tp.Choice("cpu")
    untried = margins.of("call", lambda choice: 1e-6)
    margins.note("call", cpu, 0.03)
    assert margins.of("call", lambda choice: 1e-6) * 1e-6 > 0.03
    assert 1 < margins.of("call", lambda choice: 0.03) < 2 < untried


def test_a_meter_has_the_last_word_on_a_window():
    class Supply(tp.Meter):
        period = 1e-3

        def watts(self):
            return 1000.0

    schedule = tp.TaskSchedule().task(tp.host(lambda: time.sleep(0.1)))
    for meter, over in ((Supply(), True), (None, False)):
        with tp.Runtime(tp.Platform.detect(meter=meter), tp.PowerBudget(500, window=0.05)):
            assert schedule.execute().over_budget == over
