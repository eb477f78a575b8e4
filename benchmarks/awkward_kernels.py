"""Kinds of kernel that are hard to run in SIMD lanes."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64

from tornado_py import prange


def lookup(image, table, out):
    for y in prange(image.shape[0]):
        for x in prange(image.shape[1]):
            out[y, x] = table[i32(image[y, x])]


def table_hamming(queries, known, ones, out):
    for i in prange(queries.shape[0]):
        lowest = 1000
        for j in range(known.shape[0]):
            distance = 0
            for k in range(32):
                distance += i32(ones[i32(queries[i, k] ^ known[j, k])])
            lowest = min(lowest, distance)
        out[i] = lowest


def word_hamming(queries, known, out):
    for i in prange(queries.shape[0]):
        lowest = 1000
        for j in range(known.shape[0]):
            distance = 0
            for k in range(4):
                v = queries[i, k] ^ known[j, k]
                v -= (v >> u64(1)) & u64(0x5555555555555555)
                v = (v & u64(0x3333333333333333)) + ((v >> u64(2)) & u64(0x3333333333333333))
                v = (v + (v >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)
                distance += i32((v * u64(0x0101010101010101)) >> u64(56))
            lowest = min(lowest, distance)
        out[i] = lowest


def lidar(grid, poses, out):
    for p in prange(out.shape[0]):
        for beam in prange(out.shape[1]):
            angle = poses[p, 2] + beam * 2 * math.pi / out.shape[1]
            c, s, reach = math.cos(angle), math.sin(angle), 0.0
            while reach < 100.0:
                x, y = int(poses[p, 0] + reach * c), int(poses[p, 1] + reach * s)
                if x < 0 or y < 0 or x >= grid.shape[1] or y >= grid.shape[0]:
                    break
                if grid[y, x] != 0:
                    break
                reach += 0.5
            out[p, beam] = reach


def splat(points, focal, nearest):
    for i in range(points.shape[0]):
        z = points[i, 2]
        x = int(focal * points[i, 0] / z + f32(0.5) * nearest.shape[1])
        y = int(focal * points[i, 1] / z + f32(0.5) * nearest.shape[0])
        if 0 <= x < nearest.shape[1] and 0 <= y < nearest.shape[0] and z < nearest[y, x]:
            nearest[y, x] = z


def integral(image, sums):
    for y in prange(image.shape[0]):
        total = 0
        for x in range(image.shape[1]):
            total += i32(image[y, x])
            sums[y + 1, x + 1] = total
    for x in prange(image.shape[1]):
        for y in range(image.shape[0]):
            sums[y + 1, x + 1] += sums[y, x + 1]
