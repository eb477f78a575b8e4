"""Scalar arithmetic gives what CPython and NumPy 2 give."""

import math
import warnings

import numpy as np
import pytest
from oracle import check, check_raises

import tornado_py as tp

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def all_pairs(values, dtype):
    grid = np.array([(a, b) for a in values for b in values], dtype)
    return grid[:, 0].copy(), grid[:, 1].copy()


def integer_operators(a, b, out):
    for i in tp.prange(len(a)):
        x, y = a[i], b[i]
        out[0, i], out[1, i], out[2, i], out[3, i] = x + y, x - y, x * y, -x
        out[4, i], out[5, i], out[6, i], out[7, i] = x // y, x % y, x // 7, x % 7
        out[8, i], out[9, i], out[10, i], out[11, i] = x << y, x >> y, ~x ^ y, abs(x)
        out[12, i], out[13, i], out[14, i] = x ** (y & 15), np.fmod(x, y), np.sign(x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators_at_their_limits(device, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [v for v in (0, 1, 2, 4, 9, 63, 64, 100, -1, -4, -9, low, low + 1, high) if v >= low]
    a, b = all_pairs(values, dtype)
    check(integer_operators, device, a, b, np.zeros((15, len(a)), dtype))


def float_operators(a, b, out):
    for i in tp.prange(len(a)):
        x, y = a[i], b[i]
        out[0, i], out[1, i], out[2, i], out[3, i] = x // y, x % y, x / y, np.fmod(x, y)
        out[4, i], out[5, i], out[6, i], out[7, i] = (
            min(x, y),
            max(x, y),
            np.fmin(x, y),
            np.fmax(x, y),
        )
        out[8, i], out[9, i], out[10, i] = np.minimum(x, y), np.maximum(x, y), np.sign(x)
        out[11, i], out[12, i], out[13, i] = np.rint(x), math.copysign(x, y), x**y
        out[14, i] = (
            (x < y) * 1 + (x >= y) * 2 + (x != y) * 4 + math.isnan(x) * 8 + np.isinf(y) * 16
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_operators_on_special_values(device, dtype):
    a, b = all_pairs([0.0, -0.0, 0.5, -2.5, 3.0, 5.0, -9.0, np.inf, -np.inf, np.nan], dtype)
    check(float_operators, device, a, b, np.zeros((15, len(a)), dtype))


def python_integers(a, b, out):
    for i in tp.prange(len(a)):
        x, y = int(a[i]), int(b[i])
        out[i, 0], out[i, 1], out[i, 2] = abs(x - y), x // (y or 1), x % (y or 1)
        out[i, 3], out[i, 4] = divmod(x, -4)
        out[i, 5] = (x > y) + (x > 0) + round(x / 2) + (-1) ** i


@pytest.mark.parametrize("values, dtype", [([3, 200, 0, 255], "u1"), ([-9, 9, 4, -4, 0], "i4")])
def test_int_makes_python_integers(device, values, dtype):
    a, b = all_pairs(values, dtype)
    check(python_integers, device, a, b, np.zeros((len(a), 6), np.int64))


def test_results_have_numpy_2_types(device):
    def types(f32, f64, u8, i32, u64):
        x, n = f32[0], i32[0]
        return (
            (
                x * 0.7,
                x * f64[0],
                x * n,
                x * u8[0],
                x + 1,
                n / 2,
                n * 0.5,
                n + 1,
                u8[0] + 1,
                u8[0] + n,
            ),
            (
                u64[0] + 2,
                u64[0] > -1,
                u64[0] == n,
                u64[0] & 0xFFFFFFFFFFFFFFFF,
                0.7,
                7 // 2,
                7 / 2,
                2**-1,
            ),
            (x > 0, 1 > 0, (x > 0) + (x > 0), True + True, float(x), int(x), bool(x), np.sqrt(4)),
            (
                math.floor(x),
                round(x),
                np.floor(x),
                math.sqrt(-n),
                np.clip(u8[0], -1, 300),
                round(x, 1),
            ),
        )

    args = [np.array([2.55], "f4"), np.array([0.7]), np.array([200], "u1"), np.array([-3], "i4")]
    got = check(types, device, *args, np.array([2**60 + 1], np.uint64))
    assert got[1][0] == 2**60 + 3
    assert got[1][4] == 0.7


def test_python_ints_and_floats_compare_exactly(device):
    def compare(n, x):
        return n == x, n > x, x >= n, np.iinfo(np.int16).max + np.finfo(np.float32).eps

    task = tp.task(compare)
    for n, x in ((2**53 + 1, 2.0**53), (2**53, 2.0**53), (2**63 - 1, 2.0**63), (2**40, np.nan)):
        check(task, device, n, x)


def test_round_to_digits(device):
    def rounded(a, out):
        for i in tp.prange(len(a)):
            out[0, i], out[1, i], out[2, i] = (
                round(float(a[i]), 1),
                round(float(a[i]), 2),
                round(a[i], 2),
            )

    a = np.r_[np.arange(-3000, 3000, 5) / 1000, 1e300, np.inf]
    check(rounded, device, a, np.zeros((3, len(a))), tolerance=0)


def test_a_literal_is_stored_in_full_precision(device):
    def fill(out):
        for i in tp.prange(len(out)):
            out[i] = 0.7

    check(fill, device, np.zeros(40), tolerance=0)


def test_narrow_arithmetic_wraps_and_warns_once_for_each_line(device):
    @tp.task(device=device)
    def subtract(a, b, out):
        for i in tp.prange(len(a)):
            out[i] = a[i] - b[i]

    a, b, out = np.full(100, 3, "u1"), np.full(100, 200, "u1"), np.zeros(100, "u1")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        subtract(b, a, out)
        assert not caught
        subtract(a, b, out)
    assert [str(w.message) for w in caught] == [
        "overflow encountered in scalar subtract. Use int(x) to widen uint8"
    ]
    assert (caught[0].filename, caught[0].lineno) == (
        __file__,
        subtract.py_func.__code__.co_firstlineno + 3,
    )
    assert (out == 59).all()
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        subtract(a, b, out)


def store(values, out):
    for i in tp.prange(len(out)):
        out[i] = values[i]


def store_python_int(values, out):
    for i in tp.prange(len(out)):
        out[i] = int(values[i])


def test_stores_convert_as_numpy_does(device):
    check(store, device, np.arange(-300, 300), np.zeros(600, "u1"))
    check(store, device, np.linspace(-99.9, 99.9, 50), np.zeros(50, "i1"))
    check(store, device, np.linspace(0, 1.8e19, 50), np.zeros(50, "u8"))
    check_raises(OverflowError, store, device, np.arange(300), np.zeros(300, "i1"))
    error = check_raises(
        OverflowError, store_python_int, device, np.arange(257), np.zeros(257, "u1")
    )
    assert "256 out of bounds for uint8" in str(error)


def test_int_of_large_and_non_finite_floats(device):
    values = np.array([1e12, -3e9, 2.0**30, -(2.0**31), 0.9, -0.9, 2e18, -(2.0**63)] * 5)
    check(store_python_int, device, values, np.zeros(40, np.int64))
    for bad, error in ((np.nan, ValueError), (np.inf, OverflowError)):
        values[21] = bad
        check_raises(error, store_python_int, device, values, np.zeros(40, np.int64))


def test_huge_floats_are_compared_and_clamped_as_integers(device):
    def sample(table, where, out):
        for i in tp.prange(len(out)):
            k = int(where[i]) + 1
            out[i] = table[k] if 0 <= k < len(table) else table[min(max(k - 5, 0), 9)] + (k > 2**31)

    where = np.array([1e12, -1e12, 2.0**30, 2.0**32 + 3, 3.5, -1.5, 8.0, 9.0] * 5, "f4")
    check(sample, device, np.arange(10.0), where, np.zeros(40))


def test_a_narrow_total_is_refused_with_the_cast_to_write():
    @tp.task
    def brightness(image):
        total = 0
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                if image[y, x]:
                    total += image[y, x]
        return total

    with pytest.raises(tp.CompileError, match=r"total \+= int\("):
        brightness(np.ones((9, 9), np.uint8))
    assert brightness(np.ones((9, 9), np.int32)) == 81


def test_math_module(device):
    def functions(a, out):
        for i in tp.prange(len(a)):
            x = a[i]
            out[0, i] = math.tan(x) + math.asin(x) + math.acos(x) + math.sinh(x) + math.cosh(x)
            out[1, i] = (
                math.erf(x) + math.erfc(x / 2) + math.log1p(x) + math.expm1(x) + math.log(x, 3)
            )
            out[2, i] = math.log10(x) + math.degrees(x) + math.radians(x) + math.fabs(-x) + math.pi
            out[3, i] = math.pow(x, 1.5) + math.hypot(x, 1, 2) + math.trunc(9 * x) + x**0.5 + x**-1

    check(functions, device, np.linspace(0.01, 0.99, 50), np.zeros((4, 50)))


def test_division_by_zero_gives_numpy_values(device):
    @tp.task(device=device)
    def divide(n, x):
        return 1 // n, 1 % n, 1 / n, 1.0 / x, math.sqrt(x - 1), math.log(x)

    np.testing.assert_equal(divide(0, 0.0), (0, 0, np.inf, np.inf, np.nan, -np.inf))


def test_single_precision_keeps_float64_out_of_kernels(opencl):
    def ramp(out, scale):
        total = 0.0
        for i in tp.prange(len(out)):
            out[i] = i * 0.1 * math.sqrt(scale)
            total += i * 0.5
        return total

    out = np.zeros(100, "f4")
    assert "double" in tp.task(ramp).source(opencl, out, 2.0)
    single = tp.task(precision="single")(ramp)
    assert "double" not in single.source(opencl, out, 2.0)
    for device in ("cpu", opencl):
        check(single, device, out, 2.0)
