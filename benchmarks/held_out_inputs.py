"""Arguments for the held-out kernels."""

import inputs
import numpy as np


class Inputs(inputs.Inputs):
    def erode(self):
        return self.picture(), self.blank("u1")

    def census(self):
        return self.picture(), self.blank("i4")

    def fir(self):
        n = self.size(200_000)
        return self.floats(n + 63), self.floats(64), np.zeros(n, "f4")

    def hue(self):
        return self.grey()[0], self.blank()

    def orientation(self):
        return self.picture().astype("f4"), self.blank(), self.blank()

    def undistort(self):
        return self.picture(), self.blank("u1")

    def particle_weights(self):
        n = self.size(5000)
        poses = self.floats(n, 3) * np.array([600, 400, 6.28], "f4")
        beams = self.floats(90, 2) * np.array([80, 3.14], "f4")
        return poses, beams, Inputs(1).surface(), np.zeros(n, "f4")

    def hamming_match(self):
        n = self.size(1000, 2)
        return *self.rng.integers(0, 2**16, (2, n, 16), np.uint16), np.zeros(n, "i4")

    def kepler(self):
        n = self.size(100_000)
        return self.rng.uniform(0, 6.28, n), self.rng.uniform(0, 0.8, n), np.zeros(n)

    def ransac_inliers(self):
        n = self.size(500, 2)
        return self.floats(n, 4), self.floats(self.size(10_000, 2), 3), np.zeros(n, "f4")
