"""Ten more kernels, which the compiler was not tuned to. They show whether its gains carry over."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tornado_py import prange


def erode(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            least = 255
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    least = min(
                        least, i32(src[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])
                    )
            out[y, x] = u8(least)


def census(src, out):
    for y in prange(2, src.shape[0] - 2):
        for x in prange(2, src.shape[1] - 2):
            bits = 0
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    bits = bits * 2 + (1 if src[y + dy, x + dx] < src[y, x] else 0)
            out[y, x] = bits


def fir(signal, taps, out):
    for i in prange(out.shape[0]):
        total = f32(0.0)
        for k in range(taps.shape[0]):
            total += taps[k] * signal[i + k]
        out[i] = total


def hue(rgb, out):
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            r, g, b = f32(rgb[y, x, 0]), f32(rgb[y, x, 1]), f32(rgb[y, x, 2])
            top = max(r, max(g, b))
            spread = top - min(r, min(g, b))
            sector = f32(0.0)
            if spread > 0:
                if top == r:
                    sector = (g - b) / spread
                elif top == g:
                    sector = f32(2.0) + (b - r) / spread
                else:
                    sector = f32(4.0) + (r - g) / spread
            out[y, x] = sector * f32(60.0)


def orientation(src, magnitude, angle):
    for y in prange(1, src.shape[0] - 1):
        for x in prange(1, src.shape[1] - 1):
            gx, gy = src[y, x + 1] - src[y, x - 1], src[y + 1, x] - src[y - 1, x]
            magnitude[y, x] = math.sqrt(gx * gx + gy * gy)
            angle[y, x] = math.atan2(gy, gx)


def undistort(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            u, v = (f32(x) - f32(w // 2)) / f32(w), (f32(y) - f32(h // 2)) / f32(w)
            r2 = u * u + v * v
            stretch = (f32(1.0) + r2 * (f32(-0.28) + f32(0.07) * r2)) * f32(w)
            k, j = int(u * stretch + f32(w // 2)), int(v * stretch + f32(h // 2))
            out[y, x] = src[min(max(j, 0), h - 1), min(max(k, 0), w - 1)]


def particle_weights(poses, beams, field, out):
    h, w = field.shape[0], field.shape[1]
    for i in prange(poses.shape[0]):
        score = f32(0.0)
        for k in range(beams.shape[0]):
            heading = poses[i, 2] + beams[k, 1]
            x = int(poses[i, 0] + beams[k, 0] * math.cos(heading))
            y = int(poses[i, 1] + beams[k, 0] * math.sin(heading))
            if x >= 0 and x < w and y >= 0 and y < h:
                score += field[y, x]
        out[i] = score


def _ones(word):
    word = word - ((word >> 1) & 0x5555)
    word = (word & 0x3333) + ((word >> 2) & 0x3333)
    word = (word + (word >> 4)) & 0x0F0F
    return (word + (word >> 8)) & 31


def hamming_match(queries, known, out):
    for i in prange(queries.shape[0]):
        best, lowest = 0, 1000
        for j in range(known.shape[0]):
            distance = 0
            for k in range(16):
                distance += _ones(i32(queries[i, k]) ^ i32(known[j, k]))
            if distance < lowest:
                best, lowest = j, distance
        out[i] = best


def kepler(anomaly, eccentricity, out):
    for i in prange(out.shape[0]):
        e, guess = eccentricity[i], anomaly[i]
        for _ in range(30):
            step = (guess - e * math.sin(guess) - anomaly[i]) / (1.0 - e * math.cos(guess))
            guess -= step
            if abs(step) < 1e-12:
                break
        out[i] = guess


def ransac_inliers(planes, points, out):
    for i in prange(planes.shape[0]):
        count = 0
        for j in range(points.shape[0]):
            gap = (
                planes[i, 0] * points[j, 0]
                + planes[i, 1] * points[j, 1]
                + planes[i, 2] * points[j, 2]
            )
            if abs(gap - planes[i, 3]) < f32(0.05):
                count += 1
        out[i] = f32(count)
