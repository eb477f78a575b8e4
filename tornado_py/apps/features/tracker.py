"""The front end: features followed from frame to frame, and replaced where they are lost."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tornado_py as tp
from tornado_py.apps.camera import Camera
from tornado_py.apps.features.fast_corners import fast
from tornado_py.apps.features.flow import track
from tornado_py.apps.features.harris_corners import harris
from tornado_py.apps.features.images import Grey, checked_grey
from tornado_py.apps.features.lens import undistort
from tornado_py.apps.features.peaks import find_peaks, marked_pixels
from tornado_py.apps.features.pyramids import Pyramid
from tornado_py.apps.features.selection import select
from tornado_py.apps.vectors import Floats

Detector = Literal["fast", "harris"]

HARRIS_QUALITY = 1e-4  # the weakest corner kept, as a share of the image's strongest


@dataclass(frozen=True)
class Features:
    """The features of one frame. The first `len(previous)` were tracked, and the rest are new."""

    points: Floats
    """(N, 2) x, y in the undistorted image."""
    ids: NDArray[np.int64]
    """A number for each feature, which it keeps for as long as it is tracked."""
    previous: Floats
    """Where the tracked features were in the frame before."""


class Tracker:
    """Keeps about one feature in each square of `cell` pixels.

    Frames are undistorted first if `camera` and `distortion` are given.
    """

    def __init__(
        self,
        detector: Detector = "fast",
        camera: Camera | None = None,
        distortion: tuple[float, ...] = (),
        cell: int = 32,
    ) -> None:
        if detector not in ("fast", "harris"):
            raise ValueError(f"detector must be 'fast' or 'harris', not {detector!r}")
        if any(distortion) and camera is None:
            raise ValueError("distortion needs a camera")
        self._detector, self._cell = detector, cell
        self._camera, self._distortion = camera, distortion
        self._next_id = 0
        self.pyramid: Pyramid | None = None
        """Of the last frame, undistorted."""
        nowhere = np.empty((0, 2), np.float32)
        self.features = Features(nowhere, np.empty(0, np.int64), nowhere)
        self.reports: dict[str, tp.Report] = {}
        """The time and energy of the last frame, by stage."""

    def process(self, image: ArrayLike) -> Features:
        """Take the next grey frame."""
        grey, stages = checked_grey(image), {}
        if self._camera and any(self._distortion):
            grey = self._undistort(grey, self._camera)
            stages["undistort"] = self._undistort.report
        pyramid = self._build_pyramid(grey)
        stages["pyramid"] = self._build_pyramid.report
        old = self.features
        moved, found = old.points, np.zeros(len(old.points), bool)
        if self.pyramid:
            moved, found = self._track(self.pyramid, pyramid)
            stages["track"] = self._track.report
        corners, scores = self._detect(grey)
        stages["detect"] = self._detect.report
        new = self._select(corners, scores, moved[found])
        stages["select"] = self._select.report

        ids = np.concatenate([old.ids[found], self._next_id + np.arange(len(new))])
        self._next_id += len(new)
        self.features = Features(np.concatenate([moved[found], new]), ids, old.points[found])
        self.pyramid = pyramid
        self.reports = {stage: report for stage, report in stages.items() if report}
        return self.features

    @tp.schedule
    def _undistort(self, image: Grey, camera: Camera) -> Grey:
        return undistort(image, camera, self._distortion)

    @tp.schedule
    def _build_pyramid(self, image: Grey) -> Pyramid:
        return Pyramid(image)

    @tp.schedule
    def _track(self, before: Pyramid, after: Pyramid) -> tuple[Floats, NDArray[np.bool]]:
        return track(before, after, self.features.points)

    @tp.schedule
    def _detect(self, image: Grey) -> tuple[NDArray[np.int32], ArrayLike]:
        if self._detector == "fast":
            return fast(image)
        response = harris(image)
        floor = HARRIS_QUALITY * max(float(response.max()), 0)
        return marked_pixels(find_peaks(response, floor), response)

    @tp.schedule
    def _select(self, corners: NDArray[np.int32], scores: ArrayLike, taken: Floats) -> Floats:
        return corners[select(corners, scores, self._cell, taken)].astype(np.float32)
