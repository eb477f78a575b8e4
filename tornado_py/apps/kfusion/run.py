"""Running KinectFusion over a whole sequence."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tornado_py.apps.kfusion.config import Config
from tornado_py.apps.kfusion.pipeline import FrameResult, KinectFusion
from tornado_py.apps.rgbd import DepthSequence, Frame, Trajectory


@dataclass
class Gap:
    """Consecutive frames that could not be tracked."""

    first_frame: str
    problem: str
    frames: int = 0


class SequenceRun:
    """KinectFusion on one sequence. Its results hold however early the run stops."""

    def __init__(self, sequence: DepthSequence, config: Config, precompile: bool = True) -> None:
        if precompile:
            _compile_tasks(sequence, config)
        self.sequence = sequence
        self.fusion = KinectFusion(sequence.camera, sequence.shape, config)
        self.trajectory = Trajectory()
        self.frames = 0
        self.seconds = 0.0
        """Time spent in KinectFusion, without compiling or reading images."""
        self.gaps: list[Gap] = []
        self.open_gap: Gap | None = None
        """The gap that the latest frame belongs to, while tracking is lost."""

    def steps(self) -> Iterator[FrameResult]:
        """Process the frames in turn. Raises `DataError` at one that cannot be read."""
        for frame in self.sequence.frames:
            image = frame.read()
            start = time.perf_counter()
            result = self.fusion.process(image)
            self.seconds += time.perf_counter() - start
            self._record(frame, result)
            yield result

    def _record(self, frame: Frame, result: FrameResult) -> None:
        self.frames += 1
        if result.problem is None:
            self.trajectory.append(frame.timestamp, result.pose)
            self.open_gap = None
            return
        if self.open_gap is None:
            self.open_gap = Gap(frame.name, result.problem)
            self.gaps.append(self.open_gap)
        self.open_gap.frames += 1


def _compile_tasks(sequence: DepthSequence, config: Config) -> None:
    """Show a throwaway instance a wall twice, which calls every task of a frame."""
    fusion = KinectFusion(sequence.camera, sequence.shape, config)
    metres = min(config.min_depth + 1, (config.min_depth + config.max_depth) / 2)
    units = min(metres * config.depth_scale, np.iinfo(np.uint16).max)
    for _ in range(2):
        fusion.process(np.full(sequence.shape, units, np.uint16))
