"""The applications as workloads. Each yields after every frame, and last of all its metrics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

import tornado_py as tp
from tornado_py.apps import features, rgbd
from tornado_py.apps.camera import checked_camera
from tornado_py.apps.features import scene
from tornado_py.apps.features.images import Grey
from tornado_py.apps.features.run import frame_errors
from tornado_py.apps.features.tracker import Detector
from tornado_py.apps.kfusion import Config
from tornado_py.apps.kfusion.run import SequenceRun
from tornado_py.apps.planner import Planner, Vehicle, read_map
from tornado_py.apps.rgbd import room
from tornado_py.explore.schema import Frames

Steps = Iterator[dict[str, Any] | None]
_workload = partial(dataclass, frozen=True, config=ConfigDict(extra="forbid"))


# Frames are read beforehand and kept, so that reading is neither timed nor repeated.
@lru_cache(maxsize=1)
def _depth_frames(data: Path | None, frames: int, intrinsics: Any) -> rgbd.DepthSequence:
    camera = checked_camera(intrinsics) if intrinsics else None
    if data:
        sequence = rgbd.open_folder(data, camera, frames)
    else:
        sequence = rgbd.synthetic_room(frames, camera or room.CAMERA)
    with tp.compiler_options():  # the room is the same, whatever options a trial has
        return replace(sequence, frames=[replace(f, read=f.read().view) for f in sequence.frames])


@lru_cache(maxsize=1)
def _grey_frames(data: Path | None, frames: int) -> tuple[features.ImageSequence, list[Grey]]:
    sequence = features.open_images(data) if data else scene.FlatScene(frames)
    return sequence, list(islice(sequence.images(), frames))


@lru_cache(maxsize=1)
def keep_frames_for(run: str) -> None:
    """Forgets those of any other run, since a data set may have changed between the two."""
    _depth_frames.cache_clear()
    _grey_frames.cache_clear()


@_workload
class Slam(Config):
    """KinectFusion."""

    data: Path | None = None
    frames: Frames = room.FRAMES
    intrinsics: tuple[float, float, float, float] | None = None

    def __iter__(self) -> Steps:
        sequence = _depth_frames(self.data, self.frames, self.intrinsics)
        run = SequenceRun(sequence, self, precompile=False)
        for _ in run.steps():
            if run.frames < len(sequence.frames):
                yield None
        comparison = rgbd.compare(run.trajectory, sequence.ground_truth)
        yield {
            "ate_m": comparison.ate_rmse if comparison else None,
            "lost_frames": run.frames - len(run.trajectory),
        }


@_workload
class Features:
    """The feature tracker."""

    data: Path | None = None
    frames: Frames = 24
    detector: Detector = "fast"
    cell: Annotated[int, Field(ge=1)] = 32

    def __iter__(self) -> Steps:
        sequence, images = _grey_frames(self.data, self.frames)
        tracker = features.Tracker(self.detector, sequence.camera, sequence.distortion, self.cell)
        errors, tracked = [], 0
        for n, image in enumerate(images):
            if n:
                yield None
            found = tracker.process(image)
            errors.append(frame_errors(sequence, n, found))
            tracked += len(found.previous)
        distances = np.concatenate(errors)
        yield {
            "epipolar_px": np.median(distances) if len(distances) else None,
            "tracked_features": tracked / max(len(images) - 1, 1),
        }


@_workload
class Corners:
    """A detector alone: FAST with suppression, or the Harris response."""

    data: Path | None = None
    frames: Frames = 24
    detector: Detector = "fast"

    def __iter__(self) -> Steps:
        detector: Any = features.fast if self.detector == "fast" else features.harris
        detect = tp.schedule(detector)
        for image in _grey_frames(self.data, self.frames)[1]:
            detect(image)
            yield None


@_workload
class Plan:
    """Replanning to the last free cell of a map, among new random obstacles."""

    data: Path | None = None
    seed: int = 0
    frames: Frames = 10
    mode: Literal["exact", "profile"] = "exact"
    headings: bool = False
    obstacles: Annotated[float, Field(ge=0, le=1)] = 0.02

    def __iter__(self) -> Steps:
        walls = read_map(self.data).blocked if self.data else np.zeros((256, 256), bool)
        y, x = np.argwhere(~walls)[-1].tolist()
        planner = Planner(walls, (x, y), Vehicle() if self.headings else None, self.mode)
        dice = np.random.default_rng(self.seed)
        for _ in range(self.frames):
            seen = dice.random(walls.shape) < self.obstacles
            seen[y, x] = False
            planner.replan(seen)
            costs = planner.costs()
            yield {"mean_cost": costs[np.isfinite(costs)].mean()}


BUILT_IN: dict[str, Any] = {"slam": Slam, "features": Features, "corners": Corners, "plan": Plan}
