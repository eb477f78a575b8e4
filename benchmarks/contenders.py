"""Compiles one module of kernels with tornado-py, Numba and Taichi.

Each gets the same source, changed only in its decorators and in the names of its casts and loops.
"""

import ast
import importlib.util
import sys
import tempfile
from pathlib import Path

import numpy as np

import tornado_py as tp

_folder = tempfile.TemporaryDirectory(prefix="tornado-py-benchmark-")
_NUMBA = """
import numba
from numba import prange
kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
helper = numba.njit(fastmath=True, error_model="numpy", inline="always")
"""
_NUMBA_CUDA = """
from numba import cuda
kernel = cuda.jit(fastmath=True)
helper = cuda.jit(fastmath=True, device=True)
"""
_TAICHI = """
import taichi as ti
from taichi import f32, i32, u8, u64, math, kernel, func as helper
"""


def kernel_names(module):
    return [f.name for f in _functions(_parse(module)) if not f.name.startswith("_")]


def _parse(module):
    return ast.parse(Path(module.__file__).read_text())


def _functions(tree):
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)]


def _load(tree, header="", decorate=True):
    imports = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
    for function in _functions(tree) if decorate else ():
        function.decorator_list = [
            ast.Name("helper" if function.name.startswith("_") else "kernel")
        ]
    tree.body = [*imports, *ast.parse(header).body, *_functions(tree)]
    path = Path(_folder.name) / f"generated_{len(sys.modules)}.py"
    path.write_text(ast.unparse(ast.fix_missing_locations(tree)))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _LazyLiterals(ast.NodeTransformer):
    """`f32(0.5)` becomes `0.5`."""

    def visit_Call(self, node):
        self.generic_visit(node)
        operand = node.args[0] if getattr(node.func, "id", "") == "f32" else None
        literal = operand.operand if isinstance(operand, ast.UnaryOp) else operand
        return operand if isinstance(literal, ast.Constant) else node


def _source(module, lazy):
    return _LazyLiterals().visit(_parse(module)) if lazy else _parse(module)


def with_tornado(module, name, lazy=False):
    return tp.task(getattr(_load(_source(module, lazy), decorate=False), name))


def with_numba(module, name, lazy=False):
    return getattr(_load(_source(module, lazy), _NUMBA), name)


def _is_prange(node):
    return isinstance(node, ast.For) and getattr(node.iter.func, "id", "") == "prange"


def _only(tree, name):
    """Drops the other kernels, and gives this one."""
    function = next(f for f in _functions(tree) if f.name == name)
    tree.body = [
        n
        for n in tree.body
        if n is function or not isinstance(n, ast.FunctionDef) or n.name.startswith("_")
    ]
    return function


def _nest(loop):
    nest = [loop] if _is_prange(loop) else []
    while nest and len(nest[-1].body) == 1 and _is_prange(nest[-1].body[0]):
        nest.append(nest[-1].body[0])
    return nest


def with_numba_cuda(module, name, args):
    """A thread for each iteration of the nest that ends the function, and how many those are.

    Reductions and scatters would need another algorithm, so they give None.
    """
    tree = _parse(module)
    function = _only(tree, name)
    *setup, loop = function.body
    if not (nest := _nest(loop)):
        return None, ()
    scope = dict(zip((parameter.arg for parameter in function.args.args), args, strict=True))
    exec(ast.unparse(setup), {}, scope)
    extents, body = [], nest[-1].body
    for axis, level in zip("xyz", reversed(nest), strict=False):
        start, stop = ["0", *map(ast.unparse, level.iter.args)][-2:]
        extents.append(eval(f"{stop} - {start}", {}, scope))
        place = f"cuda.blockIdx.{axis} * cuda.blockDim.{axis} + cuda.threadIdx.{axis}"
        counter = level.target.id
        head = ast.parse(f"{counter} = {start} + {place}\nif {counter} < {stop}: pass").body
        head[-1].body, body = body, head
    function.body = [*setup, *body]
    return getattr(_load(tree, _NUMBA_CUDA), name), extents


def with_taichi(module, name, args, collapse, lazy=False):
    """Taichi parallelises outermost loops alone, so `collapse` joins nested ones into one."""
    tree = _source(module, lazy)
    function = _only(tree, name)
    for parameter, arg in zip(function.args.args, args, strict=True):
        scalar = "int" if isinstance(arg, int) else "float"
        parameter.annotation = ast.parse(
            "ti.types.ndarray()" if np.ndim(arg) else scalar, mode="eval"
        ).body
    for loop in list(function.body):
        if isinstance(loop, ast.For) and not _is_prange(loop):
            serial = ast.parse("ti.loop_config(serialize=True)").body[0]
            function.body.insert(function.body.index(loop), serial)
        nest = _nest(loop)
        if collapse and len(nest) > 1:
            spans = (", ".join(map(ast.unparse, level.iter.args)) for level in nest)
            loop.iter = ast.parse(
                f"ti.ndrange({', '.join(f'({span})' for span in spans)})", mode="eval"
            ).body
            loop.target = ast.Tuple([level.target for level in nest], ast.Store())
            loop.body = nest[-1].body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == "prange":
            node.id = "range"
    return getattr(_load(tree, _TAICHI), name)
