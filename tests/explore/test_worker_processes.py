"""Real processes: local workers, the command itself, and a Dask cluster on loopback."""

import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import distributed
import psutil
import pytest

from tornado_py.explore.campaign import Options, run_experiment
from tornado_py.explore.experiment import Experiment


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def slow(lab, trials, **settings):
    parameters = {"pause": 0.3, "log": str(lab.folder)}
    seeds = list(range(trials))
    return lab.write(
        workload="mine.py:takes_the_runtime", parameters=parameters, seeds=seeds, **settings
    )


def stored(lab):
    with closing(sqlite3.connect(lab.out / "trials.sqlite")) as database:
        return database.execute("SELECT count(*) FROM trials").fetchone()[0]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_the_same_command_resumes_and_loses_no_trial(lab, name, status):
    words = [sys.executable, "-m", "tornado_py", *slow(lab, 5).words("--workers", 1)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: len(lab.log()) >= 5)  # the third trial has begun
            workers = psutil.Process(process.pid).children()
            process.send_signal(getattr(signal, name))
            printed = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == status
    until(lambda: all(map(has_ended, workers)))
    finished, lines = stored(lab), len(lab.log())
    assert 2 <= finished < 5
    if name == "SIGINT":
        assert printed.startswith("{") and len(lab.rows()) == finished
    assert lab.run()["ran"] == 5 - finished
    assert len(lab.log()) == lines + 2 * (5 - finished)
    assert lab.column("seed") == [0, 1, 2, 3, 4]


def test_workers_share_a_recording_and_outlive_a_crash(real_lab):
    parameters = {"rounds": [5, 13], "log": str(real_lab.folder)}
    real_lab.write(
        parameters=parameters,
        boards=["odroid-xu3", "zcu102", "omap4"],
        exclude=[{"parameters.rounds": 13, "board": board} for board in ("zcu102", "omap4")],
    )
    (failed,) = real_lab.run("--workers", 2)["failed"]
    assert (failed["parameters.rounds"], failed["error"]) == (13, "its worker process died")
    assert [row["method"] for row in real_lab.rows()[:3]] == ["replayed"] * 3
    assert real_lab.log().count("5") == 1


def test_a_dask_cluster_survives_a_killed_worker_and_times_hardware_alone(real_lab):
    lab = real_lab
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        options = Options(scheduler=cluster.scheduler_address)
        run_experiment(Experiment(slow(lab, 2, boards="host").file), lab.out, options=options)
        assert [row["time_source"] for row in lab.rows()] == ["measured"] * 2
        # Each trial also rehearses once. They had a worker each, and still took turns.
        assert [line.split()[0] for line in lab.log()] == ["start", "end"] * 4
        assert len({line.split()[1] for line in lab.log()}) == 2

        lab.out, lines = lab.folder / "killed", len(lab.log())
        slow(lab, 5)
        with ThreadPoolExecutor(1) as background:
            running = background.submit(lab.run, "--scheduler", cluster.scheduler_address)
            until(lambda: len(lab.log()) > lines)
            psutil.Process(int(lab.log()[lines].split()[1])).kill()
            summary = running.result(120)
    assert (summary["trials"], summary["failed"]) == (5, [])
    assert sum(line.startswith("start") for line in lab.log()[lines:]) > 5


def test_help_and_a_saved_configuration_load_nothing_heavy():
    code = (
        "import sys, tornado_py.cli\n"
        "assert not {'numpy', 'pyopencl', 'matplotlib', 'plotly'} & sys.modules.keys()\n"
        "import tornado_py.explore.built_in\n"
        "assert not {'optuna', 'plotly', 'distributed', 'filelock'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
