"""What every source of depth images provides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tornado_py.apps.camera import Camera
from tornado_py.apps.rgbd.trajectory import Trajectory

DepthImage = NDArray[np.uint16]


@dataclass(frozen=True)
class Frame:
    """A depth image that has not been loaded yet."""

    timestamp: float
    name: str
    read: Callable[[], DepthImage]
    """Loads the image, or raises `DataError`."""


@dataclass(frozen=True)
class DepthSequence:
    """A camera's depth images, in order."""

    name: str
    camera: Camera
    shape: tuple[int, int]
    """(height, width) of every image."""
    frames: list[Frame]
    ground_truth: Trajectory | None
