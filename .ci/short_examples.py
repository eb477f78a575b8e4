"""Runs each experiment in examples/ on a few frames and points, and fails if a trial does."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

for file in sorted((Path(__file__).parents[1] / "examples").glob("*.yaml")):
    settings = yaml.safe_load(file.read_text(encoding="utf-8"))
    settings["parameters"]["frames"] = settings["warmup"] + 1
    if "budgets" in settings:
        settings["budgets"] = settings["budgets"][-1:]
    if "search" in settings:
        # The first value of each axis, since far corners of a space may be invalid.
        for name, values in settings["parameters"].items():
            settings["parameters"][name] = values[:1] if isinstance(values, list) else values
        settings["search"]["evaluations"] = 2
    with tempfile.TemporaryDirectory() as folder:
        short = Path(folder) / file.name
        short.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
        command = "explore" if "search" in settings else "sweep"
        words = [sys.executable, "-m", "tornado_py", command, short, "--out", Path(folder) / "out"]
        summary = json.loads(subprocess.check_output([*words, "--json"]))
    print(f"{file.name}: {summary['trials']} trials")
    if summary["failed"]:
        sys.exit(summary["failed"][0]["error"])
