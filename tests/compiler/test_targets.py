"""Kernels compile to SIMD code for processors other than this one."""

import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from polybench import CASES
from random_kernels import random_kernels

from tornado_py.apps.camera import Camera
from tornado_py.apps.kfusion.preprocess import bilateral_filter
from tornado_py.apps.kfusion.raycast import raycast
from tornado_py.devices.cpu.native import native_text
from tornado_py.jit.codegen.llvm_module import TaskModule
from tornado_py.jit.codegen.machine_code import assembly
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.pipeline import analyse, for_cpu
from tornado_py.jit.program import Options

LINUX = "x86_64-unknown-linux-gnu"
TARGETS = {
    "aarch64": (
        Target("aarch64-unknown-linux-gnu", "cortex-a76", "+neon"),
        r"fmla\s+v\d+\.(4s|2d)",
    ),
    "avx512": (
        Target(LINUX, "skylake-avx512", "+avx2,+fma,+avx512f,+avx512bw"),
        r"vfmadd\w+p[sd].*zmm",
    ),
    "avx2": (Target(LINUX, "haswell", "+avx2,+fma"), r"vfmadd\w+p[sd].*ymm"),
    "sse2": (Target(LINUX, "x86-64", ""), r"mulp[sd]"),
}
every_target = pytest.mark.parametrize("target, multiply", TARGETS.values(), ids=TARGETS)


def instructions(function, args, target, precision="exact"):
    program = for_cpu(analyse(function, args, Options(precision=precision)), target)
    return assembly(TaskModule(program, target).text(), target)


@every_target
def test_vision_and_numeric_kernels_use_vector_instructions(target, multiply):
    images = [np.zeros((30, 40), "f4") for _ in range(2)]
    scene = np.zeros((9, 9, 9), "f4"), *images, Camera(1.0, 1.0, 0.0, 0.0), np.eye(4, dtype="f4")
    kernels = [
        (bilateral_filter.py_func, tuple(images)),
        (raycast.py_func, (*scene, 0.1, 4.0, 0.1, 0.1)),
    ]
    for name in ("gemm", "mvt", "fdtd-2d"):
        kernels.append((CASES[name][0], CASES[name][1](20, np.random.default_rng(0))))
    for function, args in kernels:
        text = instructions(function, args, target, "single")
        assert re.search(multiply, text), function.__name__
        assert "vzeroupper" not in re.search(r"^poll:.*?\bret", text, re.DOTALL | re.MULTILINE)[0]


@every_target
@settings(max_examples=8, deadline=None, derandomize=True, phases=[Phase.generate])
@given(case=random_kernels())
def test_random_kernels_compile(target, multiply, case):
    assert "main:" in instructions(case.function(), case.args, target)


@every_target
def test_the_native_runtime_compiles(target, multiply):
    assert "tornado_launch:" in assembly(native_text(target), target)
