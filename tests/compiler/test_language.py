"""Statements, expressions, helpers and arguments."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.extending import register_jitable
from numpy import float32 as single
from oracle import check, check_raises

import tornado_py as tp

RNG = np.random.default_rng(1)
WEIGHTS = np.array([1.0, 2.0, 4.0])
OFFSETS = ((-1, 0), (0, 1), (1, 1))


class Lens(NamedTuple):
    focal: float
    centre: tuple
    gain: int = 2

    def scale(self, x):
        return self.focal * x


def test_divergent_control_flow(device):
    def collatz(start, steps, peak):
        for i in tp.prange(len(start)):
            n, count = int(start[i]), 0
            if n % 10 == 0:
                continue
            while n != 1:
                n = n // 2 if n % 2 == 0 else 3 * n + 1
                count += 1
                if n > 500:
                    peak[i] = n
                    break
            else:
                peak[i] = -1
            steps[i] = count

    check(collatz, device, np.arange(1, 100), np.zeros(99, "i4"), np.zeros(99, "i8"))


def test_return_from_inside_nested_loops(device):
    def find(grid, wanted):
        for y in range(grid.shape[0]):
            for x in tp.prange(grid.shape[1]):
                if grid[y, x] == wanted:
                    return y, x
        return -1, -1

    for wanted in (0, 77, 1000):
        check(find, device, np.arange(200).reshape(5, 40) % 100, wanted)


@numba.njit
def jitted(x):
    return x * 2


@register_jitable
def jitable(x, shift=1, *, scale=3):
    return (x + shift) * scale


@tp.task
def another_task(a, i):
    if i < 3:
        return 0.0
    return a[i - 3]


def test_helpers_are_inlined_whatever_wraps_them(device):
    def caller(a, out):
        def local(x):
            return x + offset

        for i in numba.prange(len(a)):
            offset = i
            value = jitted(a[i]) + jitable(a[i], scale=2) + another_task(a, i) + local(1.0)
            out[i] = single(value) + numba.float32(0.5) if i else (lambda v: v * v)(single(2))

    out = np.zeros(50, "f4")
    a = RNG.random(50)
    tp.task(caller).on(device)(a, out)
    value = 2 * a + 2 * (a + 1) + np.r_[np.zeros(3), a[:-3]] + 1 + np.arange(50)
    np.testing.assert_allclose(out, np.r_[4, value[1:] + 0.5], rtol=1e-6)


def test_arguments_of_every_form(device):
    def project(points, lens, out, shift=(1, 2.5), *extra, mode="near", mask=None):
        fx, (cx, cy), gain = lens
        for i, (x, y) in enumerate(points):
            if mask is not None and not mask[i]:
                continue
            out[i] = (
                lens.scale(x)
                + cx * lens.gain
                + shift[1]
                + (y if mode == "far" else cy)
                + sum(extra)
            )
        return Lens(centre=(cy, cx), focal=fx + gain)

    points, lens = RNG.random((30, 2)), Lens(2.0, (1.0, np.float32(3)))
    task = tp.task(project)
    check(task, device, points, lens, np.zeros(30))
    check(
        task,
        device,
        points,
        lens,
        np.zeros(30),
        (0, 1.0),
        5,
        6.0,
        mode="far",
        mask=points[:, 0] > 0.5,
    )


def test_globals_and_closures(device):
    settings = SimpleNamespace(bias=0.5)
    radius = 1

    def blend(a, out):
        for y in tp.prange(radius, a.shape[0] - radius):
            for x in tp.prange(radius, a.shape[1] - radius):
                total = settings.bias
                for k, (dy, dx) in enumerate(OFFSETS):
                    total += WEIGHTS[k] * a[y + dy, x + dx]
                out[y, x] = total

    task, a = tp.task(blend), RNG.random((9, 40))
    check(task, device, a, np.zeros_like(a))
    radius, settings.bias, WEIGHTS[1] = 2, 7.0, -3.0
    check(task, device, a, np.zeros_like(a))


def test_rebinding_a_global_or_a_helper_recompiles(monkeypatch):
    task, a = tp.task(lambda a: jitable(a[0]) + abs(OFFSETS[0][0])), np.ones(1)
    assert task(a) == 7
    monkeypatch.setitem(globals(), "OFFSETS", ((10, 0),))
    assert task(a) == 16
    monkeypatch.setitem(globals(), "jitable", lambda x: x)
    assert task(a) == 11
    monkeypatch.setitem(globals(), "abs", lambda x: 0)
    assert task(a) == 1


def test_ways_to_iterate(device):
    def walk(a, b, step, out):
        for i in range(len(a) - 1, -1, -3):
            out[0, i] = a[i]
        for i in tp.prange(2, len(a), step):
            out[1, i] = i
        for i, (x, y) in enumerate(zip(a, b[::-1], strict=False), start=1):
            out[2, i - 1] = x * y + i
        for k, i in enumerate(reversed(range(3, 20, 2))):
            out[3, k] = i
        for value in (1.5, 2, a[0]):
            out[4, 0] += value
        return i, 3 in (1, step), 1 < step <= 4 != 5

    for step in (1, 3, -1):
        check(walk, device, RNG.random(41), RNG.random(37), step, np.zeros((5, 41)))


def test_comprehensions_of_fixed_length(device):
    def norms(points, out):
        k = 2.5
        for i in tp.prange(len(points)):
            squares = np.array([points[i, k] ** 2 for k in range(3)])
            out[i] = k * squares.sum() + max(abs(x - y) for x in points[i] for y in (0, 1))

    check(norms, device, RNG.random((50, 3)), np.zeros(50))


def test_extremes_and_their_positions(device):
    def extremes(a):
        return np.argmax(a), a[::-1].argmin(), max(a[1]), min(a[:, 3]), np.max(a), float("-inf")

    task, a = tp.task(extremes), RNG.integers(0, 9, (90, 70)).astype("f4")
    check(task, device, a)
    a[1, 3] = np.nan
    check(task, device, a)


def test_and_or_stop_early_and_give_an_operand(device):
    def guarded(a, out):
        for i in tp.prange(len(out)):
            out[i] = (i < len(a) and a[i] > 0.5) or i % 7 == 0
        return 0 or len(a), len(a) and 5

    check(guarded, device, RNG.random(20), np.zeros(50, bool))


def test_time_steps_around_parallel_loops_with_swapped_buffers(device):
    def diffuse(start, steps):
        old, new = start.copy(), np.zeros_like(start)
        change = np.float64(0)
        for step in range(steps):
            change = 0.0
            for i in tp.prange(1, len(old) - 1):
                new[i] = (old[i - 1] + old[i + 1]) / 2
                change = max(change, abs(new[i] - old[i]))
            new[0] = step
            old, new = new, old
            if change < 0.01:
                break
        return old, change

    task = tp.task(diffuse)
    for steps in (0, 5, 6):
        check(task, device, RNG.random(100), steps)
    assert "in order, because iterations" not in task.explain(RNG.random(100), 5)


def test_a_variable_that_is_not_always_bound(device):
    def last_positive(a):
        for x in a:
            if x > 0:
                found = x
        return found

    check(last_positive, device, np.array([1.0, 2.0, -1.0]))
    check_raises(UnboundLocalError, last_positive, device, -np.ones(3))


class OutOfRangeError(Exception):
    pass


def test_raise_and_assert(device):
    def validate(a, limit):
        assert limit > 0, "the limit must be {positive}"
        for i in tp.prange(len(a)):
            if a[i] > limit:
                raise OutOfRangeError(f"element {i} is over {limit}")
            assert a[i] >= 0

    a = np.zeros(100, "i4")
    a[57] = 9
    check(validate, device, a, 10)
    assert check_raises(OutOfRangeError, validate, device, a, 5).args == ("element 57 is over 5",)
    check_raises(AssertionError, validate, device, -a, 5)
    with pytest.raises(AssertionError, match=r"must be \{positive\}"):
        tp.task(validate).on(device)(a, 0)


def test_text_from_users_never_becomes_code(device):
    def kernel(double, int4, λ):
        for get_global_id in tp.prange(len(double)):
            if double[get_global_id] > λ:
                raise ValueError('"); } /* %0 {0} \\')
            int4[get_global_id] = math.sqrt(double[get_global_id])

    check(kernel, device, RNG.random(20), np.zeros(20), 2)
    error = check_raises(ValueError, kernel, device, np.ones(20), np.zeros(20), 0)
    assert error.args == ('"); } /* %0 {0} \\',)


def test_a_deferred_call_keeps_the_globals_that_it_was_made_with(offloaded):
    amount = 1

    @tp.task
    def add(a):
        for i in tp.prange(len(a)):
            a[i] += amount

    @tp.schedule(policy=tp.Fixed({"add": offloaded, "add#2": "cpu"}))
    def twice(a):
        nonlocal amount
        for amount in (1, 10):  # noqa: B007
            add(a)

    a = tp.zeros(50)
    for _ in range(3):
        twice(a)
    assert (a.numpy() == 33).all()
