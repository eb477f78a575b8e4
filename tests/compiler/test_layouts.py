"""Kernels under each way of laying them on a GPU's grid."""

from dataclasses import replace

import layouts
import numpy as np
import pytest
from oracle import check, check_raises

import tornado_py as tp
from tornado_py.devices.accelerator.kernels import Kernel
from tornado_py.jit.codegen.c_dialects import CUDA
from tornado_py.jit.codegen.c_kernel import KernelText
from tornado_py.jit.codegen.llvm_module import Sites
from tornado_py.jit.pipeline import analyse, for_accelerator
from tornado_py.jit.program import Options

RNG = np.random.default_rng(0)


def ragged_fill(starts, table, out):
    for i in tp.prange(len(starts) - 1):
        if i % 3:
            for k in tp.prange(starts[i], starts[i + 1]):
                out[k] = table[k] + i


def normalise_rows(a, tops):
    grand = 0
    for i in tp.prange(a.shape[0]):
        top, total = -5, 7
        for j in range(a.shape[1]):
            top, total = max(top, a[i, j]), total + a[i, j]
        tops[i] += top
        for j in range(a.shape[1]):
            a[i, j] = tops[i] - a[i, j] - total
        grand += total
    return grand


def by_columns(a, scale, out):
    for x in tp.prange(a.shape[1]):
        for y in tp.prange(a.shape[0]):
            out[y, x] += a[y, x] * scale[1]


def spread(a, offset, out):
    first = offset[0] * 2
    total, least = 0.0, 1e9
    for i in tp.prange(len(a)):
        total, least = total + a[i] - first, min(least, a[i])
    out[0], out[1] = total / len(a), least
    return least * 2


def product(a, b, c):
    for i in tp.prange(c.shape[0]):
        for j in tp.prange(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def scatter(bins, values, sums, counts, tops):
    for i in tp.prange(len(bins)):
        sums[bins[i]] += values[i]
        counts[bins[i]] += 1
        tops[bins[i]] = max(tops[bins[i]], bins[i] - i)


def cases():
    starts = np.cumsum(RNG.integers(0, 40, 30))
    table = RNG.integers(0, 99, starts[-1])
    tiny = np.full(300, 1e-42, "f4")
    return {
        ragged_fill: (starts, table, np.zeros_like(table)),
        normalise_rows: (RNG.integers(-99, 99, (21, 45)), RNG.integers(0, 9, 21)),
        by_columns: (RNG.integers(0, 99, (37, 43)), np.array([0, 3]), np.ones((37, 43), int)),
        spread: (RNG.random(1001), RNG.random(2000), np.zeros(2000)),
        product: (*RNG.integers(0, 99, (2, 23, 23)), np.ones((23, 21), int)),
        scatter: (np.arange(300) % 3, tiny, np.zeros(3, "f4"), *np.full((2, 3), -9)),
    }


@pytest.fixture
def small_layouts(monkeypatch):
    layouts.use_small_layouts(monkeypatch)


@pytest.mark.parametrize("function", cases())
def test_teams_tiles_and_bins_give_python_s_answer(offloaded, small_layouts, function):
    args = cases()[function]
    check(function, offloaded, *args)
    if function is scatter:  # which a GPU's atomic addition would flush to zero
        assert args[2].tolist() == [100 * args[1][0]] * 3


def test_one_item_of_a_team_can_fail(offloaded, small_layouts):
    starts, table, out = cases()[ragged_fill]
    error = check_raises(IndexError, ragged_fill, offloaded, starts, table[: starts[5] - 1], out)
    assert "table[k]" in str(error)


def test_a_kernel_takes_more_numbers_than_fit_in_its_parameters(offloaded):
    def polynomial(factors, out):
        for i in tp.prange(len(out)):
            value = 0
            for factor in factors:
                value = (value * i + factor) & 1023
            out[i] = value

    check(polynomial, offloaded, tuple(range(150)), np.zeros(40, int))


def test_a_gpu_s_groups_suit_an_empty_grid(offloaded, monkeypatch):
    def squares_of_sums(a):
        grand = 0
        for i in tp.prange(a.shape[0]):
            for j in tp.prange(a.shape[1]):
                grand += a[i, j].sum() ** 2
        return int(grand)

    monkeypatch.setattr(Kernel, "_for_cpu", lambda kernel, sizes: kernel._for_gpu(sizes, 64))
    for shape in (5, 3, 64), (5, 0, 64):
        check(squares_of_sums, offloaded, np.ones(shape, int))


@pytest.mark.large
@pytest.mark.parametrize("shape", [(5_000_003,), (2100, 2300), (70_000, 3), (3, 5, 300_001)])
def test_large_grids_reach_each_element_once(offloaded, shape):
    def count_up(a):
        a += 1
        return (a > 1).sum()

    check(count_up, offloaded, RNG.integers(0, 9, shape, np.uint8))


@pytest.mark.parametrize("function", cases())
def test_kernels_compile_for_a_jetson(function, small_layouts):
    compiler = pytest.importorskip("tornado_py.devices.cuda.compiler")
    program = for_accelerator(analyse(function, cases()[function], Options()))
    sites = Sites(program)
    driver = type("Driver", (), {"dialect": CUDA})
    for node in (node for node in program.body.walk() if node.op == "offload"):
        kernel = Kernel(node, program, sites, driver)
        layout = replace(kernel._for_gpu(node.args[2:])[0], bins=(256,) * len(kernel.targets))
        text = KernelText(node, sites.number, program.aliasing, layout, CUDA).text
        assert compiler.compile_kernel(text, layouts.JETSON_ORIN).startswith(b"\x7fELF")
