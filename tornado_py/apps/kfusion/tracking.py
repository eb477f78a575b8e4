"""Point-to-plane ICP with projective data association, coarse to fine."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tornado_py as tp
from tornado_py.apps import poses
from tornado_py.apps.camera import Camera, project
from tornado_py.apps.kfusion.config import Config
from tornado_py.apps.kfusion.maps import SurfaceMaps
from tornado_py.apps.poses import Doubles
from tornado_py.apps.vectors import Floats, cross, dot, load, rotate, subtract, transform

MAX_PAIR_METRES = 0.1  # on the finest level; doubles on each coarser one, to catch fast motion
MIN_PAIR_COSINE = 0.8
MIN_PAIRS = 24  # a few for each of the six unknowns
DAMPING = 1e-5  # per pair; holds still the directions that the scene leaves free, as a wall does
_DAMPER = DAMPING * np.eye(6)
_MIRRORED = np.array([[7 * min(j, k) + max(j, k) for k in range(6)] for j in range(6)])


class Alignment(NamedTuple):
    motion: Doubles
    """From the new camera's frame to the model camera's."""
    matched_pixels: int
    """The pairs of the last iteration, scaled to the finest level."""
    residual: float
    """Their RMS point-to-plane distance in metres."""


@tp.task(precision="single")
def icp_reduce(
    vertices: Floats,
    normals: Floats,
    model_vertices: Floats,
    model_normals: Floats,
    model_camera: Camera,
    motion: Floats,
    max_gap: float,
    system: Floats,
) -> int:
    """Pair pixels with the model and sum their normal equations. Returns the number of pairs.

    Each pair is a row [J | e] of a least-squares problem. The upper triangle of the 7x7 `system`
    gains that row's outer product, which holds J'J, J'e and e'e.
    """
    height, width = model_vertices.shape[1], model_vertices.shape[2]
    pairs = 0
    for y in tp.prange(vertices.shape[1]):
        for x in tp.prange(vertices.shape[2]):
            vertex = load(vertices, y, x)
            point = transform(motion, vertex)
            if vertex[2] == 0 or point[2] <= 0:
                continue
            u, v = project(model_camera, point)
            if not (0 <= u <= width - 1 and 0 <= v <= height - 1):
                continue
            model_y, model_x = int(v + 0.5), int(u + 0.5)
            normal = load(model_normals, model_y, model_x)
            gap = subtract(load(model_vertices, model_y, model_x), point)
            # A missing normal on either side is zero, and so fails the test of the angle.
            cosine = dot(normal, rotate(motion, load(normals, y, x)))
            if cosine < MIN_PAIR_COSINE or dot(gap, gap) > max_gap * max_gap:
                continue
            lever = cross(point, normal)
            row = (normal[0], normal[1], normal[2], lever[0], lever[1], lever[2], dot(normal, gap))
            for j in range(7):
                for k in range(j, 7):
                    system[j, k] += row[j] * row[k]
            pairs += 1
    return pairs


def solve_step(system: Floats, pairs: int) -> list[float]:
    """The translation and rotation vector that best close the gaps summed in `system`."""
    matrix = system.take(_MIRRORED) + pairs * _DAMPER
    return list(np.linalg.solve(matrix, system[:6, 6]).tolist())


def align(pyramid: Sequence[SurfaceMaps], model: SurfaceMaps, config: Config) -> Alignment:
    """Find the motion that lays a frame's pyramid, finest level first, onto the model's view."""
    result = Alignment(np.eye(4), 0, math.inf)
    for level in reversed(range(len(pyramid))):
        frame = pyramid[level]
        for _ in range(config.icp_iterations[level]):
            system = np.zeros((7, 7), np.float32)
            pairs = icp_reduce(
                frame.vertices,
                frame.normals,
                model.vertices,
                model.normals,
                model.camera,
                result.motion.astype(np.float32),
                MAX_PAIR_METRES * 2**level,
                system,
            )
            if pairs < MIN_PAIRS:
                result = Alignment(result.motion, 0, math.inf)
                break
            step = solve_step(system, pairs)
            motion = poses.from_rotation_vector(step[:3], step[3:]) @ result.motion
            result = Alignment(motion, int(pairs) * 4**level, math.sqrt(system[6, 6] / pairs))
            if math.hypot(*step) < config.icp_threshold:
                break
    return result
