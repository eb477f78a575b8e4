"""Depth sequences, from disk or rendered, and their trajectories."""

from tornado_py.apps.files import DataError
from tornado_py.apps.rgbd.ate import Comparison, compare
from tornado_py.apps.rgbd.folder import open_folder
from tornado_py.apps.rgbd.room import synthetic_room
from tornado_py.apps.rgbd.sequence import DepthSequence, Frame
from tornado_py.apps.rgbd.trajectory import Trajectory, read_trajectory, write_trajectory

__all__ = [
    "Comparison",
    "DataError",
    "DepthSequence",
    "Frame",
    "Trajectory",
    "compare",
    "open_folder",
    "read_trajectory",
    "synthetic_room",
    "write_trajectory",
]
