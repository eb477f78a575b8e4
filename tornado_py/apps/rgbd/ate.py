"""Absolute trajectory error (ATE): the distance to the ground truth after rigid alignment."""

from dataclasses import dataclass

import numpy as np

from tornado_py.apps.poses import Doubles
from tornado_py.apps.rgbd.trajectory import Trajectory

MAX_TIME_GAP = 0.02  # seconds between a pose and the true pose it is compared with
MIN_POSES = 3  # fewer do not fix an alignment


@dataclass(frozen=True)
class Comparison:
    """Matching (N, 3) positions, in the frame of the ground truth."""

    aligned: Doubles
    truth: Doubles

    @property
    def ate_rmse(self) -> float:
        """The RMS distance between them, in metres."""
        return float(np.sqrt(np.mean(np.sum((self.aligned - self.truth) ** 2, axis=1))))


def compare(estimate: Trajectory, truth: Trajectory | None) -> Comparison | None:
    """Pair poses by time and align them. None if too few have a true pose."""
    if not truth:
        return None
    times, true_times = np.array(estimate.timestamps), np.array(truth.timestamps)
    nearest = np.array([np.abs(true_times - time).argmin() for time in times], dtype=int)
    paired = np.abs(true_times[nearest] - times) <= MAX_TIME_GAP
    if paired.sum() < MIN_POSES:
        return None
    target = truth.positions[nearest[paired]]
    return Comparison(_align(estimate.positions[paired], target), target)


def _align(points: Doubles, target: Doubles) -> Doubles:
    """Rotate and shift `points` as close to `target` as possible (Kabsch's method)."""
    centred = points - points.mean(axis=0)
    u, _, vt = np.linalg.svd(centred.T @ (target - target.mean(axis=0)))
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))  # a reflection would hide a mirrored trajectory
    aligned: Doubles = centred @ u @ vt + target.mean(axis=0)
    return aligned
