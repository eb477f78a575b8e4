import numpy as np
import pytest
from oracle import check, check_raises

import tornado_py as tp

RNG = np.random.default_rng(6)


def sample(*shape, dtype="f4"):
    return RNG.uniform(0, 40, shape).astype(dtype)


@pytest.mark.parametrize("rows", [0, 50])
def test_reading_by_masks_and_indices(device, rows):
    def chosen(a, order):
        far = a[:, 0] > 20
        return a[order], a[order, 1], a[far], a[far, ::2], a[a > 30]

    check(chosen, device, sample(rows, 3), RNG.integers(-rows, rows + (not rows), (rows // 5, 2)))


def test_writing_by_masks_and_indices(device):
    def change(a, order):
        a[a > 30] = 0
        a[a[:, 0] < 10] *= 2
        a[order] += 1  # once, however often an index repeats
        a[order, 0] = np.arange(len(order))  # the last one stays

    check(change, device, sample(40, 19), RNG.integers(0, 40, 30))


def test_keys_and_values_that_overlap_the_array_are_read_first():
    def tangled(a, order, flags):
        a[order] = a
        order[order] = order[::-1]
        flags[flags] = False

    check(tangled, "cpu", sample(90), RNG.permutation(90), sample(90) > 15)


def test_a_selection_is_a_copy():
    def copies(a, order):
        picked = a[order]
        picked[0] = -1
        a[order][1] = -2
        return picked

    check(copies, "cpu", sample(9), np.array([4, 2, 4], "u1"))


def test_gathering_corners_inside_a_loop(device):
    def centres(points, triangles, out):
        for k in tp.prange(len(triangles)):
            out[k] = points[triangles[k]].sum(axis=0) / 3

    check(centres, device, sample(20, 3), RNG.integers(0, 20, (70, 3)), sample(70, 3))


@pytest.mark.parametrize(
    ("error", "key", "value"),
    [
        (IndexError, np.array([1, 5]), 1),
        (IndexError, np.ones(4, bool), 1),
        (OverflowError, np.zeros(5, bool), 300),
        (ValueError, np.ones(5, bool), np.ones(2, "u1")),
    ],
)
def test_bad_selections_raise(error, key, value):
    def put(a, key, value):
        a[key] = value

    check_raises(error, put, "cpu", np.zeros(5, "u1"), key, value)


def test_finding_the_places_of_a_mask():
    def places(a):
        rows, columns = np.where(a > 25)
        return rows, columns, np.nonzero(a[0] > 25), np.flatnonzero(a < 5), (a > 99).nonzero()

    check(places, "cpu", sample(7, 30))


@pytest.mark.parametrize("shape", [(), (5,), (9, 40), (3, 0), (4, 9, 17)])
def test_ndindex(device, shape):
    def numbered(a):
        for place in np.ndindex(a.shape):
            a[place] += sum(place)
        return a.size

    check(numbered, device, sample(*shape))


def test_breaking_out_of_ndindex_leaves_all_of_it():
    def first(a):
        for y, x in np.ndindex(len(a), a.shape[1]):
            if a[y, x] > 39:
                break
            a[y, x] = 0

    check(first, "cpu", sample(30, 30))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, k: a[:, k], "only the first index can be an array"),
        (lambda a, k: a[a[0]], "cannot be an index"),
        (lambda a, k: np.argsort(k), 'kind="stable"'),
        (lambda a, k: [0.0] * len(k), "constant number of times"),
    ],
)
def test_what_is_refused_says_why(function, message):
    with pytest.raises(tp.CompileError, match=message):
        tp.task(function)(sample(9, 9), np.arange(9))


def test_flat_can_be_read_but_not_written():
    def weighted(a):
        total = 0.0
        for k, value in enumerate(a.T.flat):
            total += k * value
        return total + a.flat[-2]

    def clear(a):
        a.flat[3] = 0

    check(weighted, "cpu", sample(5, 7, dtype="f8"))
    with pytest.raises(tp.CompileError, match="cannot share changes"):
        tp.task(clear)(sample(5, 7))
