"""The CPU's shortcuts give Python's answer, also for arguments that they were not made for."""

import math

import numpy as np
import pytest
from oracle import check, check_raises

import tornado_py as tp

rng = np.random.default_rng(0)


def pixels(*shape):
    return rng.integers(0, 256, shape, "u1")


def window_sum(src, weights, radius, out):
    h, w = src.shape
    for y in tp.prange(h):
        for x in range(w):
            total = 0
            for j in range(-radius, radius + 1):
                for i in range(weights.shape[1]):
                    pixel = src[min(max(y + j, 0), h - 1), min(x + i, w - 1)]
                    total += int(pixel) * int(weights[j + radius, i])
            out[y, x] = total


def test_a_window_is_compiled_in_and_others_need_no_new_code():
    task, src, out = tp.task(window_sum), pixels(9, 41), np.zeros((9, 41), "i8")
    assert "unrolled" in task.explain(src, pixels(3, 5), 1, out)
    for weights, radius in [
        (pixels(3, 5), 1),
        (pixels(5, 5), 2),
        (pixels(3, 6), 1),
        (pixels(3, 9)[:, :5], 1),
        (pixels(3, 5), -1),
    ]:
        check(task, "cpu", src, weights, radius, out)
    report = tp.TaskSchedule().task(task, src, pixels(7, 7), 3, out, device="cpu").execute()
    assert [event.kind for event in report.events] == ["task"]
    with pytest.raises(IndexError):
        task(src, pixels(2, 5), 1, out)


def fields(records, matrices, out):
    for i in tp.prange(len(out)):
        x = records[i, 5] * matrices[i, 0, 2] + records[i, 2] * matrices[i, 0, 0]
        y = records[i, 3] * matrices[i, 2, 1] - records[i, 0] * matrices[i, 2, 2]
        out[i] = math.sqrt(abs(np.float32(x) * np.float32(y)))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_the_fields_of_records_are_read_together(dtype):
    def arguments(length, rows):
        shapes = (301, length), (301, rows, 3)
        return *(rng.integers(0, 10, shape).astype(dtype) for shape in shapes), np.zeros(301, "f4")

    task = tp.task(fields)
    for length, rows in (6, 3), (7, 3), (6, 5):
        check(task, "cpu", *arguments(length, rows))
    check_raises(IndexError, fields, "cpu", *arguments(5, 3))


def test_a_field_before_the_first_is_the_last():
    def neighbours(records, turn, out):
        j = turn & 1
        for i in tp.prange(len(records)):
            out[i] = np.exp(records[i, j]) + np.sqrt(records[i, j - 1]) + records[i, 6]

    check(neighbours, "cpu", rng.random((300, 9), "f4"), 0, np.zeros(300, "f4"))


def look_up(src, tables, out):
    for y in tp.prange(src.shape[0]):
        for x in range(src.shape[1]):
            if x % 7:
                out[y, x] = tables[y, src[y, x]]


@pytest.mark.parametrize("dtype", ["u1", "i1", "?"])
def test_tables_of_bytes_may_have_any_size(dtype):
    task, src = tp.task(look_up), np.array([rng.permutation(300) % 256 for _ in range(3)], "u1")
    for size in 256, 300, 255, 10:
        tables = pixels(3, size) * (rng.random((3, size)) < 0.7)
        check(task, "cpu", src % np.uint8(min(size, 255)), tables.astype(dtype), src.astype(dtype))
    check(task, "cpu", src, pixels(3, 256).astype(dtype), src.astype(dtype))
    with pytest.raises(IndexError):
        task(np.full_like(src, 255), pixels(3, 255).astype(dtype), src.astype(dtype))


def threshold(src, limit, out):
    for i in tp.prange(len(src)):
        out[i] = (src[i] > limit) + 2 * (limit >= int(src[i])) + 4 * (int(src[i]) == limit)


def test_a_threshold_may_lie_beyond_the_pixels():
    task, src = tp.task(threshold), np.arange(256, dtype="u1")
    for limit in -(2**20), -1, 0, 100, 255, 256, 2**16, 2**16 + 5:
        check(task, "cpu", src, limit, np.zeros(256, "u1"))


def whole_parts(values, out):
    for i in tp.prange(len(values)):
        out[i, 0] = values[i] - int(values[i])
        out[i, 1] = math.copysign(1, float(int(values[i])))
        out[i, 2] = values[i] - math.floor(values[i])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_int_turns_back_into_the_same_float(device, dtype):
    values = np.tile(np.array([-0.5, -0.0, 0.75, -2.25, 3e9 + 0.5, -7e17], dtype), 7)
    check(whole_parts, device, values, np.zeros((42, 3), dtype))
    values[20] = math.nan
    check_raises(ValueError, whole_parts, device, values, np.zeros((42, 3), dtype))


def test_an_unchecked_cast_to_an_integer_leaves_no_nan():
    def through_integers(values):
        return values.astype(np.int64).astype(np.float64)

    check(through_integers, "cpu", np.tile([math.nan, math.inf, -1e30, 2.5], 10))


def test_the_last_vector_repeats_nothing_that_would_count_twice():
    @tp.task
    def grow(src, dst):
        for i in tp.prange(len(dst)):
            if src[i] > 10:
                dst[i] = src[i] * 3 + 1

    for length in 33, 47, 100:
        values = rng.integers(0, 99, length).astype("i4")
        check(grow, "cpu", values, np.zeros_like(values))
        check(grow, "cpu", values, values)


def upsample(chroma, shift, out):
    for y in tp.prange(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = int(chroma[y // 2, (x + shift) // 2, 1]) - int(chroma[y // 2, x // 2, 0])


def test_halved_indices_are_read_as_runs():
    task, chroma, out = tp.task(upsample), pixels(2, 40, 2), np.zeros((4, 77), "i4")
    assert "gathers" not in task.explain(chroma, 0, out)
    for shift in 0, 1, 3, -5:
        check(task, "cpu", chroma, shift, out)
    check_raises(IndexError, upsample, "cpu", chroma, 4, out)


def test_a_clamped_index_fails_only_on_an_empty_axis(device):
    def sample(table, places, out):
        for i in tp.prange(len(places)):
            if places[i] != 0:
                out[i] = table[min(max(places[i], 0), len(table) - 1)]

    places = rng.integers(-9, 9, 50)
    check(sample, device, rng.random(4), places, np.zeros(50))
    check(sample, device, np.zeros(0), 0 * places, np.zeros(50))
    assert "size 0" in str(
        check_raises(IndexError, sample, device, np.zeros(0), places, places * 1.0)
    )


def test_a_few_long_rows_get_lanes_along_them():
    @tp.task
    def row_peaks(rows, out):
        for i in tp.prange(len(rows)):
            best, at = rows[i, 0], 0
            for j in range(rows.shape[1]):
                if rows[i, j] > best:
                    best, at = rows[i, j], j
            out[i] = at

    rows = rng.random((3, 50_000), "f4")
    assert "gathers" not in row_peaks.explain(rows, np.zeros(3, "i8"))
    for array in rows, rng.random((100, 7), "f4"):
        check(row_peaks, "cpu", array, np.zeros(len(array), "i8"))


@pytest.mark.parametrize("largest", [100, 2**31 - 1, 2**31, 2**60])
def test_lanes_divide_integers_of_any_size(largest):
    def divide(whole, real, by, out):
        for i in tp.prange(len(whole)):
            out[0, i], out[1, i] = divmod(whole[i], by)
            out[2, i], out[3, i] = int(real[i]) % by, whole[i] % 7

    whole = rng.integers(-100, 100, 70)
    whole[[5, 40]] = largest, -largest - 1
    task = tp.task(divide)
    for by in 36, -7, -1, 2**40:
        check(task, "cpu", whole, whole * 1.25, by, np.zeros((4, 70), "i8"))


@pytest.mark.parametrize("step", [1, 2])
def test_a_missing_channel_fails_only_where_it_is_read(step):
    def alpha(src, wanted, out):
        for i in tp.prange(len(out)):
            if wanted[i]:
                out[i] = src[i // step, 3]

    args = pixels(100, 2), np.zeros(100, bool), pixels(100)
    check(alpha, "cpu", *args)
    args[1][50] = True
    check_raises(IndexError, alpha, "cpu", *args)


def test_the_length_of_a_small_first_call_is_not_compiled_in():
    def project(points, weights, out):
        for i in tp.prange(len(points)):
            for j in range(len(weights)):
                for k in range(weights.shape[1]):
                    out[i, j] += points[i, k] * weights[j, k]

    def code(count):
        task = tp.task(project)
        return task.source("cpu", pixels(count, 9) * 1.0, np.ones((64, 9)), np.zeros((count, 64)))

    assert code(10) == code(11)
