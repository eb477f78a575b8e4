import json
import time
from contextlib import contextmanager

import pytest
from pytest import approx
from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.cli import app

POINTS = {400: 0.8, 800: 0.9, 1200: 1.0, 1600: 1.2}


def table():
    """A cluster that idles at 0.1 W, with coefficients of 150 and 400."""
    rows = ["cluster,cores,frequency,voltage,power"]
    for mhz, volts in POINTS.items():
        for cores in (1, 2, 4):
            watts = 0.1 + (150 + 400 * cores) * volts**2 * mhz * 1e-6
            rows.append(f"big,{cores},{mhz},{volts},{watts:.5f}")
    return "\n".join(rows)


def calibrate(folder, text, *options):
    (folder / "power.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    arguments = [str(folder / "power.csv"), "--out", str(folder / "mine.yaml"), "--json"]
    return json.loads(CliRunner().invoke(app, ["calibrate", *arguments, *options]).stdout)


@pytest.mark.parametrize(
    "text",
    [table(), "\ufeff\r\n" + table().replace(",", " ; ").replace("\n", "\r\n") + "\r\n;;;;\r\n"],
    ids=["plain", "spreadsheet"],
)
def test_a_table_gives_back_the_cluster_that_made_it(tmp_path, text):
    assert calibrate(tmp_path, text)["fit_errors"]["big"]["power"] < 0.001
    (domain,) = tp.Platform.load(tmp_path / "mine.yaml").power("cpu").domains
    assert (domain.idle_watts, domain.shared, domain.per_core) == approx((0.1, 150, 400), rel=0.02)
    assert (domain.cores, dict(domain.points)) == (4, POINTS)


def test_a_base_supplies_the_rest_and_columns_can_be_renamed(tmp_path):
    text = table().replace("frequency", "Clock").replace("00,", "00000,")
    calibrate(tmp_path, text, "--base", "rk3588", "--column", "frequency=clock:kHz")
    mine, base = tp.Platform.load(tmp_path / "mine.yaml"), tp.Platform.load("rk3588")
    assert mine.power("cpu:big").frequencies == tuple(POINTS)
    assert mine.power("gpu") == base.power("gpu")
    assert "exists" in calibrate(tmp_path, table())["error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table().replace("power", "watts"), "no column `power`"),
        (table().replace(",400,", ",400000,"), "line 2: `frequency`: should be in MHz"),
        (table() + "\nbig,1,400,0.8,n/a", "line 14: `power`: should be a valid number"),
        (table() + "\nbig,1,400,0,8,1", "line 14 has 6 cells, not 5"),
        (table().encode("utf-16"), "not UTF-8"),
        ("frequency,power\n", "no rows"),
        ("", "first line should name the columns"),
    ],
    ids=range(7),
)
def test_a_bad_table_is_named_with_its_cause(tmp_path, text, message):
    error = calibrate(tmp_path, text)["error"]
    assert "power.csv" in error and message in error


def test_this_machine_becomes_a_board(tmp_path):
    out = tmp_path / "here.yaml"
    result = CliRunner().invoke(app, ["calibrate", "--out", str(out), "--seconds", "0.01"])
    assert result.exit_code == 0, result.output
    assert "# Speeds are measured" in out.read_text()
    assert tp.Platform.load(out).info("cpu").cores == tp.Platform.detect().info("cpu").cores


def test_a_stall_longer_than_the_measurement_does_no_harm(tmp_path, monkeypatch):
    @contextmanager
    def slow_to_start():
        time.sleep(0.02)
        with tp.measure() as measurement:
            yield measurement

    monkeypatch.setattr("tornado_py.calibration.machine.measure", slow_to_start)
    test_this_machine_becomes_a_board(tmp_path)
