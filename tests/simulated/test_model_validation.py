import json
from pathlib import Path
from statistics import fmean

import pytest
import validate_models
from typer.testing import CliRunner

from tornado_py.cli import app

POWER = Path(__file__).parents[3] / "shared" / "data" / "power"


@pytest.mark.parametrize("name", validate_models.TABLES)
def test_fits_predict_the_frequencies_they_did_not_see(name):
    if not (POWER / name).exists():
        pytest.skip("the measurements are not here")
    errors = validate_models.held_out_errors(POWER / name)
    assert errors and all(fmean(values) < 0.10 for values in errors.values())


def test_fast_corners_take_about_the_published_time():
    published = validate_models.PUBLISHED_FAST_SECONDS
    assert validate_models.fast_seconds() == pytest.approx(published, rel=0.25)


def test_slam_gives_energy_and_the_same_trajectory_on_every_kind_of_board():
    def slam(*more):
        options = ["--frames", "4", "--volume-resolution", "128", "--json", *more]
        result = CliRunner().invoke(app, ["slam", *options])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    host = slam("--device", "cpu")
    assert host["time_source"] == "measured" and host["energy_source"] != "simulated"
    for board in ("odroid-xu3", "omap4", "vck190"):
        run = slam("--platform", board)
        assert run["time_source"] == run["energy_source"] == "simulated"
        assert run["ate_rmse_m"] == pytest.approx(host["ate_rmse_m"], abs=1e-5)
        assert run["joules_per_frame"] * run["fps"] == pytest.approx(run["mean_watts"])
        assert run["mean_watts"] < run["peak_watts"]
