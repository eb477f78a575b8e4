"""Arguments for the later kernels."""

import inputs
import numpy as np


class Inputs(inputs.Inputs):
    def _transforms(self, count):
        """Small turns about z, and shifts, as 3x4 matrices."""
        angle = self.rng.uniform(-0.5, 0.5, count)
        m = np.tile(np.eye(3, 4), (count, 1, 1))
        m[:, 0, 0] = m[:, 1, 1] = np.cos(angle)
        m[:, 0, 1], m[:, 1, 0] = -np.sin(angle), np.sin(angle)
        m[:, :, 3] = self.rng.uniform(-0.5, 0.5, (count, 3))
        return m

    def non_local_means(self):
        src = self.picture()[::3, ::3].copy()
        return src, np.zeros_like(src)

    def demosaic(self):
        raw = Inputs(3 * self.scale).picture().astype("u2") * 16
        return raw, np.zeros((*raw.shape, 3), "u1")

    def template_match(self):
        out = np.zeros((self.size(240, 2), self.size(320, 2)), "f4")
        image = self.picture()[: out.shape[0] + 10, : out.shape[1] + 10].copy()
        template = image[:11, :11].astype("f4")
        template -= template.mean()
        return image, template / np.linalg.norm(template), out

    def patch_flow(self):
        def texture(y, x):
            waves = np.sin(0.5 * x + np.sin(0.13 * y)) + np.cos(0.45 * y + np.sin(0.17 * x))
            return (128 + 50 * waves).astype("f4")

        n, (h, w) = self.size(5000), self.frame
        y, x = np.indices(self.frame)
        after = texture(y - 1.5 * np.sin(x / 90), x - 1.5 * np.cos(y / 70))
        points = self.rng.integers(6, (w - 6, h - 6), (n, 2)).astype("i4")
        return texture(y, x), after, points, np.zeros((n, 2), "f4")

    def hough_lines(self):
        points = np.argwhere(self.rng.random(self.frame) < 0.1)[:, ::-1].astype("i4", order="C")
        angle = np.radians(np.arange(180))
        # Ten bits keep the sums exact, so that rounding cannot move a vote to the next bin.
        normals = (np.rint(1024 * np.c_[np.cos(angle), np.sin(angle)]) / 1024).astype("f4")
        return points, normals, np.zeros((180, 2 * int(np.hypot(*self.frame)) + 3), "i4")

    def laser_scan(self):
        n = self.size(150)
        walls = (self.rng.random((64, 64)) < 0.15).repeat(8, 0).repeat(8, 1).astype("u1")
        free = np.argwhere(walls == 0)[:, ::-1]
        poses = self.floats(n + 1, 3) * np.array([0.99, 0.99, 6.28], "f4")
        poses[:, :2] += self.rng.choice(free, n + 1)
        return walls, poses, np.zeros((n + 1, 360), "f4")

    def skinning(self):
        n = self.size(300_000)
        # Neighbouring vertices of a mesh hang on the same few bones.
        joints = (np.arange(n)[:, None] * 60 // n + self.rng.integers(0, 5, (n, 4))).astype("i4")
        weights = self.rng.dirichlet(np.ones(4), n).astype("f4")
        bones = self._transforms(64).astype("f4")
        return self.floats(n, 3), joints, weights, bones, np.zeros((n, 3), "f4")

    def forward_kinematics(self):
        n = self.size(50_000)
        twist = np.radians([90, 0, 0, 90, -90, 0])
        a, d = [0, -0.425, -0.392, 0, 0, 0], [0.089, 0, 0, 0.109, 0.095, 0.082]
        links = np.column_stack([a, d, np.cos(twist), np.sin(twist)])
        return links, self.rng.uniform(-np.pi, np.pi, (n, 6)), np.zeros((n, 3))

    def reprojection_cost(self):
        n = self.size(100_000)
        cameras, points = self._transforms(100), self.rng.uniform((-2, -2, 3), (2, 2, 8), (n, 3))
        camera, point = self.rng.integers(0, 100, 5 * n), np.arange(n).repeat(5)
        seen = np.einsum("nij,nj->ni", cameras[camera], np.c_[points, np.ones(n)][point])
        pixels = 525 * seen[:, :2] / seen[:, 2:] + self.rng.normal(size=(5 * n, 2))
        return cameras, points, np.c_[camera, point].astype("i4"), pixels, np.zeros(1)

    def splat_points(self):
        points = (self.cloud().reshape(-1, 3) + np.array([1.5, 1.5, 0], "f4")) * 40
        return points, np.zeros((128, 128, 128), "f4")
