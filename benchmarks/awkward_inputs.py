"""Arguments for the awkward kernels."""

import inputs
import numpy as np


class Inputs(inputs.Inputs):
    def lookup(self):
        return self.picture(), self.rng.permutation(256).astype("u1"), self.blank("u1")

    def descriptors(self):
        return [self.rng.integers(0, 256, (self.size(n, 2), 32), "u1") for n in (500, 1000)]

    def table_hamming(self):
        queries, known = self.descriptors()
        ones = np.array([byte.bit_count() for byte in range(256)], "u1")
        return queries, known, ones, np.zeros(len(queries), "i4")

    def word_hamming(self):
        queries, known = self.descriptors()
        return queries.view("u8"), known.view("u8"), np.zeros(len(queries), "i4")

    def lidar(self):
        grid = (self.rng.random((400, 400)) < 0.01).astype("u1")
        poses = self.rng.uniform(50, 350, (self.size(200, 2), 3))
        return grid, poses, np.zeros((len(poses), self.size(180, 2)))

    def splat(self):
        points = self.floats(self.size(200_000), 3) + np.float32([-0.5, -0.5, 1])
        return points, np.float32(0.8 * self.frame[1]), self.blank() + 99

    def integral(self):
        return self.picture(), np.zeros(np.add(self.frame, 1), "i4")
