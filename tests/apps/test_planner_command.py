"""`tornado-py plan`, and the maps that it reads."""

import json
import math

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from tornado_py.apps.planner import read_map
from tornado_py.cli import app

MAP = "type octile\nheight 3\nwidth 5\nmap\n.@.T.\n.@.O.\n...@.\n"
YAML = """image: my floor.{}
resolution: 0.1
origin: [-1.0, 2.0, {}]
negate: {}
occupied_thresh: 0.65
free_thresh: 0.196
"""
FLOOR = np.array([[254, 254, 254], [254, 205, 254], [254, 0, 254]], np.uint8)  # 205 is unknown


def run(path, start, goal, *options):
    arguments = [path, "--start", start, "--goal", goal, "--json", *options]
    result = CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False)
    summary = json.loads(result.stdout)
    assert result.exit_code == ("error" in summary)
    return summary


@pytest.fixture
def rooms(tmp_path):
    (path := tmp_path / "two rooms.map").write_text(MAP)
    return path


def test_plans_in_cells_and_draws(rooms, tmp_path, device):
    summary = run(rooms, "0,0", "2,0", "--device", device, "--out", tmp_path / "path.png")
    assert summary["length"] == 6
    assert summary["path"] == [[0, 0], [0, 1], [0, 2], [1, 2], [2, 2], [2, 1], [2, 0]]
    assert Image.open(tmp_path / "path.png").getpixel((500, 100)) == (255, 0, 0)


def test_headings_limit_and_charge_turns(rooms):
    assert "turn limit" in run(rooms, "0,0", "2,0", "--headings")["error"]
    summary = run(rooms, "0,0", "2,0", "--headings", "--max-turn", 90, "--turn-cost", 1)
    assert (summary["length"], summary["cost"]) == (6, 10)


def test_a_board_gives_simulated_costs(rooms):
    summary = run(rooms, "0,0", "2,0", "--platform", "odroid-xu3", "--device", "gpu")
    assert summary["length"] == 6 and summary["joules"] > 0
    assert summary["time_source"] == summary["energy_source"] == "simulated"


@pytest.mark.parametrize(
    ("suffix", "mode", "negate"), [("pgm", "L", 0), ("png", "RGB", 0), ("png", "LA", 1)]
)
def test_ros_maps_are_in_metres_with_y_up(tmp_path, suffix, mode, negate):
    image = Image.fromarray(255 - FLOOR if negate else FLOOR)
    image.convert(mode).save(tmp_path / f"my floor.{suffix}")
    text = "# saved on Windows\r\n" + YAML.format(suffix, 0, negate).replace("\n", "\r\n")
    (tmp_path / "floor.yaml").write_bytes(text.encode("utf-8-sig"))
    summary = run(tmp_path / "floor.yaml", "-0.99,2.01", "-0.8,2.0")
    assert summary["length"] == pytest.approx(0.6)
    np.testing.assert_allclose(summary["path"][::3], [(-0.95, 2.05), (-0.85, 2.25), (-0.75, 2.05)])


def test_a_ros_origin_may_be_rotated(tmp_path):
    Image.fromarray(FLOOR).save(tmp_path / "my floor.pgm")
    (tmp_path / "floor.yaml").write_text(YAML.format("pgm", math.pi / 2, 0))
    path = run(tmp_path / "floor.yaml", "-1.05,2.05", "-1.05,2.25")["path"]
    np.testing.assert_allclose(path[3], (-1.25, 2.15))


def test_a_map_may_be_saved_on_windows(rooms):
    clean = read_map(rooms).blocked
    rooms.write_bytes(("# rooms\n" + MAP).replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    assert np.array_equal(read_map(rooms).blocked, clean)


@pytest.mark.parametrize(
    ("text", "start", "message"),
    [
        (MAP, "4,0", "the goal is unreachable"),
        (MAP, "1,0", "the start is inside a wall"),
        (MAP, "-1,0", "the start is outside the map"),
        (MAP, "1;0", "--start takes two numbers"),
        (MAP[:-6], "0,0", "has 2 rows, but its height is 3"),
        (MAP.replace("O.", "O"), "0,0", "line 6: the row has 4 cells"),
        (MAP.replace("O", "?"), "0,0", "'?' is no terrain"),
        (MAP.replace("3", "99999999"), "0,0", "the limit is"),
        ("version 1", "0,0", "expected a MovingAI header"),
    ],
)
def test_failures_are_said_in_words(rooms, text, start, message):
    rooms.write_text(text)
    assert message in run(rooms, start, "2,0")["error"]
