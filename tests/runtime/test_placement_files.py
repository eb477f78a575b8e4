"""Placement from outside the source, and reports."""

import json

import pytest
from workloads import mix, numbers, two_steps

import tornado_py as tp


@pytest.fixture
def schedule():
    return two_steps(numbers(), numbers(), numbers())


@pytest.fixture
def place(tmp_path, monkeypatch):
    def write(text, encoding="utf-8"):
        (tmp_path / "placement.yaml").write_bytes(text.encode(encoding))
        monkeypatch.setenv("TORNADO_PY_PLACEMENT", str(tmp_path / "placement.yaml"))

    return write


def test_the_environment_moves_a_running_schedule(opencl, schedule, place, monkeypatch):
    def devices():
        return [list(schedule.execute().placement.values()) for _ in range(2)][-1]

    assert devices() == [("cpu",), ("cpu",)]
    monkeypatch.setenv("TORNADO_PY_DEVICE", opencl)
    assert devices() == [(opencl,), (opencl,)]
    place("schedules: {pipeline: {policy: latency, tasks: {t1: [cpu, opencl]}}}")
    assert devices() == [(opencl,), ("cpu", opencl)]
    place("schedules:\r\n  pipeline:\r\n    device: cpu\r\n", "utf-16")
    assert devices() == [("cpu",), ("cpu",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schedules: {pipeline: {tasks: {t9: cpu}}}", "Choose from: t0, t1"),
        ("schedules: {pipeline: {device: cpus}}", "Choose from: cpu"),
        ("schedules: {pipeline: {policy: fastest}}", "Choose from: performance, latency"),
        ("schedules: {pipeline: {task: {}}}", "Choose from: policy, device, tasks"),
        ("schedules:\n  pipeline: {}\n  pipeline: {}", "line 3 repeats `pipeline`"),
        ("version: 2\nschedules: {}", "version 2"),
        ("schedules: [", "placement.yaml"),
        ("", "must be a mapping"),
    ],
)
def test_a_mistake_in_the_file_is_named(schedule, place, text, message):
    place(text)
    with pytest.raises(tp.DeviceError, match=message):
        schedule.execute()


def test_a_mistyped_schedule_gets_the_valid_names(schedule, place, tmp_path, monkeypatch):
    place("schedules: {pipelime: {device: cpu}}")
    with pytest.warns(tp.TornadoWarning, match="no schedule `pipelime`.*pipeline"):
        schedule.execute()
    monkeypatch.delenv("TORNADO_PY_PLACEMENT")
    with pytest.raises(tp.DeviceError, match=r"no schedule `pipelime`.*pipeline"):
        schedule.execute(tp.Fixed(tmp_path / "placement.yaml"))


def test_a_mistyped_task_of_a_function_is_refused_every_time():
    @tp.schedule(policy=tp.Fixed({"mux": "cpu"}))
    def frame():
        mix(numbers(), numbers(), 1)

    for _ in range(3):
        with pytest.raises(tp.DeviceError, match=r"`mux`\. Choose from: mix"):
            frame()


def test_a_saved_plan_is_replayed(opencl, schedule, tmp_path):
    first = schedule.execute(tp.Fixed({"t0": opencl, "t1": {"cpu": 0.25, opencl: 0.75}}))
    first.save_plan(tmp_path / "plan.yaml")
    again = two_steps(numbers(), numbers(), numbers()).execute(tp.Fixed(tmp_path / "plan.yaml"))
    assert again.placement == {"t0": (opencl,), "t1": ("cpu", opencl)}
    assert [c.share for c in again.plan["t1"]] == pytest.approx([0.25, 0.75], abs=0.1)


def test_a_saved_plan_covers_the_schedules_that_a_schedule_calls(opencl, schedule, tmp_path):
    @tp.schedule
    def inner():
        mix(numbers(), numbers(), 1)

    @tp.schedule(policy=tp.Fixed(opencl))
    def outer():
        inner()
        schedule.execute()
        mix.on("cpu")(numbers(), numbers(), 1)

    outer()
    outer.report.save_plan(tmp_path / "plan.yaml")
    outer.policy = tp.Fixed(tmp_path / "plan.yaml")
    outer()
    there = dict.fromkeys(["mix", "t0", "t1"], (opencl,))
    assert outer.report.placement == there | {"mix#2": ("cpu",)}


def test_a_report_is_a_table_and_a_trace(opencl, schedule, tmp_path):
    report = schedule.execute(tp.Fixed({"t0": opencl}))
    for text in (str(report), report._repr_html_()):
        assert all(word in text for word in ("t0", "t1", opencl, "cpu", "(measured)"))
    assert json.loads(json.dumps(report.to_dict()))["placement"] == {"t0": [opencl], "t1": ["cpu"]}
    report.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tasks = {e["name"]: e for e in events if e.get("cat") == "task"}
    assert [tracks[tasks[name]["tid"]] for name in ("t0", "t1")] == [opencl, "cpu"]
    assert tasks["t0"]["ts"] + tasks["t0"]["dur"] <= tasks["t1"]["ts"]
    moved = [e["args"]["bytes"] for e in events if e.get("cat") == "transfer"]
    assert sum(moved) == report.bytes_moved == 3 * numbers().nbytes
