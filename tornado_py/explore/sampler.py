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
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtr
from scipy.stats import qmc

from tornado_py.explore.gaussian import Features, Floats, Process, Rows

_FIRST_TRIALS = 8  # of a Latin hypercube
_CANDIDATES = 600  # drawn at a time
_CLIMBS = 2  # rounds of further candidates, near the best so far
_PROBES = 2048  # points of objective space, at which volumes are estimated
_LEVELS = np.linspace(-0.3, 1.1, 64)  # of probes, where the feasible trials span 0 to 1


class GaussianSampler(optuna.samplers.BaseSampler):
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
        self._features = Features(sizes, [isinstance(d, IntDistribution) for d in space.values()])
        spread = qmc.LatinHypercube(len(sizes), seed=self._dice).random(_FIRST_TRIALS)
        self._first = (spread * self._sizes).astype(np.int64)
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
        if len(finished) < _FIRST_TRIALS or complete < 2:
            planned = self._first[trial.number : trial.number + 1]
            row = self._untried(np.vstack([planned, self._random()]), tried)[0]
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

    def _near(self, rows: Rows) -> Rows:
        parents = self._dice.choice(rows, _CANDIDATES)
        changed = self._dice.random(parents.shape) < min(2 / len(self._sizes), 0.5)
        return np.where(changed, self._random(), parents)

    def _hurdles(self, finished: list[FrozenTrial]) -> list[Process]:
        """For failing and for each constraint, once it has stopped a trial: positive if passed."""
        complete = [trial for trial in finished if trial.state is TrialState.COMPLETE]
        margins = [
            (finished, np.array([1.0 if t.state is TrialState.COMPLETE else -1 for t in finished]))
        ]
        for name in complete[0].constraints:
            margins.append((complete, _margins(np.array([t.constraints[name] for t in complete]))))
        return [
            Process(self._features, self._rows(trials), values, bend=1, noise=0.1)
            for trials, values in margins
            if (values < 0).any()
        ]

    def _learn(self, finished: list[FrozenTrial], tried: set[tuple[int, ...]]) -> _Forecast:
        complete = [trial for trial in finished if trial.state is TrialState.COMPLETE]
        feasible = np.array([max(t.constraints.values(), default=0) <= 0 for t in complete])
        good = feasible if feasible.sum() > 1 else np.ones(len(complete), bool)
        rows, costs = self._rows(complete), _scaled(np.array([t.values for t in complete]), good)
        # A trial that breaks a constraint may have figures so wild that they would hide all trends.
        models = [
            Process(self._features, rows[usual], values[usual])
            for values, usual in zip(costs.T, abs(costs.T - 0.5) < 0.75, strict=True)
        ]
        hurdles = self._hurdles(finished)

        spread = qmc.Sobol(len(models), seed=self._dice).random(_PROBES)
        probes = (spread * len(_LEVELS)).astype(np.int64)
        unbeaten = moocore.is_nondominated(costs[good])
        front = costs[good][unbeaten] if good is feasible else costs[feasible]
        probes = probes[~(front[:, None] <= _LEVELS[probes]).all(axis=2).any(axis=0)]

        def reaches(candidates: Rows) -> Floats:
            chance = np.ones((len(candidates), 1))
            for mean, doubt in (hurdle.predict(candidates) for hurdle in hurdles):
                chance *= ndtr(mean / doubt)[:, None]
            for model, levels in zip(models, probes.T, strict=True):
                mean, doubt = model.predict(candidates)
                chance = chance * ndtr((_LEVELS - mean[:, None]) / doubt[:, None])[:, levels]
            return chance

        drawn = np.vstack([self._near(rows[good][unbeaten]), self._random()])
        candidates = self._untried(drawn, tried)
        chances = reaches(candidates)
        for _ in range(_CLIMBS):
            draft = _Forecast(len(finished), candidates, chances)
            leaders = np.array([draft.take_best() for _ in range(8)])
            seen = tried | set(map(tuple, candidates.tolist()))
            more = self._untried(self._near(leaders), seen)
            if tuple(more[0]) in seen:
                break
            candidates, chances = np.vstack([candidates, more]), np.vstack([chances, reaches(more)])
        return _Forecast(len(finished), candidates, chances)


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


def _margins(excesses: Floats) -> Floats:
    """From -1 to 1. Where trials lie on the bound, as counts do, only the side of it tells."""
    if (excesses == 0).any() or not np.isfinite(excesses).all():
        return np.where(excesses > 0, -1.0, 1.0)
    return np.asarray(-np.tanh(excesses / np.median(abs(excesses))))


def _scaled(costs: Floats, good: NDArray[np.bool_]) -> Floats:
    """The good ones from 0 to 1. Costs vary by factors, so by logarithms where signs allow."""
    columns = [
        np.sign(c) * np.log(np.abs(c)) if (c > 0).all() or (c < 0).all() else c for c in costs.T
    ]
    return np.transpose([(c - c[good].min()) / (np.ptp(c[good]) or 1) for c in columns])
