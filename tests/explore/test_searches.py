import json

import moocore
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.apps.features.scene import FlatScene
from tornado_py.cli import app
from tornado_py.explore import ExperimentError, load_configuration
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.gaussian import Features, Process
from tornado_py.explore.results import Result
from tornado_py.explore.schema import Search
from tornado_py.explore.search import search

SPACE = {
    "parameters": {"rounds": [-1, 5, 20, 80]},
    "compiler": {"boundscheck": [True, False]},
    "hardware": {"clusters.big.cores": [1, 2, 4], "gpu.count": [0, 1]},
    "policies": ["powerbudget", "mine.py:Forgetful"],
    "budgets": [None, 1, 3],
    "objectives": {"fps": "max", "joules_per_frame": "min", "workload.error": "min"},
    "constraints": {"peak_watts": {"max": 3}, "workload.error": {"max": 0.1}},
}


def command(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"]).stdout)


def test_a_search_keeps_its_constraints_resumes_and_saves_a_point_that_loads(lab):
    import sample_workloads

    lab.write(**SPACE, search={"evaluations": 12, "baseline": {}}).run(command="explore")
    first = lab.rows()
    summary = lab.write(**SPACE, search={"evaluations": 16, "baseline": {}}).run(command="explore")
    assert (summary["trials"], summary["ran"]) == (17, 4)
    assert [row["joules"] for row in lab.rows()[:13]] == [row["joules"] for row in first]
    assert (summary["baseline"]["policy"], summary["baseline"]["workload.error"]) == (
        "performance",
        0.05,
    )
    for row in summary["front"]:
        assert row["peak_watts"] <= 3 and row["parameters.rounds"] in (20, 80, None)
    feasible = [float(row["fps"]) for row in lab.rows() if row["feasible"] == "True"]
    assert summary["chosen"]["fps"] == max(feasible)

    saved = load_configuration(lab.out / "configuration.yaml")
    with saved.applied(), tp.measure() as cost:
        sample_workloads.simple(**saved.parameters)
    assert cost.joules == pytest.approx(summary["chosen"]["joules"])


def test_the_default_sampler_beats_random_search_on_a_known_function(lab):
    (lab.folder / "any.py").write_text("def run(**anything): ...")
    axes = {name: list(range(8)) for name in "abcde"}
    objectives = {"first": "min", "second": "min"}
    experiment = Experiment(
        lab.write(workload="any.py:run", parameters=axes, objectives=objectives).file
    )

    def evaluate(point):
        trade, *waste = (point[f"parameters.{name}"] for name in axes)
        factor = 1 + sum(abs(value - 5) for value in waste)
        metrics = {"first": (1 + trade) * factor, "second": (8 - trade) * factor}
        return Result(point=point, method="", metrics=metrics)

    def volume(sampler):
        settings = Search(evaluations=32, sampler=sampler)
        results = search(experiment, settings, lambda points: list(map(evaluate, points)))
        assert len({repr(result.point) for result in results}) == 32
        return moocore.hypervolume(np.log([list(r.metrics.values()) for r in results]), [5, 5])

    assert volume("gp") > volume("random")
    assert volume("tpe") > 0


def test_a_process_finds_the_axes_that_matter_and_knows_its_doubt():
    rows = np.random.default_rng(0).integers(6, size=(230, 8))
    values = rows[:, 0] + 3.0 * (rows[:, 1] == 2)
    process = Process(Features([6] * 8, [True, False] * 4), rows[:30], values[:30])
    mean, doubt = process.predict(rows[30:])
    errors = abs(mean - values[30:])
    assert errors.mean() < 0.1 * values.std()
    assert (errors < 3 * doubt).mean() > 0.95 and doubt.mean() < 0.3 * values.std()


def searched(lab, measure, evaluations, **settings):
    (lab.folder / "any.py").write_text("def run(**anything): ...")
    axes = {name: list(range(8)) for name in "abcd"}
    goals = {"objectives": {"cost": "min"}, "constraints": {"load": {"max": 0}}}
    experiment = Experiment(lab.write(workload="any.py:run", parameters=axes, **goals).file)

    def evaluate(point):
        metrics = measure(*(point[f"parameters.{name}"] for name in axes))
        return Result(point=point, method="", metrics=metrics)

    how = Search(evaluations=evaluations, **settings)
    return search(experiment, how, lambda points: list(map(evaluate, points)))


@pytest.mark.parametrize("seed", range(3))
def test_a_search_finds_an_optimum_beside_failures_and_wild_figures(lab, seed):
    def measure(a, b, c, d):
        if d == 7:
            return {}
        return {"cost": 1e30 if a < 2 else 2.0 ** (a + b - c), "load": 1.5 - a}

    results = searched(lab, measure, 32, seed=seed)
    assert min(result.metrics.get("cost", np.inf) for result in results) == 2.0 ** (2 + 0 - 7)


@pytest.mark.parametrize("load", [-1, 0, 1, None])
def test_a_search_goes_on_when_all_trials_are_alike(lab, load):
    results = searched(lab, lambda *_: {"cost": 0, "load": load}, 16)
    assert len({repr(result.point) for result in results}) == 16
    for name in "abcd":  # the first trials cover every axis
        assert {result.point[f"parameters.{name}"] for result in results[:8]} == set(range(8))


def test_slam_loads_the_chosen_point_and_typed_options_win(lab):
    parameters = {"frames": 4, "volume_resolution": 64, "icp_iterations": [[3, 2]]}
    lab.write(workload="slam", parameters=parameters, policies="dvfs", budgets=1)
    chosen = lab.run(command="explore")["chosen"]
    saved = lab.out / "configuration.yaml"
    summary = command("slam", "--frames", 4, "--config", saved)
    assert (summary["platform"], summary["over_budget"]) == ("odroid-xu3", False)
    assert summary["peak_watts"] <= 1
    assert summary["ate_rmse_m"] == pytest.approx(chosen["ate_m"], rel=0.01)
    assert "mu must be" in command("slam", "--config", saved, "--volume-resolution", 16)["error"]
    assert "is for `slam`" in command("features", lab.folder, "--config", saved)["error"]


def test_features_loads_the_chosen_point(lab):
    lab.write(workload="features", parameters={"frames": 2, "cell": 96}, boards="rk3588")
    chosen = lab.run()["chosen"]
    assert chosen["epipolar_px"] < 0.1
    for n, image in enumerate(FlatScene(2).images()):
        Image.fromarray(image).save(lab.folder / f"{n}.png")
    summary = command("features", lab.folder, "--config", lab.out / "configuration.yaml")
    assert summary["platform"] == "rk3588"
    assert summary["per_frame"][1]["tracked"] == chosen["tracked_features"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 2\nworkload: slam", "`version`: should be 1"),
        ("version: 1\nworkload: slam\nparameters: {muu: 1}", "`muu`: there is no such key"),
        ("version: 1\nworkload: slam\nparameters: {mu: wide}", "`mu`: should be a valid number"),
        ("- 1", "should be a mapping"),
    ],
)
def test_a_bad_configuration_names_its_cause(tmp_path, text, cause):
    (tmp_path / "saved.yaml").write_text(text)
    with pytest.raises(ExperimentError, match=cause):
        load_configuration(tmp_path / "saved.yaml")
