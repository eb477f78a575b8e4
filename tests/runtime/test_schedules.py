"""What schedules compute, and what they move."""

import cProfile
import gc
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from workloads import SIZE, mix, mixed, numbers, total, two_steps

import tornado_py as tp

OFFSET = 1


@tp.task
def add_offset(values):
    for i in tp.prange(values.shape[0]):
        values[i] += OFFSET


@tp.task
def normal_equations(x, y, a, b):
    aa = ab = bb = ar = br = 0.0
    for i in tp.prange(x.shape[0]):
        da = np.exp(b * x[i])
        db, residual = a * x[i] * da, y[i] - a * da
        aa += da * da
        ab += da * db
        bb += db * db
        ar += da * residual
        br += db * residual
    return aa, ab, bb, ar, br


class Counting(tp.Fixed):
    plans = 0

    def plan(self, *args):
        self.plans += 1
        return super().plan(*args)


class CurveFit:
    def __init__(self, x, y):
        self.x, self.y = tp.Array(x), tp.Array(y)

    @tp.schedule
    def solve(self, guess):
        for _ in range(50):
            aa, ab, bb, ar, br = normal_equations(self.x, self.y, *map(float, guess))
            step = np.linalg.solve([[aa, ab], [ab, bb]], [ar, br])
            guess = guess + step
            if np.abs(step).max() < 1e-10:
                break
        return guess


def test_a_method_mixes_tasks_with_a_solve_and_an_early_break(device):
    x = np.linspace(0, 1, 200)
    fit, other = CurveFit(x, 2 * np.exp(0.5 * x)), CurveFit(x, x)
    fit.solve.policy = tp.Fixed(device)
    assert_allclose(fit.solve(np.array([1.0, 0.0])), [2, 0.5])
    assert 3 < len(fit.solve.report.placement) < 50
    assert fit.solve.report.placement["normal_equations#2"] == (device,)
    assert_allclose(fit.solve(np.array([2.0, 0.5])), [2, 0.5])
    assert list(fit.solve.report.placement) == ["normal_equations"]
    assert fit.solve.report.bytes_moved == 0
    assert other.solve.report is other.solve.policy is None
    gone = weakref.ref(fit.x)
    del fit
    gc.collect()
    assert gone() is None


def test_an_array_is_a_copy_with_views_and_snapshots(device):
    given = numbers(size=2 * SIZE)
    array = tp.Array(given)
    before = array.numpy()
    mix.on(device)(array[:SIZE], array[SIZE:], 1)
    array[0] = 7
    assert_array_equal([given, before], [numbers(size=2 * SIZE)] * 2)
    assert_array_equal(array[SIZE:], mixed(numbers(), numbers(SIZE), 1))
    assert array[0] == 7
    assert_array_equal(pickle.loads(pickle.dumps(array)), array)


def test_only_what_is_stale_moves(offloaded):
    a, b, c = (tp.Array(numbers(k)) for k in range(3))
    schedule, there = two_steps(a, b, c), tp.Fixed(offloaded)
    assert [schedule.execute(there).bytes_moved for _ in range(3)] == [3 * a.nbytes, 0, 0]
    c.numpy()
    assert schedule.execute(there).bytes_moved == 0
    a[3] = 5
    assert schedule.execute(there).bytes_moved == a.nbytes
    across = tp.Fixed({"t0": offloaded, "t1": "cpu"})
    assert [schedule.execute(across).bytes_moved for _ in range(2)] == [2 * a.nbytes, a.nbytes]


def test_an_ndarray_between_two_tasks_crosses_once_each_way(offloaded):
    a, b, c = numbers(), numbers(1), numbers(2)
    assert two_steps(a, b, c).execute(tp.Fixed(offloaded)).bytes_moved == 5 * a.nbytes
    assert_array_equal(c, mixed(mixed(a, numbers(1), 1), numbers(2), 2))


def test_new_arguments_need_no_compiling_and_no_new_plan(device):
    policy = Counting(device)
    schedule = tp.TaskSchedule().task(mix, numbers(), numbers(), 1).warmup(policy)
    for k in range(3):
        out = numbers(k)
        report = schedule.update("mix", numbers(5), out, k).execute(policy)
        assert_array_equal(out, mixed(numbers(5), numbers(k), k))
        assert "compile" not in [event.kind for event in report.events]
    assert policy.plans == 1


def test_a_body_whose_path_varies_stops_asking_for_plans():
    policy = Counting("cpu")

    @tp.schedule(policy=policy)
    def frame(sizes):
        return [total(numbers(size=size)) for size in sizes]

    def plans_for(rounds):
        before = policy.plans
        for sizes in [(8, 8, 16), (8, 16, 16, 16)] * rounds:
            assert frame(sizes) == [numbers(size=size).sum() for size in sizes]
        return policy.plans - before

    plans_for(5)
    assert plans_for(100) < 40


def test_independent_tasks_and_transfers_run_at_the_same_time(accelerator, monkeypatch):
    meeting = threading.Barrier(2, timeout=30)
    upload = accelerator.driver.upload
    monkeypatch.setitem(
        vars(accelerator.driver), "upload", lambda *args: (meeting.wait(), upload(*args))
    )
    schedule = tp.TaskSchedule().task(total, numbers(), device=accelerator.id)
    schedule.task(tp.host(lambda: meeting.wait() >= 0, writes=()), name="met")
    assert schedule.execute().values == {"total": numbers().sum(), "met": True}


@pytest.mark.parametrize("hide", [lambda a: ([a],), lambda a: ()], ids=["list", "closure"])
def test_a_host_task_sees_arrays_that_the_runtime_cannot(offloaded, hide):
    a, b, c = numbers(), numbers(1), numbers(2)

    def double(*_):
        b[...] *= 2

    schedule = tp.TaskSchedule().task(mix, a, b, 1, device=offloaded)
    schedule.task(tp.host(double, writes=() if hide(b) else None), *hide(b))
    schedule.task(mix, b, c, 2, device=offloaded).execute()
    assert_array_equal(c, mixed(2 * mixed(a, numbers(1), 1), numbers(2), 2))


def test_a_call_waits_for_the_submitted_run_that_owns_its_array():
    gate, values = threading.Event(), tp.Array(numbers())
    schedule = tp.TaskSchedule().task(tp.host(lambda: gate.wait(30)))
    schedule.task(mix, numbers(), values, 1).submit()
    threading.Timer(0.05, gate.set).start()
    assert total(values) == mixed(numbers(), numbers(), 1).sum()


def test_many_executions_leave_buffers_objects_and_threads_flat(offloaded, runtime, monkeypatch):
    monkeypatch.setattr("tornado_py.runtime.runtime.KEPT_EVENTS", 50)
    schedule = two_steps(numbers(), tp.Array(numbers()), tp.Array(numbers()))
    policies = [tp.Fixed({"t0": offloaded}), tp.Fixed("cpu")]

    def footprint(executions):
        for k in range(executions):
            schedule.submit(policies[k // 10 % 2]).result()
        gc.collect()
        return len(gc.get_objects()), threading.active_count()

    (objects, threads), (later_objects, later_threads) = footprint(100), footprint(1000)
    assert later_objects - objects < 300
    assert later_threads - threads <= 2  # a submission may find the last one's thread not yet idle


def test_a_host_task_cannot_write_what_it_did_not_declare():
    with pytest.raises(ValueError, match="read-only"):
        tp.host(lambda a, b: a.fill(0), writes="b")(tp.zeros(3), tp.zeros(3))


def test_submit_returns_at_once_and_keeps_the_order(device):
    gate, a, b = threading.Event(), numbers(), tp.Array(numbers(1))
    first = tp.TaskSchedule().task(tp.host(lambda: gate.wait(30))).task(mix, a, b, 1)
    futures = [first.submit(tp.Fixed(device)), tp.TaskSchedule().task(mix, a, b, 2).submit()]
    assert not any(future.done() for future in futures)
    gate.set()
    assert_array_equal(b, mixed(a, numbers(1), 1, 2))
    assert futures[0].result().placement["mix"] == (device,)
    failed = tp.TaskSchedule().task(mix, numbers(size=SIZE - 1), b, 1).submit()
    assert isinstance(failed.exception(), IndexError)


def test_threads_share_a_runtime_a_schedule_and_the_views_of_one_array(offloaded, runtime):
    shared, source, rounds = tp.zeros((4, SIZE), np.int64), tp.Array(numbers()), 25

    @tp.schedule
    def step(row, device):
        mix.on(device)(source, row, 1)

    def work(k):
        for _ in range(rounds):
            step(shared[k], ["cpu", offloaded][k % 2])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert_array_equal(shared, [mixed(numbers(), 0 * numbers(), *[1] * rounds)] * 4)
    assert sum(event.kind == "task" for event in runtime.report.events) == 4 * rounds


def test_a_deferred_error_names_its_call_and_earlier_calls_complete(device):
    a, short, before, after = (tp.Array(numbers(size=n)) for n in (SIZE, SIZE - 1, SIZE, SIZE))

    @tp.schedule(policy=tp.Fixed({"mix": device, "mix#2": "cpu"}))
    def frame(source):
        for dst, src in [(before, a), (tp.Array(numbers()), source), (after, before)]:
            mix(src, dst, 1)

    frame(a)
    with pytest.raises(IndexError, match="call `mix#2` of schedule `frame`"):
        frame(short)
    assert_array_equal(before, mixed(numbers(), numbers(), 1, 1))


def test_a_body_goes_on_after_catching_the_error_of_a_split(offloaded):
    a, b = tp.Array(numbers()), tp.Array(numbers())

    @tp.schedule
    def frame():
        with pytest.raises(IndexError):
            mix.on(["cpu", offloaded])(numbers(size=SIZE - 1), numbers(), 1)
        mix(a, b, 1)

    frame()
    assert_array_equal(b, mixed(numbers(), numbers(), 1))


def test_a_repeated_execution_follows_every_change(device, monkeypatch):
    values, cpu = tp.Array(numbers()), tp.Fixed("cpu")
    schedule = tp.TaskSchedule().task(total, values).task(add_offset, values).task(total, values)
    expected = numbers()

    def check():
        for _ in range(3):
            report, before = schedule.execute(cpu), expected.sum()
            add_offset.py_func(expected)
            assert list(report.values.values()) == [before, None, expected.sum()]
            assert [e.name for e in report.events if e.kind == "task"] == list(report.plan)

    check()
    monkeypatch.setitem(globals(), "OFFSET", 5)
    check()
    mix.on(device)(numbers(), values, 1)
    mix.py_func(numbers(), expected, 1)
    check()
    assert_array_equal(values, expected)


def test_a_repeated_execution_makes_no_python_call_per_task(monkeypatch):
    # Learning from a run and reviewing the plan would otherwise depend on the machine's speed.
    monkeypatch.setattr("tornado_py.runtime.batch._REVIEW_SECONDS", 0)
    monkeypatch.setattr("tornado_py.runtime.replay.Watch.is_telling", lambda *_: False)

    def calls(tasks):
        schedule, profile = tp.TaskSchedule(), cProfile.Profile()
        for _ in range(tasks):
            schedule.task(mix, numbers(), numbers(), 1)
        policy, counts = tp.Fixed("cpu"), []
        for _ in range(40):
            profile.runcall(schedule.execute, policy)
            counts.append(sum(s.callcount for s in profile.getstats() if type(s.code) is not str))
            profile.clear()
        return min(counts)

    assert calls(20) == calls(2)


def test_variants_replace_the_task_on_their_kind_of_device(opencl):
    @tp.task
    def fill(out, value):
        for i in tp.prange(out.shape[0]):
            out[i] = value

    out = tp.zeros(SIZE, np.int32)
    schedule = tp.TaskSchedule().task(fill, out, 3)
    cpu = tp.Fixed("cpu")
    for _ in range(2):
        schedule.execute(cpu)
    assert set(out.numpy()) == {3}
    fill.variant("opencl")(
        "kernel void fill(global int *out, int value, int out_shape0)"
        "{ out[get_global_id(0)] = value + out_shape0; }"
    )
    fill.variant("cpu")(tp.host(lambda out, value: out.fill(-value)))
    schedule.execute(cpu)
    assert set(out.numpy()) == {-3}
    schedule.execute(tp.Fixed(opencl))
    assert set(out.numpy()) == {3 + SIZE}

    @fill.variant("cpu")
    def doubled(out, value):
        out[:] = 2 * value

    schedule.execute(cpu)
    assert set(out.numpy()) == {6}
    with pytest.raises(tp.DeviceError, match=r"Choose from: cpu, .*opencl"):
        fill.variant("opncl")
