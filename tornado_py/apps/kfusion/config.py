"""The settings of KinectFusion."""

import math
from dataclasses import dataclass

WORKING_WIDTH = 320


@dataclass(frozen=True)
class Config:
    """Lengths are in metres."""

    downsample: int | None = None
    """Keep every Nth pixel. None picks the N that brings the width nearest to 320."""
    depth_scale: float = 5000.0
    """Units per metre of the input images."""
    min_depth: float = 0.2
    max_depth: float = 8.0
    volume_resolution: int = 256
    """Voxels along each edge of the cubic volume."""
    volume_size: float = 4.8
    start: tuple[float, ...] | None = None
    """The first camera's place, as fractions of the volume. None centres the first view."""
    mu: float = 0.1
    """The distance from a surface at which the signed distance is truncated."""
    max_weight: int = 100
    """The most frames that a voxel averages over; beyond it, old ones fade."""
    fuse_every: int = 2
    icp_iterations: tuple[int, ...] = (10, 5, 4)
    """The most iterations on each pyramid level, finest first."""
    icp_threshold: float = 1e-4
    """A level ends when an update (radians and metres) is shorter than this."""

    def __post_init__(self) -> None:
        for name in ("depth_scale", "min_depth", "max_depth", "volume_size", "mu"):
            _require(0 < getattr(self, name) < math.inf, name, "a positive number")
        _require(self.max_depth > self.min_depth, "max_depth", "more than min_depth")
        _require(self.downsample is None or self.downsample >= 1, "downsample", "at least 1")
        _require(self.volume_resolution >= 8, "volume_resolution", "at least 8")
        _require(1 <= self.max_weight <= 255, "max_weight", "from 1 to 255")
        _require(self.fuse_every >= 1, "fuse_every", "at least 1")
        _require(self.icp_threshold >= 0, "icp_threshold", "0 or more")
        _require(
            sum(self.icp_iterations) > 0 and min(self.icp_iterations) >= 0,
            "icp_iterations",
            "counts of 0 or more, not all 0",
        )
        _require(
            self.start is None or (len(self.start) == 3 and all(map(math.isfinite, self.start))),
            "start",
            "three fractions x,y,z",
        )
        _require(
            self.mu >= self.voxel_size,
            "mu",
            f"at least one voxel ({self.voxel_size:.4g} m), or rays miss the surface",
        )

    @property
    def voxel_size(self) -> float:
        """A voxel's edge, in metres."""
        return self.volume_size / self.volume_resolution

    def pixel_step(self, width: int) -> int:
        """The downsampling factor for input images of this width."""
        return self.downsample or max(1, round(width / WORKING_WIDTH))


def _require(holds: bool, name: str, rule: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {rule}")
