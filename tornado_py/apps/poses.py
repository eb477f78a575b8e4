"""Rigid transforms on the host, as 4x4 float64 matrices."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]


def from_quaternion(position: ArrayLike, quaternion: ArrayLike) -> Doubles:
    """The pose with a position and an (x, y, z, w) quaternion of any non-zero length."""
    return _pose(*np.concatenate([position, quaternion], dtype=np.float64).tolist())


def _pose(px: float, py: float, pz: float, x: float, y: float, z: float, w: float) -> Doubles:
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), px],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), py],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), pz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def from_rotation_vector(position: Iterable[float], rotation: Iterable[float]) -> Doubles:
    """The pose with a position and a rotation given as axis times angle."""
    (px, py, pz), (x, y, z) = position, rotation
    angle = math.hypot(x, y, z)
    s = math.sin(angle / 2) / angle if angle else 0.5
    return _pose(px, py, pz, s * x, s * y, s * z, math.cos(angle / 2))


def to_quaternion(pose: Doubles) -> Doubles:
    """A pose's rotation as a unit (x, y, z, w) quaternion with w >= 0."""
    r = pose[:3, :3]
    trace = np.trace(r)
    # This is 4 q q^T. Its row with the largest diagonal is a multiple of q far from zero.
    outer = np.empty((4, 4))
    outer[:3, :3] = r + r.T + (1 - trace) * np.eye(3)
    outer[3, :3] = outer[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    outer[3, 3] = 1 + trace
    row: Doubles = outer[np.argmax(np.diag(outer))]
    return row / math.copysign(np.linalg.norm(row), row[3])


def apply(pose: Doubles, points: Doubles) -> Doubles:
    """Transform (N, 3) points."""
    moved: Doubles = points @ pose[:3, :3].T + pose[:3, 3]
    return moved
