"""Loops that must give an ordered result still use SIMD lanes for what they can."""

import math
import sys

import numpy as np
import psutil
import pytest
from oracle import check, check_raises

import tornado_py as tp

rng = np.random.default_rng(0)


def render(points, colours, depth, image):
    for i in range(len(points)):
        z = points[i, 2]
        x, y = int(points[i, 0] / z * 8 + 8), int(points[i, 1] / z * 8 + 8)
        if 0 <= x < depth.shape[1] and 0 <= y < depth.shape[0] and z < depth[y, x]:
            depth[y, x], image[y, x] = z, colours[i]


def scene(count):
    points = rng.integers((-9, -9, 0), (9, 9, 4), (count, 3)).astype("f4")
    points[:, 2] = 2 ** points[:, 2]  # few depths, so that there are ties
    return points, np.arange(count), np.full((16, 16), 99, "f4"), np.zeros((16, 16), "i8")


def test_the_first_of_the_nearest_points_wins_a_z_buffer():
    task = tp.task(render)
    assert "runs ahead" in task.explain(*scene(1000))
    for count in 0, 5, 255, 256, 257, 1000:
        check(task, "cpu", *scene(count))
    args = scene(1000)
    args[0][700] = math.nan
    check_raises(ValueError, render, "cpu", *args)


def test_a_load_that_runs_ahead_of_its_check_stays_within_its_array():
    def capped(indices, table, out):
        used = 0
        for i in range(len(indices)):
            k = indices[i]
            assert 0 <= k < min(used + 1, 4)
            out[used] = math.exp(table[3] + table[k])
            used += 1 - k

    indices, table = np.zeros(600, "i8"), rng.random(4)
    assert "runs ahead" in tp.task(capped).explain(indices, table, np.zeros(600))
    check(capped, "cpu", indices, table, np.zeros(600))
    indices[300] = 2**39
    check_raises(AssertionError, capped, "cpu", indices, table, np.zeros(600))


def test_no_loop_runs_ahead_of_a_check_that_limits_it():
    def sums(counts, rows, out):
        used = 0
        for i in range(len(counts)):
            count, total = int(counts[i]), math.exp(rows[i, 0])
            assert 0 < count <= 4 and used < len(out)
            for k in range(count):
                total += math.sin(rows[i, k])
            while count != 1:
                count -= 1
            out[used] = total
            used += count + (total < 0)

    counts, rows = np.full(600, 2), rng.random((600, 4))
    check(sums, "cpu", counts, rows, np.zeros(2000))
    for counts[300] in 2**30, -1:
        check_raises(AssertionError, sums, "cpu", counts, rows, np.zeros(2000))


def test_a_search_of_an_empty_range_may_have_any_limits():
    def least(values, low, high):
        best, at = math.inf, -1
        for i in range(max(low, 0), min(high, len(values))):
            if values[i] < best:
                best, at = values[i], i
        return at

    for limits in (5, 900), (900, 5), (sys.maxsize, -sys.maxsize):
        check(least, "cpu", rng.random(1000), *limits)


def peak(image):
    best, row, column = image[0, 0], 0, 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if image[y, x] > best:
                best, row, column = image[y, x], y, x
    return best, row, column


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8"])
def test_the_first_of_equal_peaks_is_found(dtype):
    task = tp.task(peak)
    assert "reduction by max" in task.explain(np.zeros((300, 70), dtype))
    for shape in (300, 70), (1, 1000), (129, 5):
        image = rng.integers(0, 250, shape).astype(dtype)
        check(task, "cpu", image)
        check(task, "cpu", np.zeros_like(image))
        if image.dtype.kind == "f":
            image[rng.random(shape) < 0.5] = math.nan
            for image[0, 0] in 1, math.nan:
                check(task, "cpu", image)


def test_a_search_raises_only_for_what_it_records(monkeypatch):
    def label_of_least(values, labels):
        best, label = math.inf, -1
        for i in range(len(values)):
            if values[i] < best:
                best, label = values[i], labels[i]
        return label

    monkeypatch.setattr("tornado_py.jit.passes.batches._GAIN", math.inf)
    check(label_of_least, "cpu", np.arange(1000.0), np.arange(7, 10))
    check_raises(IndexError, label_of_least, "cpu", -np.arange(1000.0), np.arange(7, 10))


def test_a_guarded_minimum_is_a_reduction():
    @tp.task
    def nearest(depths):
        best = np.float32(9)
        for i in range(len(depths)):
            if depths[i] > 0.5 and depths[i] < best:
                best = depths[i]
        return best

    depths = rng.random(1000, "f4")
    depths[::7] = math.nan
    assert "reduction by min" in nearest.explain(depths)
    check(nearest, "cpu", depths)


def warping_costs(query, templates, lengths, costs):
    for t in tp.prange(len(templates)):
        table = np.full((len(query) + 1, lengths[t] + 1), np.inf)
        table[0, 0] = 0.0
        for i in range(1, len(query) + 1):
            for j in range(1, lengths[t] + 1):
                before = min(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
                table[i, j] = before + abs(query[i - 1] - templates[t, j - 1])
        costs[t] = table[-1, -1]


def test_threads_have_scratch_arrays_of_any_size(monkeypatch):
    monkeypatch.setattr("tornado_py.jit.passes.threads._BLOCK_WORK", 256)
    task = tp.task(warping_costs)
    args = rng.random(30), rng.random((20, 50)), rng.integers(0, 51, 20), np.zeros(20)
    assert "split over threads" in task.explain(*args).splitlines()[2]
    check(task, "cpu", *args)
    args[2][7] = 2**50
    check_raises(MemoryError, warping_costs, "cpu", *args)


def test_scratch_arrays_are_freed_even_after_an_error():
    @tp.task
    def fill(sizes, out):
        for i in tp.prange(len(sizes)):
            scratch = np.full(sizes[i], 1.0)
            out[i] = scratch.sum()

    sizes, process = np.array([2**22, 2**23]), psutil.Process()
    fill(sizes, np.zeros(2))
    before = process.memory_info().rss
    for _ in range(5):
        fill(sizes, np.zeros(2))
        with pytest.raises(IndexError):
            fill(sizes, np.zeros(1))
    assert process.memory_info().rss - before < 2**27


def test_a_rotated_index_is_parallel_only_while_it_does_not_come_round(device):
    @tp.task
    def stream(src, shifts, period, dst):
        for x in range(src.shape[1]):
            for k in range(len(shifts)):
                dst[k, (x + shifts[k]) % period] = src[k, x] * 2

    src, shifts = rng.random((3, 200)), np.array([-1, 0, 7])
    assert "in order if the arguments" in stream.explain(src, shifts, 200, 0 * src)
    for period in 200, 199, 3, -5:
        check(stream, device, src, shifts, period, 0 * src)
