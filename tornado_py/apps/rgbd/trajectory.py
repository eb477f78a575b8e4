"""Timed camera poses, and the TUM text format: `timestamp tx ty tz qx qy qz qw`."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tornado_py.apps.files import DataError, data_lines
from tornado_py.apps.poses import Doubles, from_quaternion, to_quaternion

COLUMNS = "timestamp tx ty tz qx qy qz qw"


@dataclass
class Trajectory:
    """Camera-to-world poses, as 4x4 matrices."""

    timestamps: list[float] = field(default_factory=list)
    poses: list[Doubles] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.poses)

    def append(self, timestamp: float, pose: Doubles) -> None:
        """Adds the latest pose."""
        self.timestamps.append(timestamp)
        self.poses.append(pose)

    @property
    def positions(self) -> Doubles:
        """(N, 3), in metres."""
        return np.reshape(self.poses, (-1, 4, 4))[:, :3, 3]


def read_trajectory(path: Path) -> Trajectory:
    """From a file in TUM format. Raises `DataError`."""
    trajectory = Trajectory()
    for place, line in data_lines(path):
        try:
            timestamp, tx, ty, tz, qx, qy, qz, qw = values = list(map(float, line.split()))
        except ValueError:
            raise DataError(f"{place}: expected the numbers '{COLUMNS}', found {line!r}") from None
        # Motion capture marks a dropout with NaN or an all-zero quaternion.
        if all(map(math.isfinite, values)) and any((qx, qy, qz, qw)):
            trajectory.append(timestamp, from_quaternion((tx, ty, tz), (qx, qy, qz, qw)))
    if not trajectory:
        raise DataError(f"{path} holds no poses; replace or remove it")
    return trajectory


def write_trajectory(trajectory: Trajectory, path: Path) -> None:
    """In TUM format."""
    lines = [f"# {COLUMNS}\n"]
    for timestamp, pose in zip(trajectory.timestamps, trajectory.poses, strict=True):
        numbers = " ".join(f"{value:.9f}" for value in (*pose[:3, 3], *to_quaternion(pose)))
        lines.append(f"{timestamp:.6f} {numbers}\n")
    path.write_text("".join(lines), encoding="utf-8")
