"""Choosing corners that spread over the image."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tornado_py as tp
from tornado_py.apps.features.images import MAX_PIXELS
from tornado_py.apps.vectors import Floats


@tp.task
def pick_winners(
    cells: NDArray[np.int32], scores: Floats, best: Floats, winners: NDArray[np.int32]
) -> None:
    """For each cell, the first of its points that has the top score."""
    for n in tp.prange(len(cells)):
        best[cells[n]] = max(best[cells[n]], scores[n])
    for n in tp.prange(len(cells)):
        if scores[n] == best[cells[n]]:
            winners[cells[n]] = min(winners[cells[n]], n)


def select(
    points: ArrayLike, scores: ArrayLike, cell: int = 32, taken: ArrayLike = ()
) -> NDArray[np.int32]:
    """The indices of the best point in each square of `cell` pixels, best first.

    Squares that hold one of the points `taken` get none.
    """
    strengths = np.ascontiguousarray(scores, np.float32)
    count = len(strengths)
    if np.shape(points) != (count, 2) or not cell >= 1:
        raise ValueError("expected (N, 2) points, N scores and a cell of at least 1 pixel")
    if not count:
        return np.empty(0, np.int32)
    squares = np.floor(np.concatenate([points, np.reshape(taken, (-1, 2))]) / cell)
    squares -= squares.min(axis=0)
    columns, rows = squares.max(axis=0) + 1
    if not columns * rows <= MAX_PIXELS:
        raise ValueError(f"points must be finite and span at most {MAX_PIXELS:,} cells")
    cells = (squares[:, 1] * columns + squares[:, 0]).astype(np.int32)
    winners = np.full(int(columns * rows), count, np.int32)
    pick_winners(cells[:count], strengths, np.full(len(winners), -np.inf, np.float32), winners)
    winners[cells[count:]] = count
    chosen = winners[winners < count]
    return chosen[np.argsort(-strengths[chosen], kind="stable")]
