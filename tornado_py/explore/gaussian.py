"""A Gaussian process over a discrete space, made to learn from a few dozen points.

Its kernel is a linear trend, a Matérn term for what that leaves, and noise. It learns how much
each axis matters. So few points cannot settle that alone, so every weight has a log-normal prior.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]  # of points, each with the position of its value on every axis

_MOST_POINTS = 256  # the latest, since the time to learn grows with the cube


class Features:
    """A position is a category and, on an ordered axis, also a number. Each has its own weight."""

    def __init__(self, sizes: Sequence[int], ordered: Sequence[bool]) -> None:
        self._tables: list[Floats] = []
        widths, weights = [], []
        for size, is_ordered in zip(sizes, ordered, strict=True):
            parts = [(np.eye(size) - 1 / size, 1.0)]
            if is_ordered and size > 2:
                parts = [(np.linspace(-1, 1, size)[:, None], 1.0), (parts[0][0], 0.3)]
            self._tables.append(np.hstack([table for table, _ in parts]))
            widths += [table.shape[1] for table, _ in parts]
            weights += [weight / len(sizes) for _, weight in parts]
        self.usual_weights = weights
        self.weight_of_column = np.repeat(np.arange(len(widths)), widths)

    def of(self, rows: Rows) -> Floats:
        """One row for each point."""
        return np.hstack([table[at] for table, at in zip(self._tables, rows.T, strict=True)])


class Process:
    """`bend` and `noise` are the variances expected of those terms, where the values' is 1."""

    def __init__(
        self, features: Features, rows: Rows, values: Floats, bend: float = 0.3, noise: float = 0.03
    ) -> None:
        rows, values = rows[-_MOST_POINTS:], values[-_MOST_POINTS:]
        self._features, self._known = features, features.of(rows)
        self._mean, self._spread = values.mean(), values.std() or 1.0
        self._values = (values - self._mean) / self._spread
        self._usual = np.log([*features.usual_weights, 1, bend, noise])
        self._leeway = np.array([*[1.5] * len(features.usual_weights), 1, 1, 1.5])
        best = minimize(
            self._fit,
            self._usual,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-9, 4)] * len(self._usual),
            options={"maxiter": 25, "ftol": 1e-3},
        )
        self._fit(best.x)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each point's value."""
        asked = self._features.of(rows) * self._stretch
        line, curve, _ = _kernels(asked, self._known * self._stretch)
        shared = 1 + self._trend * line + self._bend * curve
        variance = 1 + self._trend * (asked**2).sum(axis=1) + self._bend + self._noise
        variance -= (shared @ self._inverse * shared).sum(axis=1)
        mean = self._mean + self._spread * (shared @ self._inverse @ self._values)
        return mean, self._spread * np.sqrt(variance.clip(1e-9))

    def _fit(self, logs: Floats) -> tuple[float, Floats]:
        """Adopts these logarithms of weights. Gives their negative log posterior, and its slope."""
        weights, groups = np.exp(logs), self._features.weight_of_column
        self._stretch, (self._trend, self._bend, self._noise) = weights[groups] ** 0.5, weights[-3:]
        known, identity = self._known * self._stretch, np.eye(len(self._known))
        line, curve, slope = _kernels(known, known)
        factor = cho_factor(1 + self._trend * line + self._bend * curve + self._noise * identity)
        self._inverse: Floats = cho_solve(factor, identity)
        solved, unusual = self._inverse @ self._values, (logs - self._usual) / self._leeway
        loss = (self._values @ solved + unusual @ unusual) / 2 + np.log(factor[0].diagonal()).sum()

        by_kernel = (self._inverse - np.outer(solved, solved)) / 2
        by_distance = by_kernel * self._bend * slope
        by_product = self._trend * by_kernel + 2 * (np.diag(by_distance.sum(axis=1)) - by_distance)
        by_axes = np.bincount(groups, (by_product @ known * known).sum(axis=0))
        by_terms = weights[-3:] * [(by_kernel * term).sum() for term in (line, curve, identity)]
        return loss, np.concatenate([by_axes, by_terms]) + unusual / self._leeway


def _kernels(these: Floats, those: Floats) -> tuple[Floats, Floats, Floats]:
    """Linear, Matérn 5/2, and the latter's slope by the squared distance."""
    far = 5**0.5 * cdist(these, those)
    fall = np.exp(-far)
    return these @ those.T, (1 + far + far**2 / 3) * fall, -5 / 6 * (1 + far) * fall
