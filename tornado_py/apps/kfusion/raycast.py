"""Predicting a camera's view of the fused surface, and shading it."""

import numpy as np
from numpy.typing import NDArray

import tornado_py as tp
from tornado_py.apps.camera import Camera, pixel_ray
from tornado_py.apps.vectors import (
    Floats,
    Vector,
    along,
    clip_to_box,
    column,
    dot,
    length,
    load,
    rotate,
)

STRIDE = 0.8  # the share of the distance to the surface that a ray dares to cover in one step
RUN_UP = 2.0  # how far before the measured surface a ray starts, in units of mu
NEAR_SURFACE = 0.75  # above this TSDF value, the nearest voxel is exact enough
MARGIN = 0.01  # voxels; keeps rounding from carrying a sample out of the volume
AMBIENT = 0.15


def nearest(tsdf: Floats, point: Vector) -> float:
    value: float = tsdf[int(point[2] + 0.5), int(point[1] + 0.5), int(point[0] + 0.5)]
    return value


def mix(a: float, b: float, share: float) -> float:
    return a + (b - a) * share


def trilinear(tsdf: Floats, point: Vector) -> float:
    """Interpolate the eight voxels around a point; NaN if any of them was never seen."""
    x, y, z = int(point[0]), int(point[1]), int(point[2])
    fx, fy, fz = point[0] - x, point[1] - y, point[2] - z
    front_top = mix(tsdf[z, y, x], tsdf[z, y, x + 1], fx)
    front_bottom = mix(tsdf[z, y + 1, x], tsdf[z, y + 1, x + 1], fx)
    back_top = mix(tsdf[z + 1, y, x], tsdf[z + 1, y, x + 1], fx)
    back_bottom = mix(tsdf[z + 1, y + 1, x], tsdf[z + 1, y + 1, x + 1], fx)
    return mix(mix(front_top, front_bottom, fy), mix(back_top, back_bottom, fy), fz)


@tp.task(precision="single")
def raycast(
    tsdf: Floats,
    measured: Floats,
    depth: Floats,
    camera: Camera,
    camera_to_voxels: Floats,
    near: float,
    far: float,
    mu: float,
    voxel_size: float,
) -> None:
    """March each pixel's ray to where the TSDF turns negative, and write that depth, or 0.

    `measured` is a depth image from the same pose. It shows the space before each of its pixels
    to be empty, so rays skip most of that. Where it is 0, the last frame's `depth` serves instead,
    and where that is 0 too, no ray is cast.
    """
    low = (MARGIN, MARGIN, MARGIN)
    high = (tsdf.shape[2] - 1 - MARGIN, tsdf.shape[1] - 1 - MARGIN, tsdf.shape[0] - 1 - MARGIN)
    origin = column(camera_to_voxels, 3)
    for y in tp.prange(depth.shape[0]):
        for x in tp.prange(depth.shape[1]):
            direction = rotate(camera_to_voxels, pixel_ray(camera, y, x))
            expected = measured[y, x] or depth[y, x]
            if expected == 0:
                continue
            start = max(near, expected - RUN_UP * mu)
            t, end = clip_to_box((start, far), origin, direction, low, high)
            hit = 0.0
            previous = 0.0
            step = 0.0
            while t < end:
                point = along(origin, direction, t)
                value = nearest(tsdf, point)
                if value < NEAR_SURFACE:
                    value = trilinear(tsdf, point)
                # Unseen space is NaN, which fails every comparison: rays stride through it, and
                # its border is not taken for a surface.
                if previous > 0 and value <= 0:
                    hit = t + step * value / (previous - value)
                    break
                step = max(STRIDE * mu * value, voxel_size) if value > 0 else STRIDE * mu
                previous = value
                t += step
            depth[y, x] = hit


@tp.task(precision="single")
def shade(vertices: Floats, normals: Floats, image: NDArray[np.uint8]) -> None:
    """Light a matte surface from the camera. Pixels without a surface are black."""
    for y in tp.prange(image.shape[0]):
        for x in tp.prange(image.shape[1]):
            vertex = load(vertices, y, x)
            brightness = 0.0
            if vertex[2] > 0:
                facing = -dot(load(normals, y, x), vertex) / length(vertex)
                brightness = mix(AMBIENT, 1.0, facing)
            image[y, x] = int(255 * brightness)
