"""Loops run in parallel exactly when that gives the plain loop's result."""

import math

import numpy as np
import pytest
from oracle import check

import tornado_py as tp

RNG = np.random.default_rng(3)


def fate(task, *args):
    """What `explain` says about the first loop."""
    return task.explain(*args).splitlines()[2].strip()


def plain_range(a, w, k):
    for i in range(len(a)):
        a[i] = a[i] * 2 + 1


def flattened(a, w, k):
    for y in range(len(a) // w):
        for x in range(w):
            a[y * w + x] = a[y * w + x] ** 2 + y


def interleaved(a, w, k):
    for i in range(len(a) // 2):
        a[2 * i], a[2 * i + 1] = a[2 * i + 1], a[2 * i]


def tiled(a, w, k):
    for start in range(0, len(a), 32):
        for i in range(start, min(start + 32, len(a))):
            a[i] = np.sqrt(a[i])


def stepped_by_argument(a, w, k):
    for i in range(20):
        a[i * k] = a[i * k] / 2 + i


def from_argument(a, w, k):
    for i in range(k - 1, len(a)):
        a[i] = a[i] / 2 + i


@pytest.mark.parametrize(
    "function", [plain_range, flattened, interleaved, tiled, stepped_by_argument, from_argument]
)
def test_independent_loops_are_found(device, function):
    task = tp.task(function)
    assert not fate(task, np.zeros(600), 30, 1).startswith("runs in order,")
    for k in (3, 0, -25):  # for some of these, iterations do meet
        check(task, device, RNG.random(600), 30, k)


def prefix_sum(a):
    for i in tp.prange(1, len(a)):
        a[i] += a[i - 1]


def halving(a):
    for i in tp.prange(len(a)):
        a[i // 2] = i


def mirror(a):
    for i in tp.prange(len(a)):
        a[i] = a[-1 - i] + 1


def running_state(a):
    state = 0.0
    for i in tp.prange(len(a)):
        state = state / 2 + a[i]
        a[i] = state


def compaction(a):
    count = 0
    for i in tp.prange(len(a)):
        if a[i] > 0.5:
            a[count] = i
            count += 1


def depth_buffer(a):
    for i in tp.prange(10, len(a)):
        pixel = int(a[i] * 10)
        if a[i] < a[pixel]:
            a[pixel] = a[i]


def best_index(a):
    best = 0
    for i in tp.prange(len(a)):
        if a[i] > a[best]:
            best = i
    return best


def shared_scratch(a):
    scratch = np.zeros(2)
    for i in tp.prange(len(a)):
        scratch[i % 2] = a[i]
        a[i] = scratch[0] + scratch[1]


@pytest.mark.parametrize(
    "function",
    [
        prefix_sum,
        halving,
        mirror,
        running_state,
        compaction,
        depth_buffer,
        best_index,
        shared_scratch,
    ],
)
def test_a_prange_that_depends_on_its_order_runs_in_order(device, function):
    task = tp.task(function)
    assert fate(task, np.zeros(300)).startswith("runs in order, because")
    check(task, device, RNG.random(300))


def test_a_counter_that_is_taken_apart(device):
    def unflatten(out):
        for i in range(out.size):
            y, x = divmod(i, out.shape[1])
            out[y, x] = out[y, x] * x + y

    task = tp.task(unflatten)
    assert fate(task, np.zeros((9, 31))).startswith("parallel")
    check(task, device, RNG.random((9, 31)))


def test_offsets_that_are_read_inside_the_loop(device):
    def paste(tiles, corners, out):
        for n in range(len(tiles)):
            for x in range(tiles.shape[1]):
                out[corners[n, 0], corners[n, 1] + x] = tiles[n, x]

    task, tiles = tp.task(paste), RNG.random((3, 40))
    corners = np.array([[0, 5], [1, -45], [2, -20]])
    check(task, device, tiles, corners, np.zeros((3, 60)))
    check(task, device, tiles[:, :0], corners[:0], np.zeros((3, 60)))
    inner = task.explain(tiles, corners, np.zeros((3, 60))).partition("for x in")[2]
    assert inner.splitlines()[1].strip().startswith(("independent", "parallel"))


def test_only_prange_is_trusted_with_indices_from_data(device):
    def with_range(where, out):
        for i in range(len(where)):
            out[where[i]] = i

    def with_prange(where, out):
        for i in tp.prange(len(where)):
            out[where[i]] = i

    check(with_range, device, RNG.integers(0, 9, 500), np.zeros(9))
    check(with_prange, device, RNG.permutation(500), np.zeros(500))
    assert "on trust" in tp.task(with_prange).explain(np.arange(5), np.zeros(5))


def test_reductions_of_every_kind(device):
    def summarise(a, n):
        total, product, low, high, bits, seen, left = 0.0, 1, np.inf, -1, 0, False, 729
        for i in tp.prange(len(a)):
            total -= a[i]
            if a[i] < low:
                low = a[i]
            high = max(int(n[i]), high)
            bits ^= int(n[i])
            if n[i] == 77:
                seen = True
                product *= -1
        for _ in tp.prange(5):
            left //= 3
        return total, product, low, high, bits, seen, left

    task, a = tp.task(summarise), RNG.random(3001)
    a[5] = np.nan
    assert check(task, device, a, RNG.integers(0, 99, 3001))[-1] == 3
    assert fate(task, a, np.arange(3)).startswith("parallel")


@tp.task
def total(a):
    result = 0.0
    for i in tp.prange(len(a)):
        result += a[i]
    return result


@pytest.mark.large
def test_long_float32_sums_are_accurate(device):
    assert total.on(device)(np.ones(20_000_000, "f4")) == 20_000_000
    a = RNG.random(300_000).astype("f4")
    exact = math.fsum(a.tolist())
    assert abs(total.on(device)(a) - exact) <= max(
        abs(np.cumsum(a)[-1] - exact), np.spacing(np.float32(exact))
    )


def test_the_number_of_threads_does_not_change_a_sum(monkeypatch):
    a, sums = RNG.standard_normal(1_000_003).astype("f4"), set()
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("TORNADO_PY_NUM_THREADS", threads)
        with tp.Runtime(tp.Platform.detect()):
            sums |= {total.on("cpu")(a).tobytes() for _ in range(5)}
    assert len(sums) == 1


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8"])
@pytest.mark.large
def test_every_iteration_updates_one_element(device, dtype):
    @tp.task(device=device)
    def count(out, n):
        for _ in tp.prange(n):
            out[1] += 1

    out = np.zeros(2, dtype)
    count(out, 10**6)
    assert out.tolist() == [0, 10**6]


@tp.task
def scatter(bins, values, counts, sums, peaks, rounds):
    for i in tp.prange(len(bins)):
        value = values[i]
        for _ in range(rounds):
            value = np.floor(np.sqrt(value * value) + np.exp(-value - 50))
        counts[bins[i]] += 1
        sums[bins[i]] = sums[bins[i]] + value
        peaks[bins[i]] = max(peaks[bins[i]], value)


@pytest.mark.parametrize("dtype", ["u2", "i4", "i8"])
def test_scatters_lose_no_update(device, dtype):
    bins, values = RNG.integers(0, 7, 10_000), RNG.integers(0, 50, 10_000).astype("f4")
    counts, sums, peaks = np.zeros(7, dtype), np.zeros(7, "f4"), np.zeros(7, "f4")
    scatter.on(device)(bins, values, counts, sums, peaks, 3)
    assert (counts == np.bincount(bins)).all()
    assert (sums == np.bincount(bins, values)).all()
    assert (peaks == 49).all()


@pytest.mark.parametrize("shape", [(256, 256), (257, 256), (256, 260)])
def test_large_grids_cover_every_iteration_once(device, shape):
    @tp.task(device=device)
    def bump(a):
        for y in tp.prange(1, a.shape[0] - 1):
            for x in tp.prange(a.shape[1]):
                a[y, x] += x

    a = np.zeros((shape[0] + 2, shape[1]), "i4")
    bump(a)
    assert (a[1:-1] == np.arange(shape[1])).all()
    assert not a[[0, -1]].any()


def test_every_size_around_the_vector_width(device):
    def blur(src, dst):
        h, w = src.shape
        for y in tp.prange(h):
            for x in tp.prange(w):
                acc = 0
                for dx in range(-2, 3):
                    acc += int(src[max(y - 1, 0), min(max(x + dx, 0), w - 1)])
                if acc % 3:
                    dst[y, x] += acc

    task = tp.task(blur)
    for width in range(5, 75):
        check(task, device, RNG.integers(0, 256, (2, width), "u1"), np.ones((2, width), "i4"))


@pytest.mark.parametrize("bins", [16, 200])
@pytest.mark.large
def test_histograms_of_any_size(device, bins):
    @tp.task(device=device)
    def joint(a, b, counts):
        for i in range(len(a)):
            counts[a[i], b[i]] += 1

    a, b = RNG.integers(0, bins, (2, 2_000_000), np.uint8)
    counts = np.ones((bins, 2 * bins), "i4")
    joint(a, b, counts[:, ::2])
    assert (counts[:, ::2].ravel() == 1 + np.bincount(a.astype(int) * bins + b)).all()
    assert (counts[:, 1::2] == 1).all()


@pytest.mark.parametrize("limit", [1, 24])
def test_work_groups_stay_within_a_kernel_s_own_limit(opencl, monkeypatch, limit):
    from tornado_py.devices.opencl.driver import OpenCLDriver as Driver

    def double_and_sum(a):
        total = 0
        for y in tp.prange(a.shape[0]):
            for x in tp.prange(a.shape[1]):
                a[y, x] *= 2
        for x in tp.prange(a.shape[1]):
            total += a[1, x]
        return total

    groups, launch = [], Driver.launch

    def recording(self, kernel, buffers, words, shape):
        groups.append(math.prod(shape.group))
        launch(self, kernel, buffers, words, shape)

    monkeypatch.setattr(Driver, "group_limit", lambda self, kernel: limit)
    monkeypatch.setattr(Driver, "launch", recording)
    check(double_and_sum, opencl, RNG.integers(0, 99, (5, 70)))
    assert len(groups) >= 2
    assert max(groups) <= limit


def test_a_matrix_product_shares_loads_between_rows():
    def product(a, b, c):
        for i in range(c.shape[0]):
            for j in range(c.shape[1]):
                total = 0.0
                for k in range(a.shape[1]):
                    total += a[i, k] * b[k, j]
                c[i, j] = total

    args = RNG.random((7, 9)), RNG.random((9, 21)), np.zeros((7, 21))
    check(product, "cpu", *args)
    assert "4 iterations in step" in fate(tp.task(product), *args)


@pytest.mark.parametrize(("rows", "length"), [(70, 9), (5, 9), (70, 1100)])
def test_rows_that_are_compared_with_many_others_run_in_lanes(rows, length, monkeypatch):
    # As after a first call with other sizes. Otherwise, long rows get lanes along them.
    monkeypatch.setattr("tornado_py.jit.passes.expected_trips._FEWEST_STEPS", np.inf)

    def nearest(a, b, out):
        for i in tp.prange(len(a)):
            best = np.inf
            for j in range(len(b)):
                distance = 0.0
                for k in range(a.shape[1]):
                    distance += abs(a[i, k] - b[j, k])
                if distance < best:
                    best, out[i] = distance, j

    args = RNG.random((rows, length)), RNG.random((5, length)), np.zeros(rows, "i4")
    check(nearest, "cpu", *args)
    assert "vectorised" in fate(tp.task(nearest), *args)


def flat_index(a, out, width):
    for i in tp.prange(a.size):
        y, x = divmod(i, width)
        out[y, x] = a[y, min(x + 1, width - 1)]


def mirrored_border(a, out, width):
    for y in tp.prange(len(a)):
        for x in range(width):
            for d in range(-2, 3):
                near = x + d
                if near < 0:
                    near = -near
                elif near >= width:
                    near = 2 * width - 2 - near
                out[y, x] += a[y, near]


@pytest.mark.parametrize("function", [flat_index, mirrored_border])
def test_rows_are_read_whole(function):
    args = RNG.random((9, 50)), np.zeros((9, 50)), 50
    check(function, "cpu", *args)
    explained = tp.task(function).explain(*args)
    assert "vectorised" in explained and "lane by lane" not in explained


def test_looking_for_signals_leaves_every_lane_as_it_was():
    @tp.task
    def climb(start, limit, out):
        for i in tp.prange(len(start)):
            a, b, c = start[i], start[i] * 2, start[i] * 3
            while a < limit:  # long enough to be interrupted several times
                a, b, c = a + 1, b + 2, c - 1
            out[i] = a + b + c

    start, limit, out = np.arange(16.0), 5e7, np.zeros(16)
    climb(start, limit, out)
    assert out.tolist() == (6 * start + 2 * (limit - start)).tolist()


@pytest.mark.parametrize("side", [6, 40])
def test_several_scattered_updates_in_each_iteration(device, side):
    def spread(points, counts, highest):
        for i in range(len(points)):
            y, x = points[i, 0], points[i, 1]
            for dy in range(2):
                counts[y - dy, x, 0] += i
                highest[x, y] = max(highest[x, y], i + dy)
                if i % 3:
                    counts[y, x - dy, 1] += 1
                    counts[x, y, 2] -= 2

    points = np.random.default_rng(3).integers(0, side, (300, 2), "i4")
    check(spread, device, points, np.zeros((side, side, 3), "i4"), np.zeros((side, side), "i4"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i8"])
@pytest.mark.parametrize("width", [2, 3, 4])
def test_whole_rows_are_gathered_and_read_in_runs(dtype, width):
    def mixed(rows, order, out):
        for i in tp.prange(len(out)):
            for k in range(rows.shape[1]):
                if order[i] != 7:
                    out[i] += (k + 1) * rows[order[i], k]
                out[i] -= (k + 9) * rows[i, k]

    rng = np.random.default_rng(4)
    rows = rng.integers(0, 50, (101, width)).astype(dtype)
    check(mixed, "cpu", rows, rng.integers(-101, 101, 101, "i4"), np.zeros(101, dtype))


def test_a_short_window_around_a_point_gets_no_more_lanes_than_it_fills():
    def patches(image, corners, out):
        for i in tp.prange(len(corners)):
            for x in range(max(corners[i] - 2, 0), min(corners[i] + 3, len(image))):
                out[i] += image[x]

    args = np.arange(90, dtype="f4"), np.arange(90, dtype="i4"), np.zeros(90, "f4")
    check(patches, "cpu", *args)
    assert "vectorised" not in tp.task(patches).explain(*args).partition("for x")[2]


def guarded_ends(a, out, _):
    for y in tp.prange(a.shape[0]):
        n, least = a.shape[1], 999
        for x in range(n):
            value = int(a[y, x]) + (7 if x == 1 else 0) + (3 if x != n - 1 else 0)
            if x > 1:
                value += int(a[y, x - 2])
            if x + 1 >= n:
                value *= 2
            out[y, x], least = value, min(least, value)
        out[y, 0] = least


def clamped_by_data(a, out, shifts):
    for y in tp.prange(a.shape[0]):
        for x in tp.prange(a.shape[1]):
            out[y, x] = a[y, min(max(x + shifts[y], 5), a.shape[1] - 3)]
            out[y, x] += a[y, max(min(x - shifts[y], 40), -2)]


def every_sixth_byte(a, out, _):
    for y in tp.prange(a.shape[0]):
        for x in tp.prange(a.shape[1] // 7):
            out[y, x] = int(a[y, 6 * x + 1]) - int(a[y, a.shape[1] - 1 - 7 * x])


@pytest.mark.parametrize("function", [guarded_ends, clamped_by_data, every_sixth_byte])
def test_ends_clamps_and_long_steps_in_simd_lanes(function):
    task, shifts = tp.task(function), RNG.integers(-30, 30, 9)
    for width in (41, 64, 113, 350):
        args = RNG.integers(0, 256, (9, width), np.uint8), np.zeros((9, width), int), shifts
        check(task, "cpu", *args)
    assert "vectorised" in task.explain(*args)
    assert "gathers" not in task.explain(*args)
