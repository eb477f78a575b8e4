"""Policies, and the costs that they go by."""

import itertools
import random
from contextlib import contextmanager
from statistics import fmean
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from workloads import mix, mixed, numbers, total, twin, two_steps

import tornado_py as tp
from tornado_py.core.graph import HOST, Buffer, Graph, Node, Work
from tornado_py.core.hardware import DeviceInfo, Speeds
from tornado_py.core.plan import State
from tornado_py.core.report import Event
from tornado_py.devices.accelerator.backlog import Backlog
from tornado_py.devices.memory import Journal
from tornado_py.runtime import threads
from tornado_py.runtime.cost_table import CostTable

SPEEDS = Speeds(1e9, 1e9, 1e9, 1e-6, 1)
DEVICES = {
    id: DeviceInfo(id, id, id, 1, SPEEDS, HOST if id == "cpu" else id) for id in ("cpu", "gpu")
}
MACHINE = SimpleNamespace(
    devices=list(DEVICES.values()),
    ready_devices=list(DEVICES.values()),
    info=DEVICES.__getitem__,
    discover=lambda: None,
)


def plan(nodes, sizes, times, previous=None):
    """Moving a byte takes a second, and each task writes a buffer of its own."""
    costs = SimpleNamespace(
        seconds=lambda node, device, *_: times[node.name][device],
        transfer_seconds=lambda size, source, target: size * (source != target),
    )
    buffers = tuple(Buffer(size, frozenset({HOST, "gpu"}), False, False) for size in sizes)
    graph = Graph("g", tuple(nodes), buffers)
    return tp.Performance().plan(graph, MACHINE, costs, State(0, 0, 0, previous or {}))


def node(k, inputs=(), **more):
    return Node(str(k), Work(), (*inputs, k), (k,), tuple(map(str, inputs)), **more)


def makespan(order, where, sizes, times):
    """A device fetches what it lacks and then runs the task."""
    free, finish, fetched = dict.fromkeys(DEVICES, 0), {}, set()
    for task in order:
        device = where[task.name]
        missing = {(name, device) for name in task.after if where[name] != device} - fetched
        fetched |= missing
        start = max([free[device], *(finish[name] for name in task.after)])
        moving = sum(sizes[int(name)] for name, _ in missing)
        free[device] = finish[task.name] = start + moving + times[task.name][device]
    return max(finish.values())


def test_performance_is_near_the_best_that_exhaustive_search_finds():
    ratios = []
    for seed in range(40):
        rng = random.Random(seed)
        nodes = [node(k, [j for j in range(k) if rng.random() < 0.3]) for k in range(5)]
        sizes = [rng.randrange(6) for _ in nodes]
        times = {n.name: {device: rng.uniform(1, 20) for device in DEVICES} for n in nodes}
        orders = [
            order
            for order in itertools.permutations(nodes)
            if all(set(n.after) <= {m.name for m in order[:k]} for k, n in enumerate(order))
        ]
        spans = {
            where: min(
                makespan(o, dict(zip(times, where, strict=True)), sizes, times) for o in orders
            )
            for where in itertools.product(DEVICES, repeat=len(nodes))
        }
        found = plan(nodes, sizes, times)
        ours = spans[tuple(found[name][0].device for name in times)]
        assert ours <= min(spans[(device,) * len(nodes)] for device in DEVICES) + 1e-9
        ratios.append(ours / min(spans.values()))
    assert fmean(ratios) < 1.05


@pytest.mark.parametrize(("size", "second"), [(1, "gpu"), (50, "cpu")])
def test_a_task_moves_only_if_that_pays_for_the_transfer(size, second):
    times = {"0": {"cpu": 1, "gpu": 99}, "1": {"cpu": 10, "gpu": 2}}
    assert plan([node(0), node(1, [0])], [size, 1], times)["1"][0].device == second


def test_a_long_task_is_split_and_a_small_gain_moves_nothing():
    times = {"0": {"cpu": 10, "gpu": 9.8}}
    assert len(plan([node(0, splittable=True)], [0], times)["0"]) == 2
    assert plan([node(0)], [0], times)["0"][0].device == "gpu"
    assert plan([node(0)], [0], times, {"0": (tp.Choice("cpu"),)})["0"][0].device == "cpu"


def test_tasks_leave_a_slowed_device_without_flapping_and_come_back(opencl, runtime, monkeypatch):
    seconds, rng = {"cpu": 0.010, "opencl": 0.015}, random.Random(0)

    @contextmanager
    def scripted(journal, kind, device, size=0, detail=""):
        yield
        length = seconds[device] * rng.uniform(1, 1.2) * (kind == "task")
        journal.events.append(Event(kind, journal.task, device, 0, length, size, detail))

    def scripted_queue(backlog, entries):
        for entry in entries:
            with scripted(entry.journal, "task", opencl):
                pass

    monkeypatch.setattr(Journal, "timing", scripted)
    monkeypatch.setattr(Backlog, "_note_events", scripted_queue)
    values, calls = tp.Array(numbers()), []

    platform = tp.Platform([runtime.platform.cpu], [runtime.platform.device(opencl)])
    platform.default_runtime = tp.Runtime(platform)
    platform.default_runtime.costs = CostTable()

    @tp.schedule(platform=platform)
    def frame():
        calls.append(total(values))

    def run(policy, frames):
        frame.policy = policy
        return [(frame(), frame.report.placement["total"][0])[1] for _ in range(frames)]

    run(tp.Fixed("cpu"), 3), run(tp.Fixed("opencl"), 3)
    assert set(run(None, 30)) == {"cpu"}
    seconds["cpu"] = 0.05
    slowed = run(None, 300)
    assert set(slowed[12:35]) == {"opencl"}
    assert len(list(itertools.groupby(slowed))) <= 6  # two looks at whether it has recovered
    seconds["cpu"] = 0.010
    assert run(None, 600)[-1] == "cpu"
    assert calls == [numbers().sum()] * 936


def test_latency_starts_on_what_is_ready_and_compiles_the_rest_meanwhile(accelerator, runtime):
    device = twin(accelerator, accelerator.id)
    job = total._definition.bind((numbers(),), {})
    total.warmup(numbers())
    schedule = tp.TaskSchedule().task(total, numbers())
    with tp.Runtime(tp.Platform([runtime.platform.cpu], [device]), tp.Latency()) as own:
        own.costs = CostTable()
        for info, seconds in [(runtime.platform.cpu.info, 0.5), (device.info, 0.01)] * 2:
            own.costs.record(job.code.key, info, None, job.measure()[0].size, seconds)
        own.costs.record = lambda *_: None
        first = schedule.execute()
        threads.queue("compiler").submit(lambda: None).result()
        second = schedule.execute()
    assert (first.placement["total"], second.placement["total"]) == (("cpu",), (device.id,))
    assert "compile" not in [event.kind for event in (*first.events, *second.events)]


def test_costs_are_seeded_from_the_work_and_a_policy_sees_each_report(runtime):
    class Curious(tp.Policy):
        def plan(self, graph, platform, costs, state):
            self.seconds = [costs.seconds(node, "cpu") for node in graph.nodes]
            self.after = [node.after for node in graph.nodes]
            return dict.fromkeys((node.name for node in graph.nodes), tp.Choice("cpu", cores=1))

        def observe(self, report):
            self.report = report

    policy, large, dst = Curious(), numbers(size=10**6), numbers()
    schedule = tp.TaskSchedule().task(mix, numbers(), dst, 1).task(total, large).task(total, dst)
    assert schedule.execute(policy) is policy.report
    assert policy.seconds[1] > 50 * policy.seconds[2]
    assert policy.after == [(), (), ("mix",)]
    assert_array_equal(dst, mixed(numbers(), numbers(), 1))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "must return a mapping"),
        ({"t0": "cpu"}, "gave task `t1` no device"),
        ({"t0": "cpu", "t1": "cpu", "t2": "cpu"}, "Choose from: t0, t1"),
        ({"t0": "cpu", "t1": "cpu:huge"}, "Choose from: cpu"),
        ({"t0": "cpu", "t1": ["cpu", "cpu"]}, "named twice"),
        ({"t0": "cpu", "t1": {"cpu": 0.5}}, "add up to 1"),
        ({"t0": "cpu", "t1": tp.Choice("cpu", cores=9999)}, "cores to choose from"),
    ],
)
def test_an_invalid_plan_is_rejected_before_anything_runs(answer, reason):
    class Wrong(tp.Policy):
        def plan(self, *_):
            return answer

    b = numbers()
    with pytest.raises(tp.DeviceError, match=reason):
        two_steps(numbers(), b, numbers()).execute(Wrong())
    assert_array_equal(b, numbers())


def test_a_policy_may_answer_with_the_same_table_for_every_graph():
    class Table(tp.Policy):
        def plan(self, *_):
            return {"mix": "cpu", "total": tp.Choice("cpu", cores=1)}

    @tp.schedule(policy=Table())
    def frame(values):
        mix(numbers(), values, 1)
        return total(values)

    for _ in range(2):
        assert frame(numbers()) == mixed(numbers(), numbers(), 1).sum()
        assert frame.report.plan["total"] == (tp.Choice("cpu", cores=1),)


def test_a_body_can_move_to_a_platform_without_its_earlier_devices(opencl, runtime):
    @tp.schedule
    def frame(device):
        return total.on(device)(numbers())

    frame(opencl)
    with tp.Runtime(tp.Platform([runtime.platform.cpu], [])):
        assert frame("cpu") == numbers().sum()


def test_the_cost_table_ignores_hiccups_follows_drift_and_is_kept_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("TORNADO_PY_CACHE_DIR", str(tmp_path))
    table, cpu, work = CostTable(), DEVICES["cpu"], Work(parallel=1e6)

    def after(*runs):
        for seconds in runs:
            table.record("task", cpu, None, work.size, seconds)
        return table.measured("task", cpu, None, work)[0]

    def reloaded():
        other = CostTable()
        other.load()
        return other.measured("task", cpu, None, Work(parallel=4e6))

    assert after(9, 1, 1, 1, 1, 50) == pytest.approx(1)
    assert after(3, 3, 3) == pytest.approx(3)
    assert after(0.5, 0.5, 0.5) == pytest.approx(0.5)
    table.save()
    assert reloaded()[0] == pytest.approx(2, rel=0.01)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    assert reloaded() is None
