"""KinectFusion, one frame at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tornado_py as tp
from tornado_py.apps.camera import Camera, checked_camera, halved, subsampled
from tornado_py.apps.kfusion.config import Config
from tornado_py.apps.kfusion.maps import SurfaceMaps
from tornado_py.apps.kfusion.preprocess import bilateral_filter, convert_depth, halve_depth
from tornado_py.apps.kfusion.raycast import shade
from tornado_py.apps.kfusion.tracking import align
from tornado_py.apps.kfusion.volume import Volume
from tornado_py.apps.poses import Doubles

STAGES = ("preprocess", "track", "fuse", "raycast")
MIN_LEVEL_PIXELS = 8  # along each side of the coarsest pyramid level
MIN_VALID_SHARE = 0.02  # of the image's pixels
MIN_MATCHED_SHARE = 0.15  # of the pixels that have a depth
MAX_RESIDUAL_METRES = 0.02


@dataclass(frozen=True)
class FrameResult:
    """What became of one depth image."""

    pose: Doubles
    """Camera to world, where the world is the first tracked camera's frame."""
    problem: str | None = None
    """Why the frame was not tracked. `pose` is then the last tracked one."""

    @property
    def tracked(self) -> bool:
        """Whether the frame got a pose of its own."""
        return self.problem is None


class KinectFusion:
    """Tracks a depth camera and fuses what it sees into a volume.

    `camera` and `shape`, which is (height, width), describe the images given to `process`.
    """

    def __init__(self, camera: Camera, shape: tuple[int, int], config: Config | None = None):
        self.camera = checked_camera(camera)
        self.shape = (shape[0], shape[1])
        self.config = config or Config()
        self._step = self.config.pixel_step(shape[1])
        self._pyramid = self._make_pyramid()
        finest = self._pyramid[0]
        self._depth = tp.zeros(finest.shape, np.float32)
        self._model = SurfaceMaps(finest.camera, finest.shape)
        self._tracked = 0
        self.volume = Volume(self.config)
        self.pose: Doubles = np.eye(4)
        self.stage_seconds = dict.fromkeys(STAGES, 0.0)

    @tp.schedule
    def process(self, image: NDArray[Any]) -> FrameResult:
        """Take the next depth image. One that cannot be tracked leaves pose and map unchanged."""
        if image.shape != self.shape:
            raise ValueError(f"expected a depth image of shape {self.shape}, not {image.shape}")
        with self._timed("preprocess"):
            valid, farthest = self._preprocess(image)
        with self._timed("track"):
            problem = self._track(valid)
        if problem:
            return FrameResult(self.pose.copy(), problem)
        if self._tracked % self.config.fuse_every == 0:
            with self._timed("fuse"):
                # Averaging over frames removes the noise, so fuse the unfiltered, sharper depth.
                self.volume.fuse(self._depth, self._model.camera, self.pose, farthest)
        with self._timed("raycast"):
            self.volume.predict(self._model, self.pose, self._depth)
        self._tracked += 1
        return FrameResult(self.pose.copy())

    @tp.schedule
    def render(self, pose: Doubles | None = None, zoom: float = 1.0) -> NDArray[np.uint8]:
        """A grey picture of the reconstruction, of the input's size; by default from `.pose`."""
        fx, fy, cx, cy = self.camera
        view = SurfaceMaps(checked_camera((fx * zoom, fy * zoom, cx, cy)), self.shape)
        pose = self.pose if pose is None else np.asarray(pose, np.float64)
        nearest = tp.Array(np.full(self.shape, self.config.min_depth, np.float32))
        self.volume.predict(view, pose, measured=nearest)  # so that every ray goes the whole way
        image = np.zeros(self.shape, np.uint8)
        shade(view.vertices, view.normals, image)
        return image

    def _make_pyramid(self) -> list[SurfaceMaps]:
        camera = subsampled(self.camera, self._step)
        height, width = self.shape[0] // self._step, self.shape[1] // self._step
        pyramid = []
        for _ in self.config.icp_iterations:
            if min(height, width) < MIN_LEVEL_PIXELS:
                raise ValueError(
                    f"{self.shape[1]}x{self.shape[0]} images are too small to downsample by "
                    f"{self._step} and build {len(self.config.icp_iterations)} ICP levels"
                )
            pyramid.append(SurfaceMaps(camera, (height, width)))
            camera, height, width = halved(camera), height // 2, width // 2
        return pyramid

    def _preprocess(self, image: NDArray[Any]) -> tuple[int, float]:
        """Fill the pyramid. Returns the number of valid pixels and the largest depth."""
        config = self.config
        if image.dtype != np.uint16:
            image = image.astype(np.float32)  # many GPUs have no 64-bit types
        valid, farthest = convert_depth(
            np.ascontiguousarray(image),
            self._depth,
            self._step,
            1 / config.depth_scale,
            float(config.min_depth),
            float(config.max_depth),
        )
        bilateral_filter(self._depth, self._pyramid[0].depth)
        for fine, coarse in pairwise(self._pyramid):
            halve_depth(fine.depth, coarse.depth)
        for level in self._pyramid:
            level.update_from_depth()
        return valid, farthest

    def _track(self, valid: int) -> str | None:
        """Move `.pose` to the frame in the pyramid, or say why not."""
        config = self.config
        height, width = self._model.shape
        if valid < MIN_VALID_SHARE * height * width:
            return (
                f"only {valid / (height * width):.1%} of its pixels have a depth between "
                f"{config.min_depth:g} and {config.max_depth:g} m"
            )
        if self._tracked == 0:
            self.volume.place(self._pyramid[0].vertices.numpy())
            return None
        motion, matched, residual = align(self._pyramid, self._model, config)
        if matched < MIN_MATCHED_SHARE * valid:
            return f"only {matched / valid:.1%} of its depth pixels match the map"
        if residual > MAX_RESIDUAL_METRES:
            return f"it fits the map only to {residual * 1000:.0f} mm"
        self.pose = self.pose @ motion
        return None

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stage_seconds[stage] += time.perf_counter() - start
