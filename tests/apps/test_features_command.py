"""`tornado-py features`, and the folders that it reads."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

from tornado_py.apps.features import Tracker, open_images
from tornado_py.cli import app

SENSOR = """T_BS:
  data: [0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
resolution: [160, 120]
camera_model: pinhole
intrinsics: [100, 100, 80, 60] #fu, fv, cu, cv
distortion_model: radial-tangential
distortion_coefficients: [0, 0, 0, 1e-09]
"""
EPOCH = 1403638544227829504


def run(*arguments):
    result = CliRunner().invoke(
        app, ["features", *map(str, arguments), "--json"], catch_exceptions=False
    )
    summary = json.loads(result.stdout)
    assert result.exit_code == ("error" in summary)
    return summary


@pytest.fixture
def frames():
    """A wall that passes by at 2 pixels a frame."""
    wall = gaussian_filter(np.random.default_rng(0).normal(128, 250, (120, 170)), 2)
    return [wall[:, 2 * n : 2 * n + 160].clip(0, 255).astype(np.uint8) for n in range(3)]


@pytest.fixture
def flight(tmp_path, frames):
    """The frames as a EuRoC folder. The camera's x axis is the body's y axis."""
    camera, truth = (
        tmp_path / "my flight/mav0" / n for n in ("cam0", "state_groundtruth_estimate0")
    )
    (camera / "data").mkdir(parents=True)
    truth.mkdir()
    times = [EPOCH + n * 50_000_000 for n in range(3)]
    for time, frame in zip(times, frames, strict=True):
        Image.fromarray(frame).save(camera / "data" / f"{time}.png")
    rows = [f"{time},{time}.png\n" for time in times]
    (camera / "data.csv").write_text("#timestamp [ns],filename\n" + "".join(rows))
    (camera / "sensor.yaml").write_text(SENSOR)
    rows = [f"{EPOCH + n * 40_000_000 - 7},0,{n / 10},0,1,0,0,0\n" for n in range(5)]
    (truth / "data.csv").write_text("".join(rows))
    return camera.parents[1]


def test_features_keep_their_ids(frames):
    tracker = Tracker("harris")
    first, second = tracker.process(frames[0]), tracker.process(frames[1])
    tracked = len(second.previous)
    assert tracked > 10 and len(set(second.ids)) == len(second.ids)
    assert np.array_equal(second.previous, first.points[second.ids[:tracked]])
    assert np.median(second.points[:tracked] - second.previous, 0) == pytest.approx(
        (-2, 0), abs=0.01
    )


def test_blank_and_tiny_frames_have_no_features(on_device):
    for shape in ((40, 50), (1, 1)):
        tracker = Tracker()
        assert [len(tracker.process(np.zeros(shape, np.uint8)).points) for _ in "12"] == [0, 0]


def test_reports_costs_and_errors_and_draws(flight, tmp_path, device):
    summary = run(flight, "--device", device, "--out", tmp_path / "tracks")
    assert summary["epipolar_median_px"] < 0.05 and summary["epipolar_matches"] > 20
    assert set(summary["stages"]) == {"undistort", "pyramid", "track", "detect", "select"}
    assert summary["time_source"] == "measured" and len(summary["per_frame"]) == 3
    pictures = sorted((tmp_path / "tracks").iterdir())
    assert len(pictures) == 3 and np.ptp(np.array(Image.open(pictures[2])), axis=2).max() > 100


def test_the_cost_of_a_frame_leaves_out_compiling(flight):
    start = "from tornado_py.cli import app; app()"  # in a process that has compiled nothing
    command = [sys.executable, "-c", start, "features", flight, "--device", "cpu", "--json"]
    summary = json.loads(subprocess.check_output(command, timeout=200))
    frames = summary["per_frame"]
    assert [frame["includes_compiling"] for frame in frames] == [True, True, False]
    assert (summary["seconds"], summary["includes_compiling"]) == (frames[2]["seconds"], False)
    assert summary["stages"]["track"] == frames[2]["stages"]["track"]


def test_finding_no_features_suggests_the_other_detector(tmp_path):
    Image.new("L", (50, 40)).save(tmp_path / "blank.png")
    text = CliRunner().invoke(app, ["features", str(tmp_path), "--device", "cpu"]).stdout
    assert "no features at all; try --detector harris" in text


def test_a_board_gives_simulated_costs(flight):
    summary = run(flight, "--platform", "odroid-xu3", "--device", "gpu")
    assert summary["time_source"] == summary["energy_source"] == "simulated"
    assert summary["epipolar_median_px"] < 0.05
    assert all(cost["joules"] > 0 for cost in summary["stages"].values())


@pytest.mark.parametrize("detector", ["fast", "harris"])
def test_real_tracks_lie_on_their_epipolar_lines(real_data, detector):
    summary = run(real_data / "euroc_mh05", "--detector", detector, "--device", "cpu")
    assert summary["epipolar_median_px"] < 0.5 and summary["epipolar_matches"] > 23 * 100


def test_text_files_may_be_saved_on_windows(flight):
    clean = open_images(flight)
    (flight / "mav0/cam0/sensor.yaml").write_text("%YAML:1.0\n" + SENSOR)
    for path in [*flight.rglob("*.csv"), *flight.rglob("*.yaml")]:
        text = path.read_text().replace("\n", "\r\n\r\n# a note\r\n")
        path.write_bytes(text.encode("utf-8-sig"))
    saved = open_images(flight)
    assert (saved.paths, saved.camera) == (clean.paths, clean.camera)
    assert np.array_equal(saved.poses, clean.poses)


def test_plain_folders_take_colour_16_bits_and_unpadded_numbers(tmp_path, frames):
    Image.fromarray(frames[0]).convert("RGB").save(tmp_path / "shot 9.png")
    Image.fromarray(frames[1] * np.uint16(257)).save(tmp_path / "shot 10.PNG")
    Image.fromarray(frames[2]).save(tmp_path / "shot 100.pgm")
    (tmp_path / "._shot 9.png").write_text("left by macOS")
    assert np.array_equal(list(open_images(tmp_path).images()), frames)
    assert run(tmp_path)["epipolar_median_px"] is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (f"cam0/data/{EPOCH}.png", "no image", "is damaged"),
        ("cam0/data.csv", "1.40364E+18,a.png", "line 1: expected"),
        ("cam0/data.csv", "5,#N/A", "line 1: expected"),
        ("cam0/data.csv", "5,a.png", "a.png is missing"),
        ("cam0/sensor.yaml", SENSOR.replace("radial-tangential", "fisheye"), "distortion_model"),
        ("cam0/sensor.yaml", SENSOR.replace("160", "320"), "the calibration is 320x120"),
        ("state_groundtruth_estimate0/data.csv", "5,0,0,x,1,0,0,0", "line 1"),
    ],
)
def test_bad_files_are_named(flight, name, text, message):
    (flight / "mav0" / name).write_text(text)
    assert message in run(flight)["error"]
