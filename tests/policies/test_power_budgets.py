import itertools
import random
import threading
from statistics import fmean

import budgets_checks as checks
import numpy as np
import pytest
from budgets_checks import mix, random_schedule, traced_peak
from budgets_exhaustive import gaps_to_exhaustive

import tornado_py as tp
from tornado_py.core.limits import Allowance
from tornado_py.devices.gate import Gate
from tornado_py.devices.ledger import Draw
from tornado_py.devices.memory import DeviceFaultError

XU3 = "odroid-xu3"
IDLE = tp.Platform.load(XU3).idle_watts


def work(size=2**14, rounds=300):
    x = np.full(size, 0.25, np.float32)
    return x, x, np.zeros_like(x), rounds


def single(**options):
    return tp.TaskSchedule().task(mix, *work(), **options)


def test_random_graphs_stay_within_random_budgets():
    exceeded, overlapped = checks.overruns(60, [XU3, "omap4", "zcu102"])
    assert exceeded == 0
    assert overlapped > 5


def test_plans_are_close_to_exhaustive_search():
    gaps = gaps_to_exhaustive(24, [XU3, "zcu102"], seed=1, most_tasks=4)
    assert fmean(gaps) <= 0.02
    assert max(gaps) <= 0.1


def test_more_power_is_faster_and_beats_dvfs_with_the_same_result():
    args, expected = work(), work()
    mix(*expected)
    schedule = tp.TaskSchedule().task(mix, *args)
    times = []
    for watts in (1, 2, 6):
        ours, theirs = (
            schedule.execute(kind(watts), tp.Platform.load(XU3))
            for kind in (tp.PowerBudget, tp.Dvfs)
        )
        assert max(ours.peak_watts, theirs.peak_watts) <= watts
        assert ours.seconds < theirs.seconds
        assert [(c.device, c.cores) for c in theirs.plan["mix"]] == [("cpu:big", 4)]
        times.append(ours.seconds)
    assert times == sorted(set(times), reverse=True)
    np.testing.assert_array_equal(args[2], expected[2])


def test_an_infeasible_budget_names_the_lowest_that_works():
    with pytest.raises(tp.BudgetError, match="lowest feasible budget is") as error:
        single().execute(tp.PowerBudget(0.1), XU3)
    lowest = error.value.lowest_watts
    assert not single().execute(tp.PowerBudget(lowest), XU3).over_budget
    with pytest.raises(tp.BudgetError):
        single().execute(tp.PowerBudget(lowest * 0.999), XU3)


@pytest.mark.parametrize("window", [None, 0.1])
def test_a_budget_that_becomes_infeasible_takes_the_least_power(window):
    schedule = single()
    with tp.Runtime(XU3, tp.PowerBudget(3, window)) as runtime:
        assert not schedule.execute().over_budget
        runtime.policy = tp.PowerBudget(0.1, window)
        report = schedule.execute()
    assert report.over_budget
    assert runtime.report.over_budget
    assert report.plan["mix"] == (tp.Choice("cpu:little", None, 1, 200),)


def test_a_halved_budget_holds_from_the_next_task():
    before, after = checks.peaks_around_halving(XU3, 4)
    assert after <= 2 < before <= 4


def test_a_budget_can_follow_the_state():
    schedule = single()
    with tp.Runtime(XU3, tp.PowerBudget(lambda state: 5 if state.now < 1 else 1)) as runtime:
        early = schedule.execute()
        runtime.idle(1)
        assert schedule.execute().peak_watts <= 1 < early.peak_watts


def test_a_budget_can_follow_the_battery_and_the_temperature():
    def watts(state):
        return 1 if state.conditions.battery < 0.5 or state.conditions.celsius > 70 else 5

    def peak(charge, ambient):
        battery, thermal = {"watt_hours": 10, "charge": charge}, {"ambient_celsius": ambient}
        board = tp.Platform.load(XU3, battery=battery, thermal=thermal)
        return single().execute(tp.PowerBudget(watts), board).peak_watts

    assert max(peak(0.2, 25), peak(0.9, 75)) <= 1 < peak(0.9, 25)


def test_a_meter_that_reads_more_than_the_model_costs_cores():
    class Hungry(tp.Meter):
        period = 1e-6

        def watts(self):
            return 10 * budget

    plain = tp.Platform.detect()
    budget = plain.idle_watts + plain.power("cpu").watts()
    schedule = tp.TaskSchedule().task(mix, *work(2**16), device="cpu")
    with tp.Runtime(tp.Platform.detect(meter=Hungry()), tp.PowerBudget(budget)) as runtime:
        reports = [schedule.execute() for _ in range(4)]
    assert runtime.power_scale.value > 5
    assert reports[-1].over_budget
    assert reports[-1].plan["mix"][0].cores == 1


def test_a_change_of_workload_brings_a_new_plan():
    args = work(2**15)
    schedule = tp.TaskSchedule().task(mix, *args)
    with tp.Runtime(XU3, tp.PowerBudget(3)) as runtime:
        heavy = [schedule.execute() for _ in range(12)][-1]
        args[0][:] = -1  # now too little work to pay for a launch on the GPU
        light = [schedule.execute() for _ in range(24)][-1]
    assert "gpu" in heavy.placement["mix"]
    assert "gpu" not in light.placement["mix"]
    assert traced_peak(runtime.report.events, IDLE) <= 3


def test_a_board_that_draws_more_than_its_model_is_brought_back():
    assert 1 <= checks.frames_to_recover(XU3, 0.2, power=1.6) <= 10


def test_threads_and_policies_share_the_runtimes_budget():
    def run(seed, policy):
        schedule = random_schedule(random.Random(seed), 5)
        done.extend(schedule.execute(policy) for _ in range(4))

    done, policies = [], [None, tp.Performance(), tp.PowerBudget(9), tp.Energy()]
    with tp.Runtime(XU3, tp.PowerBudget(2)) as runtime:
        threads = [threading.Thread(target=run, args=args) for args in enumerate(policies)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(done) == 16
    assert traced_peak(runtime.report.events, IDLE) <= 2
    assert not runtime.report.over_budget


def test_real_threads_take_turns_if_the_budget_has_room_for_one():
    def run():
        schedule = single(device=tp.Choice("cpu", cores=1))
        events.extend(e for _ in range(20) for e in schedule.execute().events if e.kind == "task")

    platform, events = tp.Platform.detect(), []
    watts = platform.idle_watts + 1.5 * platform.power("cpu").watts(1)
    with tp.Runtime(platform, tp.PowerBudget(watts)):
        threads = [threading.Thread(target=run) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    spans = sorted((event.start, event.end) for event in events)
    assert len(spans) == 60
    assert all(one[1] <= other[0] for one, other in itertools.pairwise(spans))


def test_a_phase_has_its_own_cap_which_covers_what_it_calls():
    inner = single()
    phase = tp.schedule(policy=tp.PowerBudget(1))(lambda: inner.execute(tp.Performance()))
    with tp.Runtime(XU3, tp.PowerBudget(4)):
        assert phase().peak_watts <= 1 < inner.execute().peak_watts <= 4


def test_a_pinned_task_keeps_its_device_and_gets_a_clock_that_fits():
    report = single(device="cpu:big").execute(tp.PowerBudget(1), XU3)
    assert report.placement == {"mix": ("cpu:big",)}
    assert report.peak_watts <= 1


def test_the_overruns_of_a_users_policy_are_recorded_and_not_repaired():
    class Greedy(tp.Policy):
        def plan(self, graph, platform, costs, state):
            return {node.name: "cpu" for node in graph.nodes}

    with tp.Runtime(XU3, tp.PowerBudget(2)):
        report = single().execute(Greedy())
    assert report.over_budget
    assert report.peak_watts > 2


def test_a_lost_device_is_replaced_within_the_budget(monkeypatch):
    def fail(*args):
        raise DeviceFaultError("gpu", "it is unplugged")

    schedule = tp.TaskSchedule().task(mix, *work(2**17))
    with tp.Runtime(XU3, tp.PowerBudget(2)) as runtime:
        assert "gpu" in schedule.execute().placement["mix"]
        monkeypatch.setattr(runtime.platform.device("gpu"), "run", fail)
        with pytest.warns(tp.TornadoWarning, match="unplugged"):
            assert schedule.execute().peak_watts <= 2
        report = schedule.execute()
    assert not report.faults
    assert report.peak_watts <= 2


def test_throttling_brings_a_plan_within_the_caps():
    hot = {"time_constant_seconds": 0.01, "throttle_celsius": 40, "limit_celsius": 60}
    schedule = single()
    with tp.Runtime(tp.Platform.load(XU3, thermal=hot), tp.PowerBudget(12)):
        plans = [schedule.execute().plan["mix"] for _ in range(12)]
    assert max(c.frequency for c in plans[-1]) < max(c.frequency for c in plans[0])


def test_the_gate_keeps_a_thread_waiting_until_there_is_power():
    gate, draw, order = Gate(lambda: 0.0), Draw(3, 0.1, Allowance(peak=5)), []

    def second():
        with gate.admitted(draw):
            order.append("second")

    thread = threading.Thread(target=second)
    with gate.admitted(draw), gate.admitted(draw._replace(watts=2)):
        thread.start()
        thread.join(0.05)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_host_task_can_call_tasks_under_a_budget():
    args, platform = work(), tp.Platform.detect()
    with tp.Runtime(platform, tp.PowerBudget(platform.idle_watts + platform.power("cpu").watts(1))):
        tp.host(lambda: mix.on("cpu")(*args))()
    assert args[2].all()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: tp.PowerBudget("2"), TypeError, "watts must be a number"),
        (lambda: tp.PowerBudget(float("nan")), ValueError, "watts must be above 0"),
        (lambda: tp.PowerBudget(2, window=0), ValueError, "window must be above 0"),
        (lambda: tp.Deadline(-1), ValueError, "seconds must be above 0"),
        (lambda: single().execute(tp.PowerBudget(lambda _: None), XU3), TypeError, "return watts"),
        (lambda: single(device="gpus").execute(tp.Energy(), XU3), tp.DeviceError, "no device"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
