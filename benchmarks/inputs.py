"""Arguments for each kernel. A scale of 1 is the usual size, and 10 is ten times the work."""

import numpy as np

MEMORY_BOUND = {"saxpy", "dot", "sgemv", "spmv", "rotate", "depth_to_metres", "jacobi"}
CIRCLE = [(0, 3), (1, 3), (2, 2), (3, 1), (3, 0), (3, -1), (2, -2), (1, -3)]


class Inputs:
    def __init__(self, scale):
        self.scale = scale
        self.rng = np.random.default_rng(0)
        self.frame = self.size(480, 2), self.size(640, 2)

    def size(self, usual, power=1):
        return round(usual * self.scale ** (1 / power))

    def floats(self, *shape, low=0.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype("f4")

    def surface(self):
        y, x = np.indices(self.frame) / np.array(self.frame)[:, None, None]
        return (2 + 0.4 * np.sin(7 * x) * np.cos(5 * y)).astype("f4")

    def picture(self):
        return (self.surface() * 80 + self.rng.integers(0, 30, self.frame)).astype("u1")

    def cloud(self):
        y, x = np.indices(self.frame) / np.array(self.frame)[:, None, None] - 0.5
        return (np.dstack([x, y, np.ones_like(x)]) * self.surface()[..., None]).astype("f4")

    def blank(self, dtype="f4"):
        return np.zeros(self.frame, dtype)

    def saxpy(self):
        n = self.size(2**21)
        return np.float32(1.5), self.floats(n), self.floats(n), np.zeros(n, "f4")

    def dot(self):
        return *self.saxpy()[1:3], np.zeros(1, "f4")

    def sgemv(self):
        n = self.size(2000, 2)
        return self.floats(n, n), self.floats(n), np.zeros(n, "f4")

    def spmv(self):
        n = self.size(100_000)
        starts = np.r_[0, np.cumsum(self.rng.integers(4, 28, n))].astype("i4")
        rows = np.repeat(np.arange(n), np.diff(starts))
        columns = ((rows + self.rng.integers(-2000, 2000, len(rows))) % n).astype("i4")
        return starts, columns, self.floats(len(rows)), self.floats(n), np.zeros(n, "f4")

    def rotate(self):
        h, w = self.size(1080, 2), self.size(1920, 2)
        return self.floats(h, w), np.zeros((w, h), "f4")

    def depth_to_metres(self):
        return (self.surface() * 5000).astype("u2"), self.blank()

    def jacobi(self):
        n = self.size(1000, 2)
        return self.rng.random((n, n)), np.zeros((n, n))

    def sgemm(self):
        n = self.size(384, 3)
        return self.floats(n, n), self.floats(n, n), np.zeros((n, n), "f4")

    def nbody(self):
        n = self.size(2048, 2)
        return self.floats(n, 4), np.zeros((n, 3), "f4")

    def blackscholes(self):
        n = self.size(500_000)
        return (
            *(self.floats(n, low=1, high=top) for top in (30, 100, 10)),
            self.floats(n),
            self.floats(n),
        )

    def dft(self):
        return tuple(self.floats(self.size(1024, 2), low=-1) for _ in range(4))

    def mandelbrot(self):
        return (self.blank("i4"),)

    def montecarlo(self):
        return (np.zeros(self.size(200_000), "i4"),)

    def convolution(self):
        return self.surface(), self.floats(7, 7), self.blank()

    def bilateral(self):
        return self.surface() * (self.rng.random(self.frame) > 0.1), self.blank()

    def integrate(self):
        n, (h, w) = self.size(192, 3), self.frame
        lens = np.array([[0.8 * w, 0, w / 2], [0, 0.8 * w, h / 2], [0, 0, 1]])
        placement = np.c_[np.eye(3) * 3 / n + 0.1 / n, [-1.5, -1.5, 0]]
        return *np.zeros((2, n, n, n), "f4"), self.surface(), (lens @ placement).astype("f4")

    def raycast(self):
        z, y, x = np.indices((128,) * 3, "f4")
        distance = 90 + 15 * np.sin(x / 9) * np.cos(y / 11) - z
        return np.clip(distance / 6, -1, 1), np.zeros((self.size(240, 2), self.size(320, 2)), "f4")

    def icp(self):
        facing = np.zeros((*self.frame, 3), "f4") + np.array([0.1, 0.2, -0.97], "f4")
        motion = (np.eye(4) + self.rng.uniform(-0.01, 0.01, (4, 4))).astype("f4")
        return self.cloud(), self.cloud(), facing, motion, np.zeros(5, "f4")

    def normals(self):
        return self.cloud(), np.zeros((*self.frame, 3), "f4")

    def grey(self):
        return np.dstack([self.picture() for _ in range(3)]), self.blank("u1")

    def sobel(self):
        return self.picture(), self.blank("u1")

    def corners(self):
        half = np.array(CIRCLE, "i4")
        return self.picture(), np.r_[half, -half], self.blank("u1")

    def stereo(self):
        left = self.picture()
        return left, np.roll(left, -5, axis=1), self.blank("u1")

    def warp(self):
        m = np.array([[0.95, 0.1, -8], [-0.1, 0.95, 20], [1e-5, 2e-5, 1]], "f4")
        return self.surface(), m, self.blank()

    def nearest_centre(self):
        n = self.size(100_000)
        return self.floats(n, 3), self.floats(32, 3), np.zeros(n, "i4")

    def histogram(self):
        return self.picture(), np.zeros(256, "i4")

    def haversine(self):
        n = self.size(200_000)
        return self.rng.uniform(-1.2, 1.2, n), self.rng.uniform(-2, 2, n), np.zeros(n)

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
