import inspect
import json
from dataclasses import asdict

import numpy as np
import pytest
from evo.tools.file_interface import read_tum_trajectory_file
from PIL import Image
from typer.testing import CliRunner

from tornado_py.apps.kfusion import Config
from tornado_py.cli import app
from tornado_py.cli.slam import slam

INTRINSICS = ("--intrinsics", "130,130,79.5,59.5")


def run(*arguments):
    words = ["slam", "--volume-resolution", "128", *map(str, arguments)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def blank(path):
    Image.new("I;16", (160, 120)).save(path)


def test_every_setting_is_an_option_with_the_same_default():
    options = inspect.signature(slam).parameters
    settings = asdict(Config())
    settings["icp_iterations"] = ",".join(map(str, settings["icp_iterations"]))
    assert {name: options[name].default for name in settings} == settings


def test_the_built_in_room_reports_one_json_object(device):
    result = run("--frames", 5, "--device", device, "--json")
    summary = json.loads(result.stdout)
    assert result.exit_code == 0
    assert (summary["frames"], summary["tracked"], summary["error"]) == (5, 5, None)
    assert summary["ate_rmse_m"] < 0.005
    assert sum(summary["stage_seconds"].values()) <= 5 / summary["fps"] < summary["wall_seconds"]


def test_a_folder_gives_a_report_and_files(room_folder, tmp_path):
    out = tmp_path / "new" / "out"
    result = run(room_folder, *INTRINSICS, "--out", out, "--trajectory", out / "poses.txt")
    assert result.exit_code == 0
    assert "6 of 6 frames" in result.stdout
    assert "fps (measured" in result.stdout
    truth = read_tum_trajectory_file(room_folder / "groundtruth.txt")
    poses = read_tum_trajectory_file(out / "poses.txt")
    np.testing.assert_allclose(poses.poses_se3, truth.poses_se3, atol=0.01)
    for name in ("reconstruction.png", "trajectory.png"):
        with Image.open(out / name) as picture:
            assert np.array(picture).std() > 10
    header, _, body = (out / "cloud.ply").read_bytes().partition(b"end_header\n")
    points = np.frombuffer(body, "<f4").reshape(-1, 3)
    assert f"element vertex {len(points)}\n".encode() in header
    assert np.median(points[points[:, 2] > 2.9, 2]) == pytest.approx(3, abs=0.005)  # the far wall


def test_without_ground_truth_there_is_no_ate(room_folder, tmp_path):
    (room_folder / "groundtruth.txt").unlink()
    result = run(room_folder, *INTRINSICS, "--frames", 1, "--out", tmp_path, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["ate_rmse_m"] is None


def test_a_damaged_frame_stops_the_run_and_keeps_the_poses(room_folder, tmp_path):
    (room_folder / "depth/4.png").write_bytes(b"not a picture")
    result = run(room_folder, *INTRINSICS, "--trajectory", tmp_path / "poses.txt", "--json")
    assert result.exit_code == 1
    assert "4.png is damaged" in result.stderr
    assert json.loads(result.stdout)["tracked"] == 4
    assert read_tum_trajectory_file(tmp_path / "poses.txt").num_poses == 4


@pytest.mark.parametrize(("frame", "exit_code"), [(2, 0), (5, 1)])
def test_lost_tracking_is_named_and_fails_unless_regained(room_folder, tmp_path, frame, exit_code):
    blank(room_folder / f"depth/{frame}.png")
    result = run(room_folder, *INTRINSICS, "--trajectory", tmp_path / "poses.txt", "--json")
    assert result.exit_code == exit_code
    assert f"tracking lost at frame {room_folder / 'depth' / f'{frame}.png'}" in result.stderr
    assert [gap["frames"] for gap in json.loads(result.stdout)["lost"]] == [1]
    assert read_tum_trajectory_file(tmp_path / "poses.txt").num_poses == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my scan"], "--intrinsics"),
        (["nowhere"], "nowhere is not a folder"),
        (["."], "no depth.txt"),
        (["--intrinsics", "1,2,3"], "four finite numbers"),
        (["--intrinsics", "1;2;3;4"], "separated by commas"),
        (["--mu", "0"], "mu must be"),
        (["--device", "abacus"], "abacus"),
        (["--trajectory", "my scan"], "cannot write my scan"),
    ],
)
def test_a_mistake_gets_one_plain_message(room_folder, monkeypatch, arguments, message):
    monkeypatch.chdir(room_folder.parent)
    result = run(*arguments, "--json")
    assert result.exit_code == 1
    assert message in json.loads(result.stdout)["error"]
    assert message in result.stderr.splitlines()[-1]
