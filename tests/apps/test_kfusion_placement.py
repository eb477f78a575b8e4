import json
import random

import pytest
from test_kfusion import CAMERA, SHAPE, SMALL
from test_slam_command import INTRINSICS, run

import tornado_py as tp
from tornado_py.apps.kfusion.run import SequenceRun
from tornado_py.apps.rgbd import compare, synthetic_room


class Redrawn(tp.Policy):
    def __init__(self, devices):
        self.devices, self.rng, self.seen = devices, random.Random(1), set()

    def plan(self, graph, platform, costs, state):
        return {node.name: self.rng.choice(self.devices) for node in graph.nodes}

    def observe(self, report):
        self.seen |= {(name.partition("#")[0], d) for name, (d,) in report.placement.items()}


def test_tracking_is_as_accurate_with_devices_redrawn_each_frame(offloaded):
    room = synthetic_room(12, CAMERA, SHAPE)

    def ate(policy):
        with tp.Runtime(policy=policy):
            tracking = SequenceRun(room, SMALL)
            assert all(result.tracked for result in tracking.steps())
        return compare(tracking.trajectory, room.ground_truth).ate_rmse

    policy = Redrawn(["cpu", offloaded])
    assert ate(policy) == pytest.approx(ate(tp.Fixed("cpu")), abs=1e-4)
    assert len(policy.seen) == 2 * len({name for name, _ in policy.seen})


@pytest.mark.parametrize("policy", ["latency", "plan.yaml"])
def test_the_command_takes_a_policy_and_writes_a_trace(room_folder, monkeypatch, policy):
    monkeypatch.chdir(room_folder)
    (room_folder / "plan.yaml").write_text("schedules: {process: {device: cpu}}")
    result = run(".", *INTRINSICS, "--policy", policy, "--trace", "t.json", "--out", ".", "--json")
    assert json.loads(result.stdout)["error"] is None
    events = json.loads((room_folder / "t.json").read_text())["traceEvents"]
    assert sum(event["name"] == "bilateral_filter" for event in events) >= 6


def test_a_mistyped_policy_gets_the_valid_ones():
    assert "Choose from: performance, latency" in run("--policy", "fast").stderr
