"""Chooses which points of an experiment to try."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Real

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.goals import Goals
from tornado_py.explore.results import Point, Result, key_of
from tornado_py.explore.sampler import GaussianSampler
from tornado_py.explore.schema import Search

_ASKS_PER_TRIAL = 20  # after which a sampler that repeats itself is given up on


def search(
    experiment: Experiment, settings: Search, run: Callable[[list[Point]], list[Result]]
) -> list[Result]:
    """The results of `evaluations` different points, in the order in which they were chosen.

    That order depends on the seed and the results alone. So a search that is started again finds
    its earlier trials in the store, and then goes on.
    """
    if len(experiment.file.seeds) > 1:
        raise ExperimentError("a search would pick the luckiest of `seeds`; give it one")
    if experiment.size <= settings.evaluations:
        return run(experiment.grid())
    varied = {name: values for name, values in experiment.axes.items() if len(values) > 1}
    space: dict[str, BaseDistribution] = {
        name: IntDistribution(0, len(values) - 1)
        if all(isinstance(value, Real) for value in values)
        else CategoricalDistribution(range(len(values)))
        for name, values in varied.items()
    }

    def point_at(row: Sequence[int]) -> Point:
        chosen = dict(zip(varied, row, strict=True))
        return {name: values[chosen.get(name, 0)] for name, values in experiment.axes.items()}

    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(settings.seed)
    if settings.sampler == "tpe":
        sampler = optuna.samplers.TPESampler(seed=settings.seed)
    elif settings.sampler == "gp":
        sizes = list(map(len, varied.values()))
        sampler = GaussianSampler(
            space, sizes, lambda row: experiment.allows(point_at(row)), settings.seed
        )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    goals = Goals(experiment.file)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(goals.objectives))

    found: dict[str, Result] = {}
    asks = _ASKS_PER_TRIAL * settings.evaluations
    while (left := settings.evaluations - len(found)) and len(study.get_trials(False)) < asks:
        batch = []
        for _ in range(min(settings.batch, left)):
            trial = study.ask(space)
            if experiment.allows(point := point_at([trial.params[name] for name in varied])):
                batch.append((trial, point))
            else:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
        for (trial, point), result in zip(batch, run([point for _, point in batch]), strict=True):
            found[key_of(point)] = result
            _tell(study, trial, goals, result)
    return list(found.values())


def _tell(study: optuna.Study, trial: optuna.Trial, goals: Goals, result: Result) -> None:
    if (costs := goals.costs(result)) is None:
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return
    for name, excess in goals.excesses(result).items():
        trial.set_constraint(name, excess)
    study.tell(trial, costs)
