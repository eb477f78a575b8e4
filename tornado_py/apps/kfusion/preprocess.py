"""Tasks that turn a depth image into vertex and normal maps.

A depth of 0 marks a missing pixel, as do a vertex and a normal of (0, 0, 0).
"""

import math
from typing import Any

from numpy.typing import NDArray

import tornado_py as tp
from tornado_py.apps.camera import Camera, pixel_ray
from tornado_py.apps.vectors import Floats, cross, dot, length, load, scale, store, subtract

FILTER_RADIUS = 2
SIGMA_PIXELS = 4.0
SIGMA_METRES = 0.1
EDGE_METRES = 3 * SIGMA_METRES  # a larger jump in depth is the edge of an object


@tp.task(precision="single")
def convert_depth(
    raw: NDArray[Any], depth: Floats, step: int, metres_per_unit: float, near: float, far: float
) -> tuple[int, float]:
    """Subsample and convert to metres. Returns the number of valid pixels and their top depth."""
    valid = 0
    farthest = 0.0
    for y in tp.prange(depth.shape[0]):
        for x in tp.prange(depth.shape[1]):
            metres = float(raw[y * step, x * step]) * metres_per_unit
            if near <= metres <= far:
                valid += 1
                farthest = max(farthest, metres)
            else:
                metres = 0.0
            depth[y, x] = metres
    return valid, farthest


@tp.task(precision="single")
def bilateral_filter(depth: Floats, smooth: Floats) -> None:
    """Average each pixel with the neighbours that are close both in the image and in depth."""
    height, width = depth.shape
    for y in tp.prange(height):
        for x in tp.prange(width):
            centre = depth[y, x]
            if centre == 0:
                smooth[y, x] = 0
                continue
            total = 0.0
            weights = 0.0
            for dy in range(-FILTER_RADIUS, FILTER_RADIUS + 1):
                for dx in range(-FILTER_RADIUS, FILTER_RADIUS + 1):
                    other = depth[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
                    if other > 0:
                        jump = other - centre
                        in_image = (dx * dx + dy * dy) * (0.5 / SIGMA_PIXELS**2)
                        in_depth = jump * jump * (0.5 / SIGMA_METRES**2)
                        weight = math.exp(-in_image - in_depth)
                        total += weight * other
                        weights += weight
            smooth[y, x] = total / weights


@tp.task(precision="single")
def halve_depth(fine: Floats, coarse: Floats) -> None:
    """Average 2x2 blocks, without mixing the two sides of an edge."""
    for y in tp.prange(coarse.shape[0]):
        for x in tp.prange(coarse.shape[1]):
            corner = fine[2 * y, 2 * x]
            total = 0.0
            count = 0
            for dy in range(2):
                for dx in range(2):
                    other = fine[2 * y + dy, 2 * x + dx]
                    if other > 0 and abs(other - corner) < EDGE_METRES:
                        total += other
                        count += 1
            coarse[y, x] = total / max(count, 1)


@tp.task(precision="single")
def depth_to_vertices(depth: Floats, vertices: Floats, camera: Camera) -> None:
    """Back-project each pixel into the camera's frame."""
    for y in tp.prange(depth.shape[0]):
        for x in tp.prange(depth.shape[1]):
            store(vertices, y, x, scale(pixel_ray(camera, y, x), depth[y, x]))


@tp.task(precision="single")
def vertices_to_normals(vertices: Floats, normals: Floats) -> None:
    """Unit normals from central differences, facing the camera. The border is left as it is."""
    for y in tp.prange(1, vertices.shape[1] - 1):
        for x in tp.prange(1, vertices.shape[2] - 1):
            centre = load(vertices, y, x)
            left, right = load(vertices, y, x - 1), load(vertices, y, x + 1)
            up, down = load(vertices, y - 1, x), load(vertices, y + 1, x)
            normal = cross(subtract(right, left), subtract(down, up))
            size = length(normal)
            factor = 0.0
            if size > 0 and min(centre[2], left[2], right[2], up[2], down[2]) > 0:
                # The cross product's side depends on the signs of fx and fy.
                factor = -1 / size if dot(normal, centre) > 0 else 1 / size
            store(normals, y, x, scale(normal, factor))
