"""How well tracks agree with a known camera motion."""

import numpy as np

from tornado_py.apps.camera import Camera
from tornado_py.apps.poses import Doubles
from tornado_py.apps.vectors import Floats

MIN_BASELINE = 1e-3  # metres; a camera that stands still has no epipolar lines


def epipolar_errors(
    camera: Camera, first_pose: Doubles, second_pose: Doubles, first: Floats, second: Floats
) -> Doubles:
    """The pixels from each point of `second` to the epipolar line of its match in `first`.

    Poses are camera to world. The result is empty if the camera has hardly moved.
    """
    motion = np.linalg.inv(second_pose) @ first_pose
    if np.linalg.norm(motion[:3, 3]) < MIN_BASELINE:
        return np.empty(0)
    focal, centre = camera[:2], camera[2:]
    rays = np.column_stack([(first - centre) / focal, np.ones(len(first))])
    lines = np.cross(motion[:3, 3], rays @ motion[:3, :3].T)
    normals = lines[:, :2] / focal
    offsets = (normals * (second - centre)).sum(axis=1) + lines[:, 2]
    errors: Doubles = np.abs(offsets) / np.hypot(*normals.T)
    return errors
