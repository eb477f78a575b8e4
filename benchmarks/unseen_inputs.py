"""Arguments for the unseen kernels."""

import inputs
import numpy as np


def _kd_tree(cloud):
    """Puts 2**k - 1 points in heap order, and splits each node on its widest axis."""
    points, axes = np.zeros((len(cloud) + 1, 3), "f4"), np.zeros(len(cloud) + 1, "i4")
    groups = cloud[None]
    while groups.shape[1]:
        n, half = len(groups), groups.shape[1] // 2
        axes[n : 2 * n] = widest = np.ptp(groups, axis=1).argmax(axis=1)
        order = groups[np.arange(n), :, widest].argsort(axis=1)
        groups = np.take_along_axis(groups, order[..., None], axis=1)
        points[n : 2 * n] = groups[:, half]
        groups = np.delete(groups, half, axis=1).reshape(2 * n, half, 3)
    return points, axes


class Inputs(inputs.Inputs):
    def _sweep(self, columns, beams):
        """A spinning lidar's points in firing order, 2 m above a street between buildings."""
        turn = 2 * np.pi * (np.arange(columns)[:, None] + self.rng.random()) / columns
        tilt = np.radians(np.linspace(-24, 3, beams))
        walls = 9 / np.maximum(abs(np.sin(turn)), 0.09) * (1 + 0.3 * (np.sin(9 * turn) > 0.5))
        ground = 2 / np.maximum(-np.tan(tilt), 1e-3)
        reach = np.minimum(walls, ground) + self.rng.normal(0, 0.02, (columns, beams))
        points = np.dstack([reach * np.cos(turn), reach * np.sin(turn), reach * np.tan(tilt)])
        return points.reshape(-1, 3).astype("f4")

    def _texture(self, u, v):
        return 128 + 60 * np.sin(0.11 * u + 2 * np.sin(0.05 * v)) + 40 * np.cos(0.17 * v)

    def median_depth(self):
        """Millimetres, aligned to a 2048x1536 colour frame, with noise and dropped pixels."""
        shape = self.size(1536, 2), self.size(2048, 2)
        y, x = np.indices(shape) / np.array(shape)[:, None, None]
        scene = np.where(np.sin(11 * x) * np.sin(7 * y) > 0.5, 1200 + 300 * x, 4500 - 2500 * y)
        depth = (scene * self.rng.normal(1, 0.004, shape)).astype("u2")
        depth[self.rng.random(shape) < 0.03] = 0
        return depth, np.zeros_like(depth)

    def terrain_slopes(self):
        side = self.size(500, 2)
        y, x = np.indices((side, side)) / 10
        hills = 1.5 * np.sin(0.2 * x) * np.cos(0.15 * y)
        ledges = 0.3 * (np.sin(0.9 * x + 0.5 * y) > 0.8)
        heights = (hills + ledges + self.rng.normal(0, 0.02, x.shape)).astype("f4")
        return heights, np.zeros_like(heights), np.zeros_like(heights)

    def orb_descriptors(self):
        n, (h, w) = self.size(2000), self.frame
        v, u = np.indices(self.frame)
        image = (self._texture(u, v) + self.rng.integers(-12, 13, self.frame)).astype("u1")
        keypoints = self.rng.integers(0, (w, h), (n, 2)).astype("i4")
        spans = np.sqrt(15.5**2 - np.arange(16) ** 2).astype("i4")
        pairs = self.rng.normal(0, 6.2, (256, 4)).round().clip(-13, 13).astype("f4")
        return image, keypoints, spans, pairs, np.zeros(n, "f4"), np.zeros((n, 32), "u1")

    def road_probability(self):
        """Asphalt in sun and shade, between verges and under the sky."""
        y, x = np.indices(self.frame) / np.array(self.frame)[:, None, None]
        palette = np.array([(125, 122, 120), (66, 68, 78), (70, 115, 50), (150, 180, 220)])
        verge, shade = abs(x - 0.5) > 0.7 * (y - 0.3), np.sin(9 * x + 20 * y) > 0.5
        kinds = np.select([y < 0.35, verge, shade], [3, 2, 1])
        light = self.rng.normal(0, 8, (*self.frame, 1))
        rgb = (palette[kinds] + light + self.rng.normal(0, 4, (*self.frame, 3))).clip(0, 255)
        means = np.linspace(palette[0], palette[1], 5)
        spreads = self.rng.uniform(60, 140, (5, 1, 1)) + 40 * np.eye(3)
        roots = np.linalg.inv(np.linalg.cholesky(spreads))
        weights = np.linalg.det(roots) / (5 * (2 * np.pi) ** 1.5)
        model = (a.astype("f4") for a in (means, roots, weights))
        return rgb.astype("u1"), *model, self.blank()

    def deskew_sweep(self):
        """A sweep of 0.1 s from a turning car, with inertial samples at about 400 Hz."""
        columns = self.size(2048)
        points = self._sweep(columns, 128).astype("f8")
        stamps = np.repeat(np.linspace(0, 0.1, columns, endpoint=False), 128)
        steps = self.rng.normal(0.0025, 1e-4, (42, 1))
        steps[0] = 0
        turns = np.cumsum(steps * self.rng.normal((0, 0, 0.6), 0.1, (42, 3)), axis=0)
        shifts = np.cumsum(steps * self.rng.normal((12, 0, 0), 0.1, (42, 3)), axis=0)
        return points, stamps, np.cumsum(steps), turns, shifts, np.zeros_like(points)

    def tree_neighbours(self):
        """One sweep against the last, from a pose that is a little off."""
        points, axes = _kd_tree(self._sweep(1024, 32)[:-1])
        c, s = np.cos(0.01), np.sin(0.01)
        turned = self._sweep(self.size(900), 16) @ np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]])
        queries = (turned + np.array([0.15, 0.05, 0.01])).astype("f4")
        return queries, points, axes, np.zeros(len(queries), "i4"), np.zeros(len(queries), "f4")

    def photometric_gradient(self):
        h, w = self.frame
        focal, cx, cy = camera = np.array([0.82 * w, w / 2, h / 2])
        v, u = np.indices(self.frame)
        rays = np.dstack([(u - cx) / focal, (v - cy) / focal, np.ones(self.frame)])
        points = (rays * self.surface()[..., None]).reshape(-1, 3).astype("f4")
        before, after = (self._texture(u, v) + self.rng.integers(-4, 5, (2, h, w))).astype("u1")
        # The views match at the identity, so this pose is a few pixels off.
        c, s = np.cos(0.004), np.sin(0.004)
        m = np.array([[c, 0, s, 0.003], [0, 1, 0, -0.005], [-s, 0, c, 0.01]])
        return points, before.ravel(), m, camera, after, np.zeros(8)

    def scan_contexts(self):
        n, columns = self.size(16, 2), self.size(900, 2)
        scans = np.array([self._sweep(columns, 32) for _ in range(n)])
        # A beam with no return is reported at the origin.
        scans[self.rng.random(scans.shape[:2]) < 0.05] = 0
        return scans, np.zeros((n, 20, 60), "f4")

    def schur_diagonal(self):
        """Cameras along a path, each seeing some of the 1500 landmarks near it."""
        n = self.size(300, 2)
        counts = self.rng.integers(self.size(150, 2), self.size(650, 2), n)
        rows = [np.sort(self.rng.choice(1500, count, replace=False)) for count in counts]
        cameras = np.repeat(np.arange(n), counts)
        landmarks = (np.concatenate(rows) + 60 * cameras).astype("i4")
        by_pose, by_point = (self.rng.normal(size=(len(cameras), 2, k)) for k in (6, 3))
        u, v = np.zeros((n, 6, 6)), np.zeros((60 * n + 1500, 3, 3))
        np.add.at(u, cameras, by_pose.transpose(0, 2, 1) @ by_pose)
        np.add.at(v, landmarks, by_point.transpose(0, 2, 1) @ by_point)
        starts, w = np.r_[0, np.cumsum(counts)].astype("i4"), by_pose.transpose(0, 2, 1) @ by_point
        return starts, landmarks, w, np.linalg.inv(v + 0.1 * np.eye(3)), u, np.zeros_like(u)

    def pillar_features(self):
        """Most pillars hold a few points, and some are full at 32."""
        n = self.size(5000)
        counts = np.ceil(self.rng.lognormal(1, 1, n)).clip(1, 32).astype("i4")
        used = (np.arange(32) < counts[:, None])[..., None]
        offsets = self.rng.uniform((-0.08, -0.08, -2), (0.08, 0.08, 1), (n, 32, 3))
        xyz = self.rng.uniform((0, -40, 0), (70, 40, 0), (n, 1, 3)) + offsets
        centred = xyz - xyz.mean(axis=1, where=used, keepdims=True)
        points = used * np.dstack([xyz, self.floats(n, 32, 1), centred, offsets[..., :2]])
        weights, biases = self.floats(64, 9, low=-0.3, high=0.3), self.floats(64, low=-1)
        return points.astype("f4"), counts, weights, biases, np.zeros((n, 64), "f4")
