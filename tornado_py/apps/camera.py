"""The pinhole camera. It looks along +z, and pixel centres have whole coordinates."""

import math
from typing import NamedTuple

from tornado_py.apps.vectors import Vector


class Camera(NamedTuple):
    """Intrinsics in pixels. A negative `fy` means that the y axis points up the image."""

    fx: float
    fy: float
    cx: float
    cy: float


def checked_camera(values: tuple[float, ...]) -> Camera:
    """Four numbers as a camera of Python floats, so that they never widen float32 arithmetic."""
    if len(values) != 4 or not all(map(math.isfinite, values)) or 0 in values[:2]:
        raise ValueError("intrinsics must be four finite numbers fx,fy,cx,cy, with fx and fy not 0")
    return Camera(*map(float, values))


def subsampled(camera: Camera, step: int) -> Camera:
    """The camera of an image that keeps pixels 0, step, 2 * step and so on."""
    return Camera(camera.fx / step, camera.fy / step, camera.cx / step, camera.cy / step)


def halved(camera: Camera) -> Camera:
    """The camera of an image that averages 2x2 blocks, whose centres lie between pixels."""
    return Camera(camera.fx / 2, camera.fy / 2, (camera.cx - 0.5) / 2, (camera.cy - 0.5) / 2)


def pixel_ray(camera: Camera, y: int, x: int) -> Vector:
    """The point that a pixel sees at depth 1."""
    return (x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, 1.0


def project(camera: Camera, point: Vector) -> tuple[float, float]:
    """The image coordinates (x, y) of a point in front of the camera."""
    return camera.fx * point[0] / point[2] + camera.cx, camera.fy * point[1] / point[2] + camera.cy
