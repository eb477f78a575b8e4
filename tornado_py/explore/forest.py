"""An Optuna sampler for discrete spaces in which every trial is costly.

It learns each objective, and the chance of keeping the constraints, from the trials so far. Then
it picks the candidate that is expected to add most to the hypervolume of the front.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import moocore
import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtr
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]  # of points, each with the position of its value on every axis

_RANDOM_TRIALS = 8
_CANDIDATES = 600  # random ones, and as many near the front
_PROBES = 600  # points of objective space, at which volumes are estimated
_TREES = 30
_MARGIN = 0.1  # of the objectives' ranges, around the front
_LEAST_DOUBT = 0.03  # likewise


class ForestSampler(optuna.samplers.BaseSampler):
    """Parameters are positions on axes. `allows` tells which rows of them may be tried."""

    def __init__(
        self,
        space: Mapping[str, BaseDistribution],
        sizes: Sequence[int],
        allows: Callable[[Sequence[int]], bool],
        seed: int,
    ) -> None:
        self._space, self._sizes, self._allows = dict(space), np.array(sizes), allows
        self._dice = np.random.default_rng(seed)
        self._forecast: _Forecast | None = None

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """All parameters are chosen together."""
        return self._space

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Never called, since no parameter lies outside the space."""
        raise KeyError(param_name)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """A point that has not been tried, while there is one."""
        earlier = [t for t in study.get_trials(deepcopy=False) if t.number != trial.number]
        finished = [t for t in earlier if t.state.is_finished()]
        tried = set(map(tuple, self._rows(earlier).tolist()))
        complete = sum(t.state is TrialState.COMPLETE for t in finished)
        if len(finished) < _RANDOM_TRIALS or complete < 2:
            row = self._untried(self._random(), tried)[0]
        else:
            forecast = self._forecast
            if not (forecast and forecast.learnt_from == len(finished)):
                forecast = self._forecast = self._learn(finished, tried)
            row = forecast.take_best()
        return dict(zip(self._space, row.tolist(), strict=True))

    def _rows(self, trials: list[FrozenTrial]) -> Rows:
        rows = [[trial.params[name] for name in self._space] for trial in trials]
        return np.array(rows, np.int64).reshape(len(trials), len(self._space))

    def _random(self) -> Rows:
        return self._dice.integers(self._sizes, size=(_CANDIDATES, len(self._sizes)))

    def _untried(self, rows: Rows, tried: set[tuple[int, ...]]) -> Rows:
        distinct = dict.fromkeys(map(tuple, rows.tolist()))
        left = [row for row in distinct if row not in tried and self._allows(row)]
        return np.array(left) if left else rows

    def _encoded(self, rows: Rows) -> Floats:
        """Each position as a number, for trends, and as a category."""
        categories = [
            np.eye(size)[column] for size, column in zip(self._sizes, rows.T, strict=True)
        ]
        return np.hstack([2 * rows / (self._sizes - 1), *categories])

    def _trees(self, known: Floats, values: Floats, asked: Floats) -> Floats:
        seed = self._dice.integers(2**31)
        forest = ExtraTreesRegressor(_TREES, max_features=0.5, random_state=seed).fit(known, values)
        return np.array([tree.predict(asked) for tree in forest.estimators_])

    def _learn(self, finished: list[FrozenTrial], tried: set[tuple[int, ...]]) -> _Forecast:
        complete = np.array([trial.state is TrialState.COMPLETE for trial in finished])
        feasible = complete & [max(t.constraints.values(), default=0) <= 0 for t in finished]
        rows = self._rows(finished)
        costs = _scaled(np.array([t.values for t in finished if t.state is TrialState.COMPLETE]))
        good = feasible[complete] if feasible.any() else np.ones(len(costs), bool)
        unbeaten = moocore.is_nondominated(costs[good])

        parents = self._dice.choice(rows[complete][good][unbeaten], _CANDIDATES)
        changed = self._dice.random(parents.shape) < min(2 / len(self._sizes), 0.5)
        nearby = np.where(changed, self._random(), parents)
        candidates = self._untried(np.vstack([nearby, self._random()]), tried)

        known, asked = self._encoded(rows), self._encoded(candidates)
        means, doubts = [], []
        for values in costs.T:  # trees cannot extend a trend, so they learn what a line leaves
            line = Ridge().fit(known[complete], values)
            rests = self._trees(known[complete], values - line.predict(known[complete]), asked)
            means.append(line.predict(asked) + rests.mean(axis=0))
            doubts.append(rests.std(axis=0) + _LEAST_DOUBT)
        chance = self._trees(known, feasible.astype(float), asked).mean(axis=0) + 1 / _TREES

        front = costs[good][unbeaten]
        low, high = front.min(axis=0) - 2 * _MARGIN, costs[good].max(axis=0) + _MARGIN
        probes = self._dice.uniform(low, high, (_PROBES, len(low)))
        if feasible.any():
            probes = probes[~(front[:, None] <= probes).all(axis=2).any(axis=0)]
        mean, doubt = np.transpose(means)[:, None], np.transpose(doubts)[:, None]
        reaches = ndtr((probes - mean) / doubt).prod(axis=2) * chance.clip(0, 1)[:, None]
        return _Forecast(len(finished), candidates, reaches)


class _Forecast:
    """`reaches` has the chance that each candidate dominates each probe that the front does not."""

    def __init__(self, learnt_from: int, candidates: Rows, reaches: Floats) -> None:
        self.learnt_from, self._candidates, self._reaches = learnt_from, candidates, reaches
        self._taken = np.zeros(len(candidates), bool)
        self._open = np.ones(reaches.shape[1])

    def take_best(self) -> Rows:
        """Later picks of a batch count only on what this one is likely to leave."""
        best = np.where(self._taken, -1, self._reaches @ self._open).argmax()
        self._taken[best] = True
        self._open *= 1 - self._reaches[best]
        return self._candidates[best]  # type: ignore[no-any-return]


def _scaled(costs: Floats) -> Floats:
    """From 0 to 1. Time, energy and error vary by factors, so by logarithms where signs allow."""
    columns = [
        np.sign(c) * np.log(np.abs(c)) if (c > 0).all() or (c < 0).all() else c for c in costs.T
    ]
    return np.transpose([(c - c.min()) / (np.ptp(c) or 1) for c in columns])
