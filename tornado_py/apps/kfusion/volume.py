"""The voxel grid that holds the reconstruction."""

import numpy as np

import tornado_py as tp
from tornado_py.apps.camera import Camera
from tornado_py.apps.kfusion.config import Config
from tornado_py.apps.kfusion.fusion import integrate
from tornado_py.apps.kfusion.maps import SurfaceMaps
from tornado_py.apps.kfusion.raycast import raycast
from tornado_py.apps.poses import Doubles
from tornado_py.apps.vectors import Floats

OUTLIER_PERCENT = 2
CAMERA_MARGIN = 0.05  # the share of the volume kept between the first camera and each face


class Volume:
    """A cube of voxels, indexed [z, y, x] and aligned with the world's axes.

    `tsdf` is the distance to the surface in units of mu: positive in front, negative behind, and
    NaN where nothing was seen. `corner` is the world position of voxel (0, 0, 0).
    """

    def __init__(self, config: Config) -> None:
        shape = (config.volume_resolution,) * 3
        self.config = config
        self.tsdf = tp.Array(np.full(shape, np.nan, np.float32))
        self.weights = tp.zeros(shape, np.uint8)
        self.corner: Doubles = np.zeros(3)

    def place(self, vertices: Floats) -> None:
        """Position the empty volume around a camera at the origin and the vertex map it sees."""
        size = self.config.volume_size
        if self.config.start is not None:
            self.corner = -size * np.array(self.config.start, np.float64)
            return
        points = vertices[:, vertices[2] > 0]
        low, high = np.percentile(points, (OUTLIER_PERCENT, 100 - OUTLIER_PERCENT), axis=1)
        centre = (np.minimum(low, 0) + np.maximum(high, 0)) / 2
        reach = (0.5 - CAMERA_MARGIN) * size
        self.corner = np.clip(centre, -reach, reach) - size / 2

    def fuse(self, depth: tp.Array, camera: Camera, pose: Doubles, farthest: float) -> None:
        """Add a depth image taken from `pose`."""
        fx, fy, cx, cy = camera
        # The half pixel makes truncation pick the nearest pixel.
        lens = np.array([[fx, 0, cx + 0.5, 0], [0, fy, cy + 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        projection = lens @ np.linalg.inv(self._camera_to_voxels(pose))
        integrate(
            self.tsdf,
            self.weights,
            depth,
            projection.astype(np.float32),
            float(farthest),
            float(self.config.mu),
            self.config.max_weight,
        )

    def predict(self, view: SurfaceMaps, pose: Doubles, measured: tp.Array) -> None:
        """Fill `view` with the surface as seen from `pose`, near the depths measured there."""
        config = self.config
        raycast(
            self.tsdf,
            measured,
            view.depth,
            view.camera,
            self._camera_to_voxels(pose).astype(np.float32),
            float(config.min_depth),
            float(config.max_depth + config.mu),
            float(config.mu),
            float(config.voxel_size),
        )
        view.update_from_depth()

    def surface_points(self) -> Doubles:
        """The (N, 3) world points where the TSDF crosses zero between neighbouring voxels."""
        tsdf = self.tsdf.numpy()
        # Voxels behind a surface are few, so start from them and look at their six neighbours.
        behind = np.argwhere(tsdf <= 0)
        crossings = []
        for offset in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
            neighbours = np.clip(behind + offset, 0, len(tsdf) - 1)
            inner, outer = tsdf[tuple(behind.T)], tsdf[tuple(neighbours.T)]
            # A jump to a truncated value is an object's shadow, not its surface.
            crosses = (outer > 0) & (outer < 1)
            share = inner[crosses] / (inner[crosses] - outer[crosses])
            crossings.append(behind[crosses] + np.outer(share, offset))
        points: Doubles = np.concatenate(crossings)[:, ::-1] * self.config.voxel_size + self.corner
        return points

    def _camera_to_voxels(self, pose: Doubles) -> Doubles:
        matrix = pose.copy()
        matrix[:3, 3] -= self.corner
        matrix[:3] /= self.config.voxel_size
        return matrix
