"""FAST-9 corners (Rosten and Drummond, ECCV 2006)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tornado_py as tp
from tornado_py.apps.features.images import Grey, checked_grey
from tornado_py.apps.features.peaks import find_peaks, marked_pixels

Choice = Callable[..., int]
Corners = tuple[NDArray[np.int32], NDArray[np.int32]]

RADIUS = 3
RING_X = (0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1)
RING_Y = RING_X[4:] + RING_X[:4]


def best_arc(image: Grey, y: int, x: int, worst: Choice, best: Choice) -> int:
    """The `best` of all arcs of 9 pixels on the ring, where an arc counts as its `worst` pixel."""

    def one(k: int) -> int:
        return int(image[y + RING_Y[k % 16], x + RING_X[k % 16]])

    def four(k: int) -> int:
        return worst(worst(one(k), one(k + 1)), worst(one(k + 2), one(k + 3)))

    def arcs(k: int) -> int:
        """The better of the arcs from k and k + 1, which share 8 pixels."""
        return worst(four(k + 1), four(k + 5), best(one(k), one(k + 9)))

    return best(arcs(0), arcs(2), arcs(4), arcs(6), arcs(8), arcs(10), arcs(12), arcs(14))


@tp.task
def arc_contrast(image: Grey, contrast: Grey) -> None:
    """By how much the best arc around each pixel is brighter, or darker, than the pixel."""
    for y in tp.prange(RADIUS, image.shape[0] - RADIUS):
        for x in tp.prange(RADIUS, image.shape[1] - RADIUS):
            centre = int(image[y, x])
            brighter = best_arc(image, y, x, min, max) - centre
            darker = centre - best_arc(image, y, x, max, min)
            contrast[y, x] = max(brighter, darker, 0)


def fast(image: ArrayLike, threshold: int = 10, nonmax: bool = True) -> Corners:
    """FAST-9 corners in reading order: an (N, 2) array of x, y, and their N scores.

    A score is the highest threshold at which the pixel is still a corner.
    """
    grey = checked_grey(image)
    if threshold not in range(256):
        raise ValueError(f"threshold must be a whole number from 0 to 255, not {threshold!r}")
    contrast = np.zeros_like(grey)
    arc_contrast(grey, contrast)
    # A corner of score 0 never beats its neighbours, which score 0 at least.
    found = find_peaks(contrast, max(threshold, 1)) if nonmax else contrast > threshold
    points, contrasts = marked_pixels(found, contrast)
    return points, contrasts.astype(np.int32) - 1
