import json
import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from budgets_checks import mix
from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.cli import app

XU3 = "odroid-xu3"


def independent(*rounds, size=2**16):
    schedule, x = tp.TaskSchedule(), np.full(size, 0.25, np.float32)
    for count in rounds:
        schedule.task(mix, x, x, np.zeros_like(x), count)
    return schedule


def periods(policy, period, platform=XU3, frames=12):
    """The last frame's report, and the joules of its whole period."""
    schedule = independent(300, 100)
    with tp.Runtime(platform, policy) as runtime:
        for _ in range(frames):
            with tp.measure() as cost:
                report = schedule.execute()
                runtime.idle(period - report.seconds)
    return report, cost.joules


def test_energy_uses_no_more_than_any_single_setting():
    schedule, platform = independent(300), tp.Platform.load(XU3)

    def joules(policy):
        return [schedule.execute(policy, platform).joules for _ in range(2)][-1]

    settings = [
        tp.Choice(device, frequency=mhz)
        for device in ("cpu:big", "cpu:little", "gpu")
        for mhz in platform.power(device).frequencies
    ]
    assert joules(tp.Energy()) <= 1.001 * min(joules(tp.Fixed(choice)) for choice in settings)


def test_a_deadline_is_met_with_less_energy_than_racing():
    tight, loose = (periods(tp.Deadline(period), 0.05) for period in (0.004, 0.05))
    assert tight[0].seconds <= 0.004 < loose[0].seconds <= 0.05
    assert loose[1] < tight[1] < periods(tp.Performance(), 0.05)[1]
    assert not tight[0].missed_deadline


def test_a_deadline_learns_that_the_board_is_slower_than_its_model():
    policy = tp.Deadline(0.006)
    report, _ = periods(policy, 0.006, tp.Platform.load(XU3, error={"time": 1.8}))
    assert report.seconds <= 0.006
    assert 1 <= policy.misses <= 3


def test_a_deadline_that_cannot_be_met_is_reported():
    policy = tp.Deadline(1e-6)
    report, _ = periods(policy, 0, frames=3)
    assert report.to_dict()["missed_deadline"]
    assert policy.misses == 3
    assert report.seconds <= 1.1 * periods(tp.Performance(), 0, frames=3)[0].seconds


def test_big_little_gives_slack_to_little_cores_and_splits_a_lone_loop():
    placement = (
        independent(2000, 200, size=2**14).execute(tp.BigLittle(), tp.Platform.load(XU3)).placement
    )
    assert placement["mix#2"] == ("cpu:little",)
    assert "cpu:big" in placement["mix"]
    big, little = independent(2000).execute(tp.BigLittle(), tp.Platform.load(XU3)).plan["mix"]
    assert (big.device, little.device) == ("cpu:big", "cpu:little")
    assert big.share > little.share


def test_list_schedulers_differ_as_their_rules_do():
    schedule = independent(900, 800, 700, 100)
    met, eft, etf = (
        schedule.execute(kind(), tp.Platform.load(XU3)) for kind in (tp.Met, tp.Eft, tp.Etf)
    )
    assert len({met.placement[name] for name in ("mix", "mix#2", "mix#3")}) == 1
    assert max(eft.seconds, etf.seconds) < met.seconds
    assert (eft.events[0].name, etf.events[0].name) == ("mix", "mix#4")


def test_ondemand_follows_the_load():
    busy, idle = (periods(tp.Ondemand(), period)[0].events[-1] for period in (0, 0.1))
    assert busy.frequency == 2000
    assert idle.frequency < 1000


def test_the_example_policy_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_policy.py"))
    output = capsys.readouterr().out
    assert output.index("gpu") < output.index("cpu:little")


def slam(*options):
    small = ["--frames", "6", "--volume-resolution", "64", "--downsample", "4", "--json"]
    return json.loads(CliRunner().invoke(app, ["slam", "--platform", XU3, *small, *options]).stdout)


def test_slam_holds_a_budget_and_a_frame_rate():
    fast, paced = slam("--budget", "1.5"), slam("--budget", "1.5", "--fps-target", "10")
    assert max(fast["peak_watts"], paced["peak_watts"]) <= 1.5
    assert fast["over_budget"] is False
    assert fast["energy_source"] == paced["energy_source"] == "simulated"
    assert paced["joules_per_frame"] == pytest.approx(paced["mean_watts"] / 10, rel=0.05)
    assert paced["fps"] == pytest.approx(10)
    assert paced["deadline_misses"] == 0
    assert paced["mean_watts"] < fast["mean_watts"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "0.1"], "lowest feasible budget"),
        (["--fps-target", "0"], "--fps-target must be above 0"),
        (["--window", "1"], "needs a --budget"),
        (["--budget", "2", "--device", "cpu"], "drop --device"),
    ],
)
def test_slam_refuses_what_it_cannot_do(options, message):
    assert message in slam(*options)["error"]


@pytest.mark.parametrize(
    "make", [tp.Energy, tp.Performance, lambda: tp.Deadline(0.004), lambda: tp.PowerBudget(2)]
)
def test_a_policy_that_is_made_anew_for_each_frame_acts_as_one_that_is_kept(make):
    def frames(policy_for_frame):
        x = np.full(2**15, 0.25, np.float32)
        schedule = tp.TaskSchedule().task(halve, x, x * 0).task(halve, x, x * 0)
        kind = type(make())
        with (
            tp.Runtime("odroid-xu3"),
            mock.patch.object(kind, "plan", autospec=True, side_effect=kind.plan) as plan,
        ):
            reports = [schedule.execute(policy_for_frame()) for _ in range(12)]
        return [report.plan for report in reports], plan.call_count

    kept = make()
    (plans, asked), (kept_plans, kept_asked) = frames(make), frames(lambda: kept)
    assert plans == kept_plans
    assert asked <= kept_asked < 12


def test_a_new_policy_with_another_aim_plans_anew():
    x = np.full(2**15, 0.25, np.float32)
    schedule = tp.TaskSchedule().task(halve, x, x * 0)
    with tp.Runtime("odroid-xu3"):
        for device in ["cpu:big", "cpu:little"] * 2:
            assert schedule.execute(tp.Fixed(device)).placement == {"halve": (device,)}
        hurried, relaxed = (schedule.execute(tp.Deadline(seconds)) for seconds in (1e-6, 1))
    assert hurried.plan != relaxed.plan


@tp.task
def halve(x, out):
    for i in tp.prange(len(x)):
        out[i] = np.sqrt(x[i]) / 2
