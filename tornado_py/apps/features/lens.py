"""Radial-tangential lens distortion, and its removal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import tornado_py as tp
from tornado_py.apps.camera import Camera, checked_camera, pixel_ray, project
from tornado_py.apps.features.images import Grey, blend, checked_grey


class Distortion(NamedTuple):
    """The coefficients, in OpenCV's order."""

    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0


def distort(lens: Distortion, x: float, y: float) -> tuple[float, float]:
    """Where the lens shows the point (x, y) of the plane at depth 1."""
    r2 = x * x + y * y
    radial = 1 + r2 * (lens.k1 + r2 * (lens.k2 + r2 * lens.k3))
    return (
        x * radial + 2 * lens.p1 * x * y + lens.p2 * (r2 + 2 * x * x),
        y * radial + 2 * lens.p2 * x * y + lens.p1 * (r2 + 2 * y * y),
    )


@tp.task(precision="single")
def remove_distortion(image: Grey, camera: Camera, lens: Distortion, straight: Grey) -> None:
    height, width = image.shape
    for y in tp.prange(height):
        for x in tp.prange(width):
            ray = pixel_ray(camera, y, x)
            bent_x, bent_y = distort(lens, ray[0], ray[1])
            u, v = project(camera, (bent_x, bent_y, 1.0))
            value = 0.0
            if -0.5 <= u <= width - 0.5 and -0.5 <= v <= height - 0.5:
                u, v = min(max(u, 0.0), width - 1), min(max(v, 0.0), height - 1)
                left, top = int(u), int(v)
                right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
                upper = blend(float(image[top, left]), float(image[top, right]), u - left)
                lower = blend(float(image[bottom, left]), float(image[bottom, right]), u - left)
                value = blend(upper, lower, v - top)
            straight[y, x] = int(value + 0.5)


def undistort(image: ArrayLike, camera: Camera, distortion: tuple[float, ...]) -> Grey:
    """The image that `camera` would see through a perfect lens; black where the real one did not.

    `distortion` is k1, k2, p1, p2 and optionally k3.
    """
    grey = checked_grey(image)
    if len(distortion) not in (4, 5) or not all(map(math.isfinite, distortion)):
        raise ValueError("distortion must be the finite numbers k1, k2, p1, p2 and optionally k3")
    straight = np.empty_like(grey)
    remove_distortion(grey, checked_camera(camera), Distortion(*map(float, distortion)), straight)
    return straight
