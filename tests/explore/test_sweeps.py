import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from experiment_support import EXAMPLES
from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.cli import app
from tornado_py.explore.experiment import Experiment

NAMES = "the names of its settings"


def test_results_have_settings_metrics_sources_versions_and_seeds(lab):
    lab.write(seeds=[3, 4], boards=["odroid-xu3", "rk3588"]).run()
    rows = lab.rows()
    assert [(row["seed"], row["given_seed"]) for row in rows] == [("3", "3")] * 2 + [("4", "4")] * 2
    assert lab.column("dice")[::2] == [np.random.RandomState(seed).random() for seed in (3, 4)]
    expected = {
        "status": "ok",
        "time_source": "simulated",
        "energy_source": "simulated",
        "version.format": "1",
        "version.tornado_py": tp.__version__,
        "version.numpy": np.__version__,
        "workload.error": "0.05",
        "error": "",
    }
    assert expected.items() <= rows[0].items()


def test_trials_with_ones_own_policy_and_board_share_no_state(lab):
    (lab.folder / "robot.yaml").write_text("version: 1\nextends: odroid-xu3\nname: robot\n")
    big = {"name": "fixed", "plan": "cpu:big"}
    lab.write(boards=["robot.yaml", "odroid-xu3"], policies=["mine.py:Forgetful", big]).run()
    assert len(lab.rows()) == 4
    assert len(set(lab.column("joules"))) == 1


def test_a_policy_that_knows_no_budget_is_held_to_it(lab):
    lab.write(
        policies=["met", "powerbudget"], budgets=[None, 1.5], parameters={"rounds": 200}
    ).run()
    assert [(row["policy"], row["budget"]) for row in lab.rows()] == [
        ("met", ""),
        ("met", "1.5"),
        ("powerbudget", "1.5"),
    ]
    free, *held = lab.column("peak_watts")
    assert free > 1.5 >= max(held)


def test_boards_vary_in_their_cores(lab):
    hardware = {"clusters.big.cores": [0, 1, 4], "gpu.count": 0}
    lab.write(hardware=hardware, parameters={"rounds": 200}).run()
    none, one, four = lab.column("seconds")
    assert none > one > four


def test_compiler_options_reach_the_tasks(lab):
    (lab.folder / "thirds.py").write_text(
        "import numpy as np, tornado_py as tp\n"
        "@tp.task\n"
        "def fill(x):\n"
        "    for i in tp.prange(len(x)):\n"
        "        x[i] = i / 3\n"
        "def run():\n"
        "    fill(x := np.zeros(2))\n"
        "    return {'third': x[1]}\n"
    )
    lab.write(workload="thirds.py:run", compiler={"precision": ["exact", "single", None]}).run()
    assert lab.column("third") == [1 / 3, pytest.approx(1 / 3, rel=1e-6), 1 / 3]
    assert lab.column("third")[1] != 1 / 3


def test_failed_trials_are_recorded_and_the_rest_go_on(lab):
    lab.write(parameters={"rounds": [-1, 5]}, policies="powerbudget", budgets=[0.01, 3])
    errors = [row["error"].partition(":")[0] for row in lab.run()["failed"]]
    assert errors == ["ValueError", "ValueError"]
    assert [row["status"] for row in lab.rows()] == ["failed", "failed", "budget_too_low", "ok"]
    assert (lab.run()["ran"], lab.run("--retry-failed")["ran"]) == (0, 3)


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("experiment.yaml", "rounds: 5", "rounds: 6", "`parameters.rounds`"),
        ("experiment.yaml", "version: 1", "version: 1\nwarmup: 1", "`warmup`"),
        ("experiment.yaml", "rounds: 5", "rounds: 5\nhardware: {gpu.count: 0}", NAMES),
        ("entry.py", "return", "return None and", "entry.py"),
        ("mine.py", "0.5", "0.25", "mine.py"),
        ("rules.py", "cpu", "gpu", "rules.py"),
        ("robot.yaml", "base.yaml", "rk3588", "robot.yaml"),
        ("base.yaml", "odroid-xu3", "rk3588", "base.yaml"),
        ("scans/first.txt", "1", "2", "the data"),
    ],
)
def test_a_changed_experiment_is_refused_and_the_old_results_stay(lab, file, old, new, named):
    (lab.folder / "scans").mkdir()
    for name, text in {
        "entry.py": "import mine\ndef run(data, rounds):\n    return mine.simple(rounds)\n",
        "rules.py": "import tornado_py as tp\ndef make():\n    return tp.Fixed('cpu')\n",
        "robot.yaml": "version: 1\nextends: base.yaml\n",
        "base.yaml": "version: 1\nextends: odroid-xu3\n",
        "scans/first.txt": "1",
    }.items():
        (lab.folder / name).write_text(text)
    own = {"workload": "entry.py:run", "policies": "rules.py:make", "boards": "robot.yaml"}
    lab.write(**own, data="scans", parameters={"rounds": 5}).run()
    before, path = lab.rows(), lab.folder / file
    original = path.read_text()
    path.write_text(original.replace(old, new))
    assert f"differs in {named}." in lab.error()
    assert lab.rows() == before
    path.write_text(original)
    assert lab.run()["ran"] == 0


def test_added_values_run_only_the_new_trials_and_are_then_held_like_the_rest(lab):
    robot = lab.folder / "robot.yaml"
    robot.write_text("version: 1\nextends: odroid-xu3\n")
    mine = {"name": "fixed", "plan": "cpu", "label": "mine"}
    lab.write(policies=mine, budgets=3).run()
    grown = {"policies": [mine, "met"], "budgets": [2, 3], "boards": ["robot.yaml", "odroid-xu3"]}
    summary, refined = lab.write(**grown).run(), lab.rows()
    assert (summary["trials"], summary["ran"]) == (8, 7)
    assert "differs in `budget`." in lab.write(**grown | {"budgets": 3}).error()
    relabelled = {"policies": [mine | {"plan": "gpu"}, "met"]}
    assert "differs in policy `mine`." in lab.write(**grown | relabelled).error()
    robot.write_text(robot.read_text() + "name: robot\n")
    assert "differs in robot.yaml." in lab.write(**grown).error()
    lab.out = lab.folder / "afresh"
    lab.run()
    assert lab.rows() == refined


def test_a_module_that_appears_beside_the_workload_is_a_change(lab):
    (lab.folder / "entry.py").write_text(
        "import mine\ndef run(late=0):\n    if late:\n        import tuning\n    mine.simple()\n"
    )
    lab.write(workload="entry.py:run").run()
    (lab.folder / "tuning.py").write_text("")
    assert "differs in the modules." in lab.error()


def test_files_of_other_origin_are_not_overwritten(lab):
    lab.out.mkdir()
    (lab.out / "results.csv").write_text("precious")
    assert "would be overwritten" in lab.write().error()
    assert "would change the data" in lab.write(workload="slam", data=".").error()
    assert (lab.out / "results.csv").read_text() == "precious"


def test_a_file_that_is_edited_during_the_run_stops_it(lab):
    (lab.folder / "restless.py").write_text(
        "import mine\ndef run():\n    mine.simple()\n"
        "    with open(__file__, 'a') as file:\n        file.write('#')\n"
    )
    assert "have changed" in lab.write(workload="restless.py:run").error()


def test_other_goals_judge_the_same_trials_again(lab):
    settings = {"parameters": {"rounds": [5, 50]}}
    assert lab.write(**settings).run()["chosen"]["trial"] == 0
    summary = lab.write(**settings, constraints={"workload.error": {"max": 0.1}}).run()
    assert (summary["ran"], summary["chosen"]["trial"]) == (0, 1)
    assert lab.run("--choose", 0)["chosen"]["trial"] == 0
    assert "no successful trial 7" in lab.error("--choose", 7)
    assert "no trial gave it" in lab.write(**settings, objectives={"speed": "max"}).error()


def test_the_lowest_budget_that_holds_a_frame_rate_is_chosen_and_shown(lab):
    budgets = [3, 1.5, 1, *(n / 100 for n in range(1, 7))]
    settings = {"parameters": {"rounds": 200}, "policies": "powerbudget", "budgets": budgets}
    assert lab.write(**settings, objectives={"budget": "min"}).run()["chosen"]["budget"] == 1
    floor = {"fps": {"min": float(lab.rows()[1]["fps"])}}
    lab.write(**settings, objectives={"budget": "min"}, constraints=floor)
    text = CliRunner().invoke(app, lab.words()[:-1]).stdout
    assert "Chosen    trial 1: board odroid-xu3, policy powerbudget, budget 1.5\n" in text
    assert "0 failed, 6 with too low a budget" in text and "and 1 more" in text
    assert "0 failed and 6 had too low" in (lab.out / "report.html").read_text(encoding="utf-8")
    lab.write(**settings, objectives={"fps": "max"}, constraints={"budget": {"max": 2}})
    assert lab.run()["chosen"]["budget"] == 1.5


def test_a_mistyped_metric_stops_at_the_first_successful_trial_and_keeps_it(lab):
    settings = {"parameters": {"rounds": [-1, 5, 6, 7]}}
    for _ in range(2):
        assert "`fsp`" in lab.write(**settings, constraints={"fsp": {"min": 30}}).error()
    assert lab.write(**settings, constraints={"fps": {"min": 30}}).run()["ran"] == 2


def test_another_format_or_a_damaged_store_is_refused(lab):
    lab.write().run()
    with closing(sqlite3.connect(lab.out / "trials.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "format version 2" in lab.error()
    (lab.out / "trials.sqlite").write_text("something else entirely")
    assert "not a database" in lab.error()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"version": 2}, "`version`: should be 1"),
        ({"budget": 3}, "there is no key `budget`"),
        ({"budgets": [1, "lots"]}, "`budgets.1`: should be a valid number"),
        ({"objectives": {"board": "min"}}, "nor a setting with numbers"),
        ({"objectives": {"budget": "min"}}, "nor a setting with numbers"),
        ({"budgets": [2, 2]}, "listed twice"),
        ({"budgets": []}, "at least 1 item"),
        ({"boards": "pi"}, "there is no board `pi`"),
        ({"policies": "fastest"}, "there is no policy `fastest`"),
        ({"policies": "dvfs"}, "it needs `budgets`"),
        ({"policies": "deadline"}, "'seconds'"),
        ({"policies": "mine.py:floats"}, "not a tp.Policy"),
        ({"workload": "mine.py:absent"}, "no function or class `absent`"),
        ({"workload": "absent.py:run"}, "absent.py"),
        ({"workload": "mine.py:oddly_named"}, "missing a required argument: 'name'"),
        ({"parameters": {"round": 3}}, "there is no parameter `round`"),
        ({"workload": "slam", "parameters": {"icp_iterations": [4, 3]}}, "[[1, 2]]"),
        ({"workload": "slam", "data": "nowhere"}, "does not exist"),
        ({"hardware": {"clusters.big.core": 2}}, "`clusters.big`: there is no key `core`"),
        ({"hardware": {"gpu.count": 1}, "boards": "host"}, "`host` is real"),
        ({"exclude": [{"board": "rk3588"}]}, "`board` is never 'rk3588'"),
        ({"arrivals": {"period": 1, "rate": 1}}, "give one of"),
        ({"mix": {"a": {}}}, "`mix.a` needs a `workload`"),
        ({"seeds": list(range(400)), "budgets": list(range(1, 401))}, "160,000 points"),
    ],
)
def test_a_bad_experiment_names_its_cause_before_anything_runs(lab, settings, cause):
    assert cause in lab.write(**settings).error()
    assert not lab.out.exists()


def test_repeated_keys_and_endless_aliases_are_refused(lab):
    text = lab.write().file.read_text()
    lab.file.write_text(text + "boards: rk3588\n")
    assert "repeats `boards`" in lab.error()
    levels = "".join(f", &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(20))
    lab.file.write_text(text + f"parameters: {{rounds: [[&a0 [1]{levels}]]}}\n")
    assert "over 10,000 items" in lab.error()


def test_a_number_with_an_exponent_is_a_number(lab):
    lab.file.write_text(lab.write().file.read_text() + "parameters: {rounds: [1e-4, 2E3]}\n")
    assert Experiment(lab.file).axes["parameters.rounds"] == [0.0001, 2000]


def test_a_missing_package_names_the_install_command(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "tornado_py.explore.campaign")
    error = lab.write().error()
    assert all(part in error for part in ("`optuna`", '".[explore]"', ".whl[explore]", "git+"))


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.name)
def test_the_examples_are_valid(file):
    assert Experiment(file).size > 1


def test_the_planner_is_a_workload(lab):
    (lab.folder / "yard.map").write_text("type octile\nheight 2\nwidth 3\nmap\n.@.\n...\n")
    lab.write(workload="plan", parameters={"frames": 2, "obstacles": 0})
    chosen = lab.run("--data", lab.folder / "yard.map")["chosen"]
    assert (chosen["frames"], chosen["mean_cost"]) == (2, pytest.approx((3 + 1 + 2 + 1 + 0) / 5))


def test_the_corner_example_runs_on_the_gpu_and_the_fpga(lab):
    lab.file.write_text(
        (EXAMPLES / "gpu_against_fpga.yaml")
        .read_text()
        .replace(", harris]", "]")
        .replace("frames: 24", "frames: 3")
    )
    lab.run()
    assert [(row["board"], row["policy"], row["frames"]) for row in lab.rows()] == [
        ("jetson-orin", "GPU", "1"),
        ("vck190", "FPGA", "1"),
    ]
    assert max(lab.column("seconds")) < 1e-3  # loading the FPGA, which takes 7 ms, is warm-up
