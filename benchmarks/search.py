"""Does `explore` reach the hypervolume of random search with a third of the evaluations?

The space, objectives and constraints are those of examples/one_watt.yaml, on fewer frames. All
figures are simulated. It exits with 1 if the default sampler's mean over the seeds falls short.
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import moocore
import numpy as np
import yaml

from tornado_py.explore.experiment import Experiment
from tornado_py.explore.goals import Goals
from tornado_py.explore.runner import Runner
from tornado_py.explore.schema import Search
from tornado_py.explore.search import search
from tornado_py.explore.store import open_store
from tornado_py.explore.workers import LocalWorkers

EXAMPLE = Path(__file__).parents[1] / "examples" / "one_watt.yaml"
SEEDS = range(5)
MARGIN = 0.1  # of each objective's range, beyond the worst feasible trial
SCALES = {"logarithmic": lambda c: np.sign(c) * np.log(np.abs(c)), "linear": lambda c: c}


def run_searches(out, frames, evaluations, workers):
    """By sampler, for each seed: the costs of its trials in order, NaN if not feasible."""
    settings = yaml.safe_load(EXAMPLE.read_text(encoding="utf-8"))
    settings["parameters"]["frames"] = frames
    out.mkdir(parents=True, exist_ok=True)
    (out / "experiment.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    experiment = Experiment(out / "experiment.yaml")
    goals, runs = Goals(experiment.file), {sampler: [] for sampler in evaluations}
    unknown = [np.nan] * len(goals.objectives)
    with open_store(out, experiment.fingerprint()) as store, closing(LocalWorkers(workers)) as pool:
        runner = Runner(experiment, store, pool, False, lambda: None)
        for sampler, count in evaluations.items():
            for seed in SEEDS:
                how = Search(evaluations=count, sampler=sampler, seed=seed)
                results = search(experiment, how, runner.run)
                costs = [goals.costs(r) if goals.is_feasible(r) else unknown for r in results]
                runs[sampler].append(np.array(costs))
                print(f"{sampler}, seed {seed}: done", file=sys.stderr)
    return runs


def hypervolume_curves(runs, scale):
    """After each trial, as a share of the hypervolume of all searches together."""
    pooled = scale(np.vstack([run for seeds in runs.values() for run in seeds]))
    low, high = np.nanmin(pooled, axis=0), np.nanmax(pooled, axis=0)

    def volume(costs):
        feasible = costs[~np.isnan(costs).any(axis=1)]
        reference = high + MARGIN * (high - low)
        return moocore.hypervolume(feasible, reference) if len(feasible) else 0

    return {
        sampler: np.array([[volume(scale(run[: n + 1])) for n in range(len(run))] for run in seeds])
        / volume(pooled)
        for sampler, seeds in runs.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=120, help="of random search")
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--tpe", action="store_true", help="also try Optuna's own sampler")
    parser.add_argument("--out", type=Path, help="keep the trials here, and resume from them")
    args = parser.parse_args()
    evaluations = dict.fromkeys(["gp", *["tpe"] * args.tpe], args.evaluations // 3)
    evaluations["random"] = args.evaluations
    with tempfile.TemporaryDirectory() as scratch:
        runs = run_searches(args.out or Path(scratch), args.frames, evaluations, args.workers)

    print("| Objectives | Sampler | Trials | Hypervolume by seed | Mean | Random trials as good |")
    print("|---|---|--:|---|--:|--:|")
    missed = False
    for name, scale in SCALES.items():
        curves = hypervolume_curves(runs, scale)
        by_chance = curves["random"].mean(axis=0)
        missed |= curves["gp"][:, -1].mean() < by_chance[-1]
        for sampler, curve in curves.items():
            matching = np.flatnonzero(by_chance >= curve[:, -1].mean() - 1e-12)
            by_seed = ", ".join(f"{volume:.2f}" for volume in curve[:, -1])
            print(
                f"| {name} | `{sampler}` | {curve.shape[1]} | {by_seed} "
                f"| {curve[:, -1].mean():.3f} | {matching[0] + 1 if len(matching) else 'more'} |"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
