"""The front end of a sparse SLAM system: corners, and their tracks through grey images."""

from tornado_py.apps.camera import Camera
from tornado_py.apps.features.epipolar import epipolar_errors
from tornado_py.apps.features.fast_corners import fast
from tornado_py.apps.features.flow import lucas_kanade, track
from tornado_py.apps.features.folder import ImageSequence, open_images
from tornado_py.apps.features.harris_corners import harris
from tornado_py.apps.features.lens import undistort
from tornado_py.apps.features.pyramids import Pyramid
from tornado_py.apps.features.selection import select
from tornado_py.apps.features.tracker import Features, Tracker

__all__ = [
    "Camera",
    "Features",
    "ImageSequence",
    "Pyramid",
    "Tracker",
    "epipolar_errors",
    "fast",
    "harris",
    "lucas_kanade",
    "open_images",
    "select",
    "track",
    "undistort",
]
