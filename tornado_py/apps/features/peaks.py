"""From an image of scores to a list of points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tornado_py as tp


@tp.task
def mark_peaks(values: NDArray[Any], floor: Any, peaks: NDArray[np.bool]) -> None:
    """Mark the values that exceed `floor` and their 8 neighbours."""
    for y in tp.prange(1, values.shape[0] - 1):
        for x in tp.prange(1, values.shape[1] - 1):
            rival = max(floor, values[y, x - 1], values[y, x + 1])
            for dx in (-1, 0, 1):
                rival = max(rival, values[y - 1, x + dx], values[y + 1, x + dx])
            peaks[y, x] = values[y, x] > rival


def find_peaks(values: NDArray[Any], floor: float) -> NDArray[np.bool]:
    """Where `values` exceeds `floor` and its 8 neighbours. The outermost pixels never do."""
    peaks = np.zeros(values.shape, bool)
    mark_peaks(values, values.dtype.type(floor), peaks)
    return peaks


def marked_pixels(
    marks: NDArray[np.bool], values: NDArray[Any]
) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """The x, y of the marked pixels in reading order, and their values."""
    indices = np.flatnonzero(marks)
    points = np.empty((len(indices), 2), np.int32)
    points[:, 1] = rows = indices // marks.shape[1]
    points[:, 0] = indices - rows * marks.shape[1]
    return points, values.take(indices)
