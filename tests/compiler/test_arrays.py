"""Views, small local arrays, whole-array expressions, and arrays as people pass them."""

import array
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from oracle import assert_same, check, check_raises

import tornado_py as tp

RNG = np.random.default_rng(2)


def test_geometry_on_rows_and_small_arrays(device):
    def normals(points, pose, centre, out, lengths):
        R, t = pose[:3, :3], pose[:3, 3]
        for y in tp.prange(points.shape[0] - 1):
            for x in tp.prange(points.shape[1] - 1):
                p = points[y, x]
                n = np.cross(points[y, x + 1] - p, points[y + 1, x] - p)
                n /= np.linalg.norm(n)
                if np.dot(n, p - centre) > 0:
                    n = -n
                out[y, x, :] = R @ n + t
                lengths[y, x] = np.sum(np.array([p[0], 2 * p[1], 1]) ** 2) + (R.T @ R).max()

    task, points = tp.task(normals), RNG.random((5, 40, 3))
    args = points, RNG.random((4, 4)), RNG.random(3), np.zeros_like(points), np.zeros((5, 40))
    check(task, device, *args)
    assert "vectorised" in task.explain(*args)


def test_reductions_into_small_arrays(device):
    def normal_equations(points, errors):
        JtJ, Jte = np.zeros((6, 6)), np.zeros(6)
        for i in tp.prange(len(points)):
            J = np.empty(6)
            J[:3] = points[i]
            J[3:] = np.cross(points[i], np.array([0.0, 0.0, 1.0]))
            if abs(errors[i]) < 0.9:
                JtJ += np.outer(J, J)
                Jte -= J * errors[i]
        return JtJ, Jte

    task, args = tp.task(normal_equations), (RNG.random((700, 3)), RNG.random(700))
    check(task, device, *args, tolerance=1e-10)
    assert "reduction by add" in task.explain(*args)


def test_small_arrays_carried_through_loops(device):
    def march(origins, direction, out):
        for i in tp.prange(len(origins)):
            p = origins[i].copy()
            while np.linalg.norm(p) < 3:
                p = p + 0.3 * direction
            out[i] = p

    task, args = tp.task(march), (RNG.random((50, 3)), RNG.random(3) + 0.5, np.zeros((50, 3)))
    check(task, device, *args)
    assert "vectorised" in task.explain(*args)


def test_small_arrays_keep_their_identity(device):
    def alias(a, out):
        for i in range(len(a)):
            p, q = np.zeros(2), np.ones(2)
            chosen = p if a[i] > 0.5 else q
            chosen[0] = 5
            out[i] = p[0] + 2 * q[0]

    check(alias, device, RNG.random(6), np.zeros(6))


def test_local_arrays_with_indices_from_data(device):
    def median(image, out):
        for y in tp.prange(1, image.shape[0] - 1):
            for x in tp.prange(1, image.shape[1] - 1):
                window = np.empty(9, image.dtype)
                for k in range(9):
                    value, j = image[y + k // 3 - 1, x + k % 3 - 1], k
                    while j > 0 and window[j - 1] > value:
                        window[j] = window[j - 1]
                        j -= 1
                    window[j] = value
                out[y, x] = window[4]

    image = RNG.integers(0, 256, (6, 70), np.uint8)
    check(median, device, image, np.zeros_like(image))


def test_whole_array_expressions_broadcast(device):
    def expressions(a, row, column, out):
        out[:] = np.where(a > 0.5, np.sqrt(a) * row, -column) + 1
        out[1:-1, ::2] *= a[2:, ::2] - row[None, ::2]
        out[0] = 3
        out[..., -1] += column[:, 0]
        return (
            (a * 255).astype(np.uint8),
            a.sum(),
            np.mean(a > 0.5),
            np.clip(row, 0.2, 0.7),
            a.T @ a,
        )

    task = tp.task(expressions)
    for rows, width in ((7, 45), (7, 1)):
        a = RNG.random((rows, 45))
        check(task, device, a, RNG.random(width), RNG.random((rows, 1)), np.zeros_like(a))
    with pytest.raises(ValueError, match="broadcast"):
        task.on(device)(a, RNG.random(44), RNG.random((7, 1)), np.zeros_like(a))


def test_slice_assignment_reads_before_it_writes(device):
    def shift(a, b):
        a[1:] = a[:-1] + 1
        a[:] = a[::-1]
        b[:, :] = b.T
        b[:] = b - b[0]

    check(shift, device, np.arange(100.0), RNG.random((20, 20)))


def test_expressions_make_no_temporaries():
    @tp.task
    def fused(a, b, out):
        out[:] = (a + b) * (a - b) / 2
        out += a * b

    a, b, out = np.ones(10**6), np.ones(10**6), np.zeros(10**6)
    fused(a, b, out)
    tracemalloc.start()
    fused(a, b, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**5
    assert (out == 1).all()


def test_arrays_made_in_a_time_loop_are_freed():
    @tp.task
    def iterate(a, steps):
        for _ in range(steps):
            a = a[::-1] + 1
        return a

    a = np.zeros(10**5)
    iterate(a, 1)
    tracemalloc.start()
    assert (iterate(a, 200) == 200).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * a.nbytes


def test_a_returned_array_is_never_reused(device):
    @tp.task(device=device)
    def either(a, first):
        x, y = a + 1, a + 2
        return x if first else y

    results = [either(np.full(2000, 10.0 * k), k % 2) for k in range(4)]
    assert [result[5] for result in results] == [2, 11, 22, 31]


def test_new_and_returned_arrays(device):
    def make(a, n):
        mask = np.ones((n, 2), dtype=np.bool_)
        mask[n // 2 :, 1] = False
        return (
            np.zeros_like(a, np.int16),
            np.full(n, 2.5) + np.arange(n),
            np.eye(3),
            mask,
            a[1:, ::-2],
            a,
        )

    a = RNG.random((4, 9))
    *_, view, same = check(make, device, a, 5)
    assert same is a
    assert np.shares_memory(view, a)
    check_raises(ValueError, make, device, a, -1)


def test_slices_clip_as_python_does(device):
    def cut(a, start, stop, step):
        return a[start:stop:step].copy(), a[start::step].size, len(a[:stop])

    task = tp.task(cut)
    for start in (-20, -3, 0, 4, 20):
        for stop in (-20, -1, 0, 7, 20):
            for step in (-3, -1, 1, 2):
                check(task, device, np.arange(10), start, stop, step)
    check_raises(ValueError, cut, device, np.arange(10), 0, 5, 0)


@tp.task
def scale(src, dst):
    for y in tp.prange(src.shape[0]):
        for x in tp.prange(src.shape[1]):
            dst[y, x] = 2 * src[y, x] + x


LAYOUTS = {
    "fortran": lambda a: a.T,
    "strided": lambda a: a[::2, 1::3],
    "reversed": lambda a: a[::-1, ::-1],
    "column": lambda a: a[:, 5:6],
    "empty": lambda a: a[:0],
    "no columns": lambda a: a[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_write_through_a_view_lands_in_its_parent_only(device, layout):
    src, parent = RNG.random((40, 60)), RNG.random((40, 60))
    expected = parent.copy()
    scale.py_func(layout(src), layout(expected))
    scale.on(device)(layout(src), layout(parent))
    assert_same(parent, expected)


class Tensor:
    def __init__(self, data):
        self.__dlpack__, self.__dlpack_device__ = data.__dlpack__, data.__dlpack_device__


def test_other_kinds_of_array(device, tmp_path):
    src = np.arange(60.0).reshape(3, 20)
    expected = 2 * src + np.arange(20)
    src.tofile(tmp_path / "src")
    packed = np.zeros((3, 20), [("flag", "u1"), ("value", "f8")])
    packed["value"] = src
    sources = [
        np.memmap(tmp_path / "src", np.float64, "r", shape=(3, 20)),
        memoryview(array.array("d", range(60))).cast("B").cast("d", (3, 20)),
        Tensor(src),
        src.astype(">f8"),
        packed["value"],
        pickle.loads(pickle.dumps(src)),
    ]
    for source in sources:
        dst = np.zeros((3, 20))
        scale.on(device)(source, dst)
        assert_same(dst, expected)
    scale.on(device)(src, packed["value"])
    assert_same(packed["value"].copy(), expected)
    assert not packed["flag"].any()
    with pytest.raises(TypeError, match="MaskedArray"):
        scale.on(device)(np.ma.array(src), dst)


def test_read_only_arrays(device):
    frozen = np.broadcast_to(np.arange(20.0), (3, 20))
    check(scale, device, frozen, np.zeros((3, 20)))
    target = np.ones((3, 20))
    target.flags.writeable = False
    with pytest.raises(ValueError, match="`dst`, which is read-only"):
        scale.on(device)(frozen, target)
    assert (target == 1).all()


@tp.task
def copy(src, dst):
    for i in tp.prange(len(dst)):
        dst[i] = src[i] + 1


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[:-1], a[1:]),
        lambda a: (a[1:], a[:-1]),
        lambda a: (a, a),
        lambda a: (a[::-1], a),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a[100:], as_strided(a, (100,), (0,))),
    ],
)
def test_overlapping_arguments_run_in_order(device, views):
    copy.on(device)(np.zeros(200), np.zeros(200))
    got, expected = np.arange(200.0), np.arange(200.0)
    copy.on(device)(*views(got))
    copy.py_func(*views(expected))
    assert_same(got, expected)


def test_an_index_error_names_task_line_index_and_size(device):
    def diagonal(a):
        for i in tp.prange(a.shape[0]):
            a[i, i] = 1

    memory = np.zeros(2100)
    error = check_raises(IndexError, diagonal, device, memory[:2000].reshape(1000, 2))
    assert error.args[0].startswith("index ")
    for part in (
        "for axis 1 with size 2",
        "`diagonal`",
        "a[i, i] = 1",
        f"line {diagonal.__code__.co_firstlineno + 2}",
    ):
        assert part in str(error)
    assert set(np.flatnonzero(memory)) <= {0, 3}


def test_indices_from_data_wrap_once_and_are_checked(device):
    def gather(table, indices, out):
        for i in tp.prange(len(out)):
            out[i] = table[indices[i]]

    task, indices = tp.task(gather), np.arange(-50, 50)
    check(task, device, RNG.random(50), indices, np.zeros(100))
    for bad in (50, -51, 2**32, 2**32 + 5, -(2**63)):
        indices[33] = bad
        with pytest.raises(IndexError, match=f"index {bad} is"):
            task.on(device)(np.zeros(50), indices, np.zeros(100))


def test_arrays_of_more_than_two_billion_elements():
    @tp.task
    def ends(a, where, out):
        for i in tp.prange(len(where)):
            out[i] = a[where[i]]
        for i in tp.prange(len(a) - 100, len(a)):
            a[i] = 7

    where, out = np.arange(-40, 0), np.zeros(40, "u1")
    ends(np.zeros(200, "u1"), where, out)
    huge = np.zeros(2**32 + 9, "u1")  # its pages are never touched, so they cost nothing
    huge[-40:] = np.arange(40)
    ends(huge, where + len(huge), out)
    assert (out == np.arange(40)).all()
    assert (huge[-100:] == 7).all()
    assert not huge[:200].any()


@pytest.mark.parametrize("dtype, channels", [("u1", 3), ("u2", 2), ("f4", 3), ("f8", 4), ("?", 2)])
def test_interleaved_channels(device, dtype, channels):
    def remap(image, columns, out):
        for y in tp.prange(out.shape[0]):
            for x in tp.prange(out.shape[1]):
                if columns[x] % 7:
                    out[y, x] = np.maximum(image[y, x, ::-1], image[y - 1, columns[x]])

    image = RNG.integers(0, 2 if dtype == "?" else 200, (3, 70, channels)).astype(dtype)
    check(remap, device, image, RNG.integers(-70, 70, 70), np.ones_like(image))


def test_neighbouring_gathers_wrap_and_fail_separately(device):
    def interpolate(table, where, out):
        for i in tp.prange(len(out)):
            k = int(where[i])
            out[i] = table[k] + 2 * table[k + 1] + 3 * table[k - 1]

    task, table = tp.task(interpolate), RNG.random(30).astype("f4")
    for low in (1, -29):
        where = RNG.integers(low, 29, 100).astype("f4")
        check(task, device, table, where, np.zeros(100, "f4"))
    where[40] = 29
    with pytest.raises(IndexError, match="index 30 is"):
        task.on(device)(table, where, np.zeros(100, "f4"))


def test_negative_indices_that_are_the_same_in_every_iteration(device):
    def pick(table, rows, k, out):
        for i in tp.prange(len(out)):
            out[i] = table[rows[i], k + 1] - table[rows[i], k + 2]
            if rows[i] > 3:
                out[i] += table[k - 1, 0]

    def spread(table, k):
        for i in tp.prange(3):
            for j in tp.prange(0, table.shape[1] - 3, 3):
                table[k, i + j] += table[k, i + j] * j

    check(spread, device, RNG.random((9, 70)), -2)
    task, table = tp.task(pick), RNG.random((9, 7))
    for k in (2, -2, -5):
        check(task, device, table, RNG.integers(0, 9, 50), k, np.zeros(50))


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_offsets_from_a_table(device, dtype):
    def taps(a, offsets, out):
        for i in tp.prange(len(out)):
            for offset in offsets:
                out[i] += a[i + offset]

    task, a = tp.task(taps), RNG.random(100)
    check(task, device, a, np.array([0, 5, -3, -99], dtype), np.zeros(95))
    with pytest.raises(IndexError, match="index 100 is"):
        task.on(device)(a, np.array([0, 6], dtype), np.zeros(95))
