"""Pyramidal Lucas-Kanade optical flow, as Bouguet describes it (Intel, 2000)."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tornado_py as tp
from tornado_py.apps.features.images import Grey, blend
from tornado_py.apps.features.pyramids import MARGIN, Pyramid
from tornado_py.apps.vectors import Floats

Flow = tuple[Floats, NDArray[np.bool]]
Placement = tuple[int, int, float, float]  # a window's first row and column, and their fractions

MAX_WINDOW = 29  # with its rim, a window must fit in a task's private memory
MAX_STEPS = 30
SETTLED_PIXELS = 0.01
MIN_TEXTURE = 0.1  # mean squared gradient in the weakest direction, in grey levels per pixel


def is_near(padded: Grey, y: float, x: float, slack: float) -> bool:
    """Whether a point is within `slack` of the image. NaN is not."""
    last_y, last_x = padded.shape[0] - 2 * MARGIN - 1, padded.shape[1] - 2 * MARGIN - 1
    return -slack <= y <= last_y + slack and -slack <= x <= last_x + slack


def place(y: float, x: float, radius: int) -> Placement:
    """Where the window around a point lies in a padded image."""
    row, column = math.floor(y), math.floor(x)
    return row + MARGIN - radius, column + MARGIN - radius, y - row, x - column


def sample_row(padded: Grey, window: Placement, i: int, j: int) -> float:
    """Interpolate along x only, so that one row can serve the samples above and below it."""
    row, column, _, right = window
    pixels = padded[row + i]
    return blend(float(pixels[column + j]), float(pixels[column + j + 1]), right)


@tp.task(precision="single", fastmath=True)
def refine_flow(
    before: Grey,
    after: Grey,
    scale: float,
    size: int,
    points: Floats,
    moved: Floats,
    found: NDArray[np.bool],
) -> None:
    """Improve `moved` on one level of the pyramids, which is `scale` times the images' size."""
    radius = size // 2
    for n in tp.prange(len(points)):
        found[n] = False
        x, y = points[n, 0] * scale, points[n, 1] * scale
        if not is_near(before, y, x, radius):
            continue
        patch = np.empty((size + 2, size + 2), np.float32)
        window = place(y, x, radius + 1)
        for j in tp.prange(size + 2):
            above = sample_row(before, window, 0, j)
            for i in range(size + 2):
                below = sample_row(before, window, i + 1, j)
                patch[i, j] = blend(above, below, window[2])
                above = below

        along_x = np.empty((size, size), np.float32)
        along_y = np.empty((size, size), np.float32)
        at_edge = not is_near(before, y, x, -radius)
        xx = xy = yy = 0.0
        for j in tp.prange(size):
            for i in range(size):
                # Scharr's filter, from the differences along the diagonals and the axes.
                falling = patch[i + 2, j + 2] - patch[i, j]
                rising = patch[i, j + 2] - patch[i + 2, j]
                dx = 3 / 32 * (falling + rising) + 10 / 32 * (patch[i + 1, j + 2] - patch[i + 1, j])
                dy = 3 / 32 * (falling - rising) + 10 / 32 * (patch[i + 2, j + 1] - patch[i, j + 1])
                if at_edge and not is_near(before, y + (i - radius), x + (j - radius), 0):
                    dx = dy = 0.0  # the mirror image moves the other way
                along_x[i, j], along_y[i, j] = dx, dy
                xx += dx * dx
                xy += dx * dy
                yy += dy * dy
        weakest = (xx + yy - math.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2
        if weakest < MIN_TEXTURE * size * size:
            continue

        x, y = moved[n, 0] * scale, moved[n, 1] * scale
        last_x = last_y = 0.0
        for _ in range(MAX_STEPS):
            if not is_near(after, y, x, radius):
                break
            window = place(y, x, radius)
            pull_x = pull_y = 0.0
            for j in tp.prange(size):
                above = sample_row(after, window, 0, j)
                for i in range(size):
                    below = sample_row(after, window, i + 1, j)
                    error = patch[i + 1, j + 1] - blend(above, below, window[2])
                    pull_x += error * along_x[i, j]
                    pull_y += error * along_y[i, j]
                    above = below
            step_x = (yy * pull_x - xy * pull_y) / (xx * yy - xy * xy)
            step_y = (xx * pull_y - xy * pull_x) / (xx * yy - xy * xy)
            if (step_x + last_x) ** 2 + (step_y + last_y) ** 2 < SETTLED_PIXELS**2:
                # It swings between two places, so the answer is half way.
                x, y = x + step_x / 2, y + step_y / 2
                break
            x, y, last_x, last_y = x + step_x, y + step_y, step_x, step_y
            if step_x**2 + step_y**2 < SETTLED_PIXELS**2:
                break
        moved[n, 0], moved[n, 1] = x / scale, y / scale
        found[n] = is_near(after, y, x, 0)


def lucas_kanade(before: Pyramid, after: Pyramid, points: ArrayLike, window: int = 21) -> Flow:
    """Where (N, 2) points x, y of one image are in the next, and which of them were found."""
    starts = np.ascontiguousarray(points, np.float32)
    if starts.ndim != 2 or starts.shape[1] != 2:
        raise ValueError(f"points must be an (N, 2) array of x, y, not of shape {starts.shape}")
    if window not in range(3, MAX_WINDOW + 1, 2):
        raise ValueError(f"window must be an odd number from 3 to {MAX_WINDOW}, not {window!r}")
    if (len(before), before[0].shape) != (len(after), after[0].shape):
        raise ValueError("the two pyramids must have the same size and number of levels")
    moved, found = starts.copy(), np.zeros(len(starts), bool)
    for level in reversed(range(len(before))):
        # A level no larger than the window shows mostly its own mirror image.
        if level == 0 or min(before[level].shape) > window:
            images = before.padded[level], after.padded[level]
            refine_flow(*images, 0.5**level, window, starts, moved, found)
    return moved, found


def track(
    before: Pyramid, after: Pyramid, points: ArrayLike, window: int = 21, max_return: float = 0.5
) -> Flow:
    """`lucas_kanade`, finding only points that track back to within `max_return` pixels."""
    moved, found = lucas_kanade(before, after, points, window)
    returned, found_again = lucas_kanade(after, before, moved, window)
    miss = np.linalg.norm(returned - np.asarray(points), axis=1)
    return moved, found & found_again & (miss <= max_return)
