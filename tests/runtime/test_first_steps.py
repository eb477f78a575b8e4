"""What people try first either works, or says what to do instead."""

import numpy as np
import pytest
from oracle import assert_same

import tornado_py as tp


@tp.task
def scale(a):
    for i in tp.prange(len(a)):
        a[i] *= 0.5


@tp.task
def ramp(a):
    for i in tp.prange(len(a)):
        a[i] = i * 0.001


def scaling():
    return tp.TaskSchedule("scaling").task(scale, np.ones(100_000, "f4"))


def test_a_task_can_stand_for_its_name():
    report = scaling().execute(tp.Fixed({scale: "gpu"}), platform="odroid-xu3")
    assert report.placement == {"scale": ("gpu",)}


def test_the_environment_can_choose_a_board(monkeypatch):
    monkeypatch.setenv("TORNADO_PY_PLATFORM", "vck190")
    monkeypatch.setenv("TORNADO_PY_DEVICE", "fpga")
    report = scaling().execute()
    assert (report.time_source, report.placement) == ("simulated", {"scale": ("fpga",)})
    monkeypatch.delenv("TORNADO_PY_DEVICE")
    with tp.Runtime():
        assert scaling().execute().time_source == "measured"


def test_a_wrong_device_is_traced_to_where_it_was_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TORNADO_PY_DEVICE", "fpga")
    with pytest.raises(tp.DeviceError, match=r"TORNADO_PY_DEVICE, for task `scale`.*Simulated"):
        scaling().execute()
    file = tmp_path / "placement.yaml"
    monkeypatch.setenv("TORNADO_PY_PLACEMENT", str(file))
    for entry, message in (("gpo", "for task `scale`.*`gpo`"), ("{cpu: 25%}", "`cpu`.*0.25")):
        file.write_text(f"schedules: {{scaling: {{tasks: {{scale: {entry}}}}}}}")
        with pytest.raises(tp.DeviceError, match=f"placement.yaml.*{message}"):
            scaling().execute()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tp.task(parallel=True), "`parallel`.*not needed"),
        (lambda: tp.task("void(f4[:])"), "signatures.*not needed"),
        (lambda: scaling().execute("odroid-xu3"), "platform="),
        (lambda: tp.zeros(3).max(), r"\.numpy\(\)\.max"),
        (lambda: np.add.at(tp.zeros(3), [0], 1), "NotImplemented"),
    ],
)
def test_a_habit_from_elsewhere_gets_advice(mistake, message):
    with pytest.raises((TypeError, AttributeError), match=message):
        mistake()


def test_a_gpu_without_float64_suggests_single_precision():
    with tp.Runtime("rk3588"), pytest.raises(tp.DeviceError, match='precision="single"'):
        ramp.on("gpu")(np.ones(100, "f4"))


def test_operators_on_arrays_are_numpys(device):
    def steps(a):
        scale.on(device)(a)
        a[1:] *= 3
        a += a > 2
        return a == 0, 1 - a, np.sqrt(a), np.max(a), a @ a, np.array(a)

    assert_same(steps(tp.Array(np.arange(5.0))), steps(np.arange(5.0)))


def test_a_budget_error_says_when_later_calls_are_unknown():
    @tp.schedule(policy=tp.PowerBudget(0.01), platform="odroid-xu3")
    def function():
        scale(np.ones(100))

    with pytest.raises(tp.BudgetError, match="may need more"):
        function()
    with pytest.raises(tp.BudgetError) as caught:
        scaling().execute(tp.PowerBudget(0.01), platform="odroid-xu3")
    assert caught.value.is_whole


def test_the_table_times_a_split_by_its_longest_part():
    report = scaling().execute(tp.Fixed(["cpu", "gpu"]), platform="odroid-xu3")
    longest = max(event.seconds for event in report.events if event.kind == "task")
    assert f" {longest * 1e3:.3f} " in repr(report)


def test_warnings_point_at_the_users_line():
    scope = {}
    exec("def hidden(a): return a", scope)
    with pytest.warns(tp.TornadoWarning) as caught:
        tp.task(scope["hidden"])(1)
    assert caught[0].filename == __file__
