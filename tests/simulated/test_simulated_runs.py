import itertools
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import pytest
from board_kernels import blur, churn, copy, event, floats, once, sparse_exp
from pytest import approx

import tornado_py as tp
from tornado_py.runtime.cost_table import shared_table

XU3 = "odroid-xu3"


def big(cores=None, mhz=None):
    return tp.Choice("cpu:big", cores=cores, frequency=mhz)


def trace_figures(report, idle_watts):
    """Joules and peak watts, from the events alone."""
    events = [e for e in report.events if e.watts]
    peak = max(sum(o.watts for o in events if o.start <= e.start < o.end) for e in events)
    return idle_watts * report.seconds + sum(e.watts * e.seconds for e in events), idle_watts + peak


@pytest.mark.parametrize("board", tp.Platform.boards())
def test_results_are_real_and_power_is_within_its_bound_on_every_device(board):
    platform = tp.Platform.load(board)
    src = np.random.default_rng(1).random((200, 300), np.float32)
    expected = np.zeros_like(src)
    expected[1:-1, 1:-1] = src[:-2, 1:-1] + src[2:, 1:-1] + src[1:-1, :-2] + src[1:-1, 2:]
    for device in (d.id for d in platform.devices if d.id != "fft"):
        power = platform.power(device)
        for mhz in (power.frequencies[0], None):
            dst = np.zeros_like(src)
            report = once(platform, blur, tp.Choice(device, frequency=mhz), src, dst)
            assert np.array_equal(dst, expected)
            assert (report.time_source, report.energy_source) == ("simulated", "simulated")
            assert 0 < report.peak_watts - platform.idle_watts <= power.watts(None, mhz)


def test_cost_follows_trip_counts_and_branch_frequencies():
    short, long = (event(XU3, churn, big(1), *floats(), n).seconds for n in (100, 400))
    assert long / short == approx(4, rel=0.05)
    x, y = floats(2**16)
    always, never = (event(XU3, sparse_exp, big(1), v, y).seconds for v in (x, -x))
    assert always > 3 * never


def test_cores_and_frequency_trade_time_for_power():
    one, four, slow = (
        event(XU3, churn, choice, *floats(), 500) for choice in (big(1), big(4), big(4, 1050))
    )
    assert one.seconds / four.seconds == approx(4, rel=0.05)
    assert slow.frequency == 1000 and slow.seconds / four.seconds == approx(2, rel=0.05)
    assert slow.watts < one.watts < four.watts < 4 * one.watts


def test_a_streaming_task_is_bound_by_bandwidth():
    x, y = floats(2**21)
    fast, slow = (event(XU3, copy, big(4, mhz), x, y) for mhz in (2000, 1000))
    assert fast.seconds == slow.seconds == approx((x.nbytes + y.nbytes) / 4.6e9, rel=0.01)


def test_concurrent_tasks_share_the_dram():
    arrays = floats(2**21), floats(2**21)
    both = (
        tp.TaskSchedule().task(copy, *arrays[0], device="gpu").task(copy, *arrays[1], device=big())
    )
    first, second = (e for e in both.execute(platform=tp.Platform.load(XU3)).events if e.watts)
    assert second.start < first.end
    assert second.seconds > 1.3 * event(XU3, copy, big(), *arrays[1]).seconds


def test_the_trace_keeps_dependences_and_adds_up_to_the_report():
    platform, (x, y), (u, v) = tp.Platform.load(XU3), floats(), floats()
    schedule = tp.TaskSchedule().task(churn, x, y, 300, name="a", device="gpu")
    schedule.task(churn, u, v, 300, name="b", device="cpu:little")
    schedule.task(churn, y, u, 300, name="c", device={"cpu:big": 0.75, "gpu": 0.25})
    report = schedule.execute(platform=platform)
    a, b, c_big, c_gpu = sorted(
        (e for e in report.events if e.kind == "task"), key=lambda e: e[1:3]
    )
    assert b.start < a.end and c_big.start == c_gpu.start == max(a.end, b.end)
    assert c_big.seconds == approx(0.75 * event(XU3, churn, big(), x, y, 300).seconds, rel=0.05)
    assert (report.joules, report.peak_watts) == approx(trace_figures(report, platform.idle_watts))
    assert sum(report.task_joules.values()) == approx(
        report.joules - platform.idle_watts * report.seconds
    )
    assert "(simulated)" in str(report) and json.dumps(report.to_dict())
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def test_idle_time_costs_idle_energy_and_drains_the_battery():
    platform = tp.Platform.load("omap4", battery={"watt_hours": 1, "charge": 0.9})
    with tp.Runtime(platform) as runtime, tp.measure() as measurement:
        runtime.idle(3600)
    assert runtime.now == measurement.seconds == 3600
    assert runtime.report.joules == measurement.joules == approx(3600 * platform.idle_watts)
    assert platform.conditions.battery == approx(0.9 - platform.idle_watts)


def test_heat_throttles_and_rest_recovers():
    platform = tp.Platform.load(XU3, thermal={"time_constant_seconds": 0.01, "kelvin_per_watt": 20})
    with tp.Runtime(platform) as runtime:
        clocks = [once(None, churn, big(), *floats(), 500).events[-1].frequency for _ in range(40)]
        assert clocks[0] == 2000 and clocks[-1] < 1800
        assert 85 < platform.conditions.celsius < 110
        assert platform.conditions.frequency_caps["cpu:big"] < 2000
        runtime.idle(1)
        assert platform.conditions.frequency_caps == {}


def test_only_a_change_of_frequency_costs_switching_time():
    platform = tp.Platform.load(XU3)
    reports = [once(platform, copy, big(1, mhz), *floats()) for mhz in (800, 800, 2000)]
    switches = [sum(e.seconds for e in r.events if e.kind == "switch") for r in reports]
    assert switches == approx([150e-6, 0, 150e-6])


class Spy(tp.Policy):
    def plan(self, graph, platform, costs, state):
        node = graph.nodes[0]
        self.expected = tuple(ask(node, "cpu:big", 2, 1200) for ask in (costs.seconds, costs.watts))
        self.state = state
        return {node.name: big(2, 1200)}


def test_planners_see_the_model_but_not_its_error():
    def run(**error):
        spy, schedule = Spy(), tp.TaskSchedule().task(sparse_exp, -floats()[0], floats()[1])
        with tp.Runtime(tp.Platform.load(XU3, error=error), spy) as runtime:
            schedule.execute()
            runtime.idle(2)
            task = schedule.execute().events[-1]
        assert spy.state.idle_seconds == 2 and spy.state.conditions.celsius > 25
        return task.seconds / spy.expected[0], task.watts / spy.expected[1]

    assert run() == approx((1, 1))
    assert run(power=1.3, time=0.9) == approx((0.9, 1.3))
    assert run(spread=0.2, seed=1) == run(spread=0.2, seed=1) != run(spread=0.2, seed=2)


def test_measured_costs_replace_the_model_and_scale_with_it():
    tasks = {"churn": {"cpu:big": {"seconds": 0.5, "watts": 3, "mhz": 2000}}}
    fast, slow = (event(XU3, churn, big(4, f), *floats(), 500, tasks=tasks) for f in (2000, 1000))
    assert (fast.seconds, fast.watts) == approx((0.5, 3))
    assert slow.seconds == approx(1, rel=0.02)


def test_a_host_task_costs_the_seconds_it_was_given():
    total = tp.host(np.sum, writes=(), seconds=0.25)
    report = once(XU3, total, big(mhz=1000), np.ones(5))
    assert report.values == {"sum": 5} and report.events[-1].seconds == approx(0.5)
    with pytest.raises(ValueError, match="seconds"):
        tp.host(np.sum, seconds=-1)


def test_a_schedule_names_its_board_and_shares_it_with_a_runtime():
    @tp.schedule(platform="rk3588")
    def frame(x, y):
        churn(x, y, 200)
        copy(y, x)

    stored = dict(shared_table()._tasks)
    with tp.Runtime("rk3588") as runtime:
        for _ in range(3):
            frame(*map(tp.Array, floats()))
    assert runtime.report.seconds == approx(runtime.now) and frame.report.seconds > 0
    tasks = [e for e in runtime.report.events if e.kind == "task"]
    assert all(b.start >= a.end for a, b in itertools.pairwise(tasks) if a.name != b.name)
    assert shared_table()._tasks == stored


def test_a_frequency_outside_the_range_is_refused():
    with pytest.raises(tp.DeviceError, match="200 to 2000 MHz, not 2000000"):
        once(XU3, copy, big(mhz=2_000_000), *floats())


def test_figures_are_the_same_on_another_host():
    script = (
        "from board_kernels import *; x = np.sin(np.arange(2**16, dtype=np.float32));"
        "run = tp.TaskSchedule().task(sparse_exp, x, x.copy());"
        "print([(r.seconds, r.joules) for r in (run.execute(platform='rk3588') for _ in 'ab')])"
    )

    def figures(**env):
        command, folder = [sys.executable, "-c", script], Path(__file__).parent
        return subprocess.check_output(command, cwd=folder, env=os.environ | env)

    assert figures() == figures(NUMBA_CPU_NAME="generic", TORNADO_PY_NUM_THREADS="3")


@pytest.mark.parametrize("board", ["odroid-xu3", "omap4", "zcu102"])
def test_empty_work_and_errors_behave_as_on_the_host(board):
    platform = tp.Platform.load(board)
    for device in (d.id for d in platform.devices if d.id != "fft"):
        assert 0 < once(platform, copy, device, *floats(0)).seconds < 0.01
        with pytest.raises(IndexError):
            once(platform, copy, device, floats(9)[0], floats(8)[1])


def test_submitted_runs_share_one_clock_and_take_turns_on_a_cluster():
    runs = [tp.TaskSchedule().task(churn, *floats(), 200, device=big()) for _ in range(4)]
    with tp.Runtime(XU3) as runtime:
        wait([run.submit() for run in runs])
    tasks = sorted((e.start, e.end) for e in runtime.report.events if e.kind == "task")
    assert len(tasks) == 4 and all(a[1] <= b[0] for a, b in itertools.pairwise(tasks))
    busy = sum(runtime.report.task_joules.values())
    assert runtime.report.joules == approx(busy + runtime.now * runtime.platform.idle_watts)
