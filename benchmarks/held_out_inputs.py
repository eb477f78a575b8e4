"""Arguments for the held-out kernels."""

import inputs
import numpy as np


class Inputs(inputs.Inputs):
    def _colour(self):
        """Three channels with different shading, each from nearly black to nearly white."""
        grey = self.picture()
        planes = np.dstack([grey, self.picture()[::-1], self.picture()[:, ::-1]])
        return np.clip(2.8 * (planes - 128.0), 0, 255).astype("u1", order="C")

    def harris_response(self):
        return self.picture(), self.blank()

    def fill_depth_holes(self):
        h, w = self.frame
        depth = (self.surface() * 1000).astype("u2")
        # A depth camera drops both single pixels and whole patches.
        depth[self.rng.random(self.frame) < 0.03] = 0
        for _ in range(self.size(300) + 1):
            y, x, tall, wide = self.rng.integers((0, 0, 3, 3), (h, w, 24, 24))
            depth[y : y + tall, x : x + wide] = 0
        return depth, self.blank("u2")

    def pyramid_down(self):
        src = Inputs(3 * self.scale)._colour()
        out = np.zeros(((src.shape[0] + 1) // 2, (src.shape[1] + 1) // 2, 3), "u1")
        return src, np.array([1, 4, 6, 4, 1], "i4"), out

    def rgb_to_lab(self):
        return self._colour(), np.zeros((*self.frame, 3), "f4")

    def scanline_costs(self):
        left = Inputs(self.scale / 4).picture().astype("i4")
        right = np.roll(left, -9, axis=1) + self.rng.integers(-4, 5, left.shape)
        gaps = np.dstack([abs(left - np.roll(right, d, axis=1)) for d in range(64)])
        return gaps.astype("u1", order="C"), np.zeros(gaps.shape, "u2")

    def ndt_score(self):
        points = self.cloud().reshape(-1, 3).astype("f8")
        placed = 16 * points + (20, 20, -16)
        corners, owner = np.unique(placed.astype("i4"), axis=0, return_inverse=True)
        owner, n = owner.ravel(), len(corners)
        counts = np.bincount(owner)[:, None]
        means, spreads = np.zeros((n, 3)), np.zeros((n, 3, 3))
        np.add.at(means, owner, placed / counts[owner])
        gaps = placed - means[owner]
        np.add.at(spreads, owner, gaps[:, :, None] * (gaps / counts[owner])[:, None])
        cells = np.full((32, 40, 40), -1, "i4")
        cells[corners[:, 2], corners[:, 1], corners[:, 0]] = np.arange(n)
        # The pose is a little off, as it is during an alignment.
        c, s = 16 * np.cos(0.01), 16 * np.sin(0.01)
        m = np.array([[c, -s, 0, 20.1], [s, c, 0, 19.95], [0, 0, 16, -15.9]])
        return points, m, cells, means, np.linalg.inv(spreads + 0.01 * np.eye(3)), np.zeros(4)

    def predict_covariances(self):
        shape = self.size(5000), 9, 9
        f = np.eye(9) + 0.05 * self.rng.normal(size=shape)
        root = self.rng.normal(size=shape)
        p = root @ root.transpose(0, 2, 1)
        return f, p, 0.01 * np.eye(9), np.zeros(shape), np.zeros(shape)

    def rollout_costs(self):
        n = self.size(8000)
        y, x = np.indices((200, 200)) / 10
        posts = [(8.5, 11.5), (9.5, 8.6), (11.5, 10.4), (7.5, 7.0), (10.5, 13.5)]
        clearance = np.min([np.hypot(x - u, y - v) for u, v in posts], axis=0) - 0.4
        costmap = np.where(clearance < 0, 254, 252 * np.exp(-2 * abs(clearance))).astype("u1")
        controls = self.rng.normal((0.3, 0), (1, 0.15), (n, 56, 2))
        controls[:, :, 1] += self.rng.normal(0, 0.08, (n, 1))
        start, goal = np.array([5, 10, 0, 2], "f4"), np.array([14, 10], "f4")
        return start, goal, controls.astype("f4"), costmap, np.zeros(n, "f4")

    def mesh_ranges(self):
        """A 16-beam lidar above rolling ground."""
        side = self.size(16, 4) + 1
        y, x = 20 * np.indices((side, side)) / (side - 1) - 10
        ground = np.dstack([x, y, 0.5 * np.sin(0.6 * x) * np.cos(0.4 * y) - 1.5])
        vertices = (ground + self.rng.normal(0, 0.05, ground.shape)).reshape(-1, 3).astype("f4")
        a = np.arange(side * side).reshape(side, side)[:-1, :-1].ravel()
        faces = np.c_[a, a + 1, a + side, a + 1, a + side + 1, a + side].reshape(-1, 3)
        turn = np.linspace(0, 2 * np.pi, self.size(360, 2), endpoint=False)
        turn, tilt = np.meshgrid(turn, np.radians(np.linspace(-35, -5, 16)))
        rays = np.dstack([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)])
        rays = rays.reshape(-1, 3).astype("f4")
        return rays, vertices, faces.astype("i4"), np.zeros(len(rays), "f4")

    def gaussian_process_mean(self):
        n, known = self.size(2000, 2), self.size(500, 2)
        queries, samples = self.rng.random((n, 4)), self.rng.random((known, 4))
        lengths = np.array([0.3, 0.5, 0.4, 0.8])
        return queries, samples, self.rng.normal(size=known), lengths, np.zeros(n)
