"""Fusing a depth image into the truncated signed distance function (TSDF)."""

import numpy as np
from numpy.typing import NDArray

import tornado_py as tp
from tornado_py.apps.vectors import Floats, Span, Vector, along, clip, column, transform


def clip_to_frustum(
    span: Span, start: Vector, step: Vector, width: int, height: int, far: float
) -> Span:
    """The part of a line, in homogeneous pixels (u z, v z, z), that the camera sees."""
    span = clip(span, start[0], step[0])
    span = clip(span, start[1], step[1])
    span = clip(span, width * start[2] - start[0], width * step[2] - step[0])
    span = clip(span, height * start[2] - start[1], height * step[2] - step[1])
    return clip(span, far - start[2], -step[2])


@tp.task(precision="single")
def integrate(
    tsdf: Floats,
    weights: NDArray[np.uint8],
    depth: Floats,
    projection: Floats,
    farthest: float,
    mu: float,
    max_weight: int,
) -> None:
    """Add one depth image to each visible voxel's running average of distance to the surface.

    `projection` takes a voxel's (x, y, z) index to homogeneous pixels in which the image covers
    [0, width) by [0, height). `farthest` is the image's largest depth.
    """
    height, width = depth.shape
    for z in tp.prange(tsdf.shape[0]):
        for y in tp.prange(tsdf.shape[1]):
            # Most of the volume is out of view, so find the visible part of the row first.
            start, step = transform(projection, (0.0, float(y), float(z))), column(projection, 0)
            row = (0.0, tsdf.shape[2] - 1.0)
            first, last = clip_to_frustum(row, start, step, width, height, farthest + mu)
            if first > last:
                continue
            for x in tp.prange(int(first), int(last) + 1):
                uz, vz, voxel_depth = along(start, step, float(x))
                if voxel_depth <= 0:
                    continue
                u, v = uz / voxel_depth, vz / voxel_depth
                if not (0 <= u < width and 0 <= v < height):
                    continue
                measured = depth[int(v), int(u)]
                distance = measured - voxel_depth
                if measured == 0 or distance < -mu:
                    continue
                weight = int(weights[z, y, x])
                total = tsdf[z, y, x] * weight if weight > 0 else 0.0
                tsdf[z, y, x] = (total + min(distance / mu, 1.0)) / (weight + 1)
                weights[z, y, x] = min(weight + 1, max_weight)
