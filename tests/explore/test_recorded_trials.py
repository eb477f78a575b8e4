"""A replayed trial gives what computing it on the board would."""

import pytest
import sample_workloads

import tornado_py as tp
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.measuring import measure
from tornado_py.explore.recorder import record

FIGURES = ("seconds", "joules", "peak_watts")
pytestmark = pytest.mark.filterwarnings("ignore::tornado_py.TornadoWarning")


def replayed_and_computed(lab, **settings):
    experiment = Experiment(lab.write(**settings).file)
    trials = list(map(experiment.trial, experiment.grid()))
    recording = record(trials[0].applications[0].workload)
    return [(measure(t, [recording])["metrics"], measure(t, [None])["metrics"]) for t in trials]


@pytest.mark.parametrize(
    ("board", "budget", "policy", "make"),
    [
        ("odroid-xu3", None, "performance", tp.Performance),
        ("odroid-xu3", 2.5, "powerbudget", lambda: tp.PowerBudget(2.5)),
        ("rk3588", 4, "dvfs", lambda: tp.Dvfs(4)),
        ("zcu102", None, "energy", tp.Energy),
        ("omap4", None, "etf", tp.Etf),
        (
            "vck190",
            None,
            {"name": "fixed", "plan": {"churn": "fpga"}},
            lambda: tp.Fixed({"churn": "fpga"}),
        ),
    ],
)
def test_a_replay_matches_a_plain_simulated_run(lab, board, budget, policy, make):
    def run_plainly():
        with tp.Runtime(board, make()), tp.measure() as cost:
            steps = list(sample_workloads.pipeline())
        return cost, steps[-1]["sum"]

    run_plainly()  # the runtime does not learn from a run that compiles
    cost, last_sum = run_plainly()
    lab.write(workload="mine.py:pipeline", boards=board, budgets=budget, policies=policy).run()
    (row,) = lab.rows()
    assert (row["method"], row["frames"], float(row["sum"])) == ("replayed", "6", last_sum)
    assert float(row["last"]) > 0
    for figure in FIGURES:
        assert float(row[figure]) == pytest.approx(getattr(cost, figure), rel=1e-9)


def test_a_split_task_is_charged_for_the_data_that_each_part_has(lab):
    ((replayed, computed),) = replayed_and_computed(lab, workload="mine.py:lopsided")
    for figure in FIGURES:
        assert replayed[figure] == pytest.approx(computed[figure], rel=0.01)


def test_the_workload_runs_once_for_all_boards_policies_and_budgets(lab):
    summary = lab.write(
        parameters={"rounds": [10, 40], "log": str(lab.folder)},
        boards=["odroid-xu3", "rk3588"],
        policies=["powerbudget", "dvfs"],
        budgets=[4, 6],
    ).run()
    assert (summary["trials"], summary["recordings"], lab.log()) == (16, 2, ["10", "40"])
    assert len(set(lab.column("seconds"))) > 8
    peaks = zip(lab.column("peak_watts"), lab.column("budget"), strict=True)
    assert all(peak <= budget for peak, budget in peaks)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("reads_the_clock", "reads the clock"),
        ("reads_a_report", "reads a report"),
        ("takes_the_runtime", "takes the runtime"),
        ("has_a_policy", "a policy of its own"),
        ("has_variants", "it has variants"),
        ("nests_tasks", "a host task calls tasks"),
        ("uses_threads", "several threads"),
        ("submits", "submits a schedule"),
    ],
)
def test_a_workload_that_may_depend_on_the_board_is_computed_on_each(lab, name, reason):
    lab.write(workload=f"mine.py:{name}", boards=["omap4", "jetson-orin"]).run()
    slow, fast = rows = lab.rows()
    assert float(slow["seconds"]) > 2 * float(fast["seconds"])
    for row in rows:
        assert reason in row["method"]
        assert float(row.get("taken", row["seconds"])) == pytest.approx(float(row["seconds"]))


def test_a_workload_that_avoids_the_board_fails(lab):
    (failed,) = lab.write(workload="mine.py:stays_off_the_board").run(status=1)["failed"]
    assert "ran no task on the trial's board" in failed["error"]
