"""How far replayed trials are from computing KinectFusion on the board (all simulated)."""

import argparse
import tempfile
import warnings
from pathlib import Path

import tornado_py as tp
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.measuring import measure
from tornado_py.explore.recorder import record

EXPERIMENT = """
version: 1
workload: slam
parameters: {frames: 20}
warmup: 4
boards: [odroid-xu3, rk3588, zcu102]
policies: [dvfs, powerbudget, performance, energy, biglittle, etf]
budgets: 5
"""
FIGURES = ("seconds", "joules", "peak_watts")


def has_a_split(outcome):
    """Whether two devices worked on one call at the same time, among the first events."""
    tasks = [event for event in outcome["timeline"]["events"] if event[1] == "task"]
    return any(
        a[2] == b[2] and a[3] != b[3] and a[4] <= b[4] < a[4] + a[5] for a in tasks for b in tasks
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a TUM or ICL-NUIM folder")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", tp.TornadoWarning)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "experiment.yaml").write_text(EXPERIMENT)
        experiment = Experiment(Path(folder, "experiment.yaml"), data)
    points = experiment.grid()
    recording = record(experiment.trial(points[0]).applications[0].workload)
    print(f"| Board | Policy | Early splits | {' | '.join(FIGURES)} |\n|---|---|---|--:|--:|--:|")
    for point in points:
        replayed, computed = (measure(experiment.trial(point), [r]) for r in (recording, None))
        gaps = (replayed["metrics"][name] / computed["metrics"][name] - 1 for name in FIGURES)
        cells = [point["board"], point["policy"], "yes" if has_a_split(computed) else "no"]
        print("|", " | ".join([*cells, *(f"{gap:+.4%}" for gap in gaps)]), "|")


if __name__ == "__main__":
    main()
