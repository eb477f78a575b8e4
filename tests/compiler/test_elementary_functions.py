import math

import numpy as np
import pytest

import tornado_py as tp

UNARY = (
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sinh, np.cosh, np.tanh),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan),
    *(np.arcsinh, np.arccosh, np.arctanh, np.cbrt),
)
BINARY = np.arctan2, np.hypot, np.power


@tp.task
def each(function, x, out):
    for i in tp.prange(len(x)):
        out[i] = function(x[i])


@tp.task
def each_pair(function, x, y, out):
    for i in tp.prange(len(x)):
        out[i] = function(x[i], y[i])


def operands(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    special = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, info.tiny / 8, info.max, 88.7, -103.0]
    magnitudes = np.exp(rng.uniform(-1, 1, 20_000) * np.log(info.max)) * rng.choice([-1, 1], 20_000)
    near = [rng.uniform(-reach, reach, 20_000) for reach in (1.5, 7, 100, 700, 1e5)]
    x = np.concatenate([np.repeat(special, 11), magnitudes, *near, np.arange(9000) * np.pi / 2])
    y = np.concatenate([np.tile(special, 11), rng.uniform(-20, 20, len(x) - 121)])
    return x.astype(dtype), y.astype(dtype)


def worst_ulps(got, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        error = np.abs(got - exact) / np.spacing(np.abs(rounded))
    same = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
    same |= np.isnan(got) & np.isnan(rounded)
    return np.where(same, 0, np.nan_to_num(error, nan=np.inf)).max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.large
def test_elementary_functions_are_within_4_ulp(device, dtype):
    def everything(x, y, out):
        for i in tp.prange(len(x)):
            out[: len(UNARY), i] = np.array([function(x[i]) for function in UNARY])
            out[len(UNARY) :, i] = np.array([function(x[i], y[i]) for function in BINARY])

    x, y = operands(dtype)
    out = np.zeros((len(UNARY + BINARY), len(x)), dtype)
    tp.task(everything).on(device)(x, y, out)
    u, v = x.astype(np.longdouble), y.astype(np.longdouble)
    with np.errstate(all="ignore"):
        exact = [function(u) for function in UNARY] + [function(u, v) for function in BINARY]
    errors = dict(zip(UNARY + BINARY, map(worst_ulps, out, exact), strict=True))
    assert {function: error for function, error in errors.items() if error > 4} == {}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_error_function_is_within_4_ulp(dtype):
    x = operands(dtype)[0]
    out = np.zeros_like(x)
    each(math.erf, x, out)
    assert worst_ulps(out, np.array([math.erf(value) for value in x])) <= 4


def test_powers_and_logarithms_that_can_be_exact_are():
    pairs = [(b, p) for b in range(1, 3000) for p in range(17) if b**p < 2**53]
    pairs += [(b * b, 0.5) for b in range(3000)] + [(b**4, 0.75) for b in range(3000)]
    x, y = np.array(pairs, float).T.copy()
    out = np.zeros_like(x)
    each_pair(math.pow, x, y, out)
    assert out.tolist() == list(map(math.pow, x, y))
    for function, base, count in ((math.log10, 10.0, 23), (math.log2, 2.0, 1000)):
        out = np.zeros(count)
        each(function, np.array([base**k for k in range(count)]), out)
        assert out.tolist() == list(range(count))
    for dtype, count in ("f4", 256), ("f8", 100_000):
        roots = np.arange(-count, count, dtype=dtype)
        out = np.zeros_like(roots)
        each(np.cbrt, roots**3, out)
        assert (out == roots).all()
    powers, out = (10.0 ** np.arange(-37, 39)).astype("f4"), np.zeros(76, "f4")
    each(np.log10, powers, out)
    assert out.tolist() == list(range(-37, 39))
