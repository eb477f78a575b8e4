"""Writes experiments, and runs them."""

import csv
import json
import shutil
from concurrent.futures import Future
from pathlib import Path

import yaml
from typer.testing import CliRunner

from tornado_py.cli import app
from tornado_py.explore.workers import Workers

EXAMPLES = Path(__file__).parents[2] / "examples"


class InProcess(Workers):
    """Saves the tests that are not about processes the seconds that starting one takes."""

    crash = ChildProcessError

    def __init__(self, count):
        pass

    def count(self):
        return 1

    def submit(self, job):
        future = Future()
        future.set_result(job())
        return future

    def close(self):
        pass


class Lab:
    """A folder with the sample workloads, an experiment file and its results."""

    def __init__(self, folder):
        self.folder, self.file, self.out = folder, folder / "experiment.yaml", folder / "out"
        shutil.copy(Path(__file__).with_name("sample_workloads.py"), folder / "mine.py")

    def write(self, **settings):
        workload = {} if "mix" in settings else {"workload": "mine.py:simple"}
        settings = {"version": 1, **workload, "boards": "odroid-xu3", **settings}
        self.file.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
        return self

    def words(self, *options, command="sweep"):
        return [command, *map(str, (self.file, "--out", self.out, "--json", *options))]

    def run(self, *options, command="sweep", status=0):
        result = CliRunner().invoke(
            app, self.words(*options, command=command), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    def error(self, *options, command="sweep"):
        return self.run(*options, command=command, status=1)["error"]

    def rows(self):
        with (self.out / "results.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def column(self, name):
        return [float(row[name]) for row in self.rows()]

    def log(self):
        path = self.folder / "log.txt"
        return path.read_text().splitlines() if path.exists() else []
