"""Code outside the kernel language, the ways round that, and limits."""

import importlib.util
import math
import random

import numpy as np
import pytest
from oracle import check

import tornado_py as tp

TABLE = [1, 2, 3]


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def uses_print(a):
    print(a[0])  # here


def uses_random(a):
    a[0] = random.random()  # here


def uses_numpy_random(a):
    a[0] = np.random.rand()  # here


def uses_list(a):
    found = []
    found.append(a[0])  # here


def uses_global_list(a):
    a[0] = TABLE[1]  # here


def uses_comprehension(a):
    return [x for x in a if x]  # here


def uses_dict(a):
    return {1: a[0]}  # here


def uses_try(a):
    try:  # here
        a[0] = 1
    except IndexError:
        a[0] = 2


def uses_mask(a):
    a[..., a > 0] = 0  # here


def uses_float_index(a):
    return a[len(a) / 2]  # here


def uses_sort(a):
    return np.unique(a)  # here


def uses_keepdims(a):
    return np.sum(a, keepdims=True)  # here


def uses_float16(a):
    return np.sqrt(np.uint8(a[0]))  # here


def uses_two_types(a):
    x = a if a[0] else 1.0  # here
    return x


def uses_array_condition(a):
    if a:  # here
        a[0] = 1


def uses_missing_name(a):
    return missing  # here  # noqa: F821


@pytest.mark.parametrize(
    "function, advice",
    [
        (uses_print, "print them outside"),
        (uses_random, "pass them in an array"),
        (uses_numpy_random, "pass them in an array"),
        (uses_list, "Use a NumPy array"),
        (uses_global_list, "tuple or a NumPy array"),
        (uses_comprehension, "Write it as a loop"),
        (uses_dict, "Use loops and arrays"),
        (uses_try, "Test the condition with `if`"),
        (uses_mask, "Write a loop"),
        (uses_float_index, "Write int("),
        (uses_sort, "Write it as a loop"),
        (uses_keepdims, "'keepdims'"),
        (uses_float16, "np.float32("),
        (uses_two_types, "same kind of value"),
        (uses_array_condition, "cannot be a condition"),
        (uses_missing_name, "`missing` is not defined"),
    ],
)
def test_one_short_error_at_the_line(function, advice):
    with pytest.raises(tp.CompileError) as caught:
        tp.task(function)(np.ones(5))
    problem, place, line, ways_out = str(caught.value).splitlines()
    assert advice in problem
    assert __file__ in place
    assert "# here" in line
    assert 'fallback="numba"' in ways_out
    assert "tp.host" in ways_out


@pytest.mark.parametrize(
    "argument, cause",
    [([1.0], "list"), (np.zeros(2, complex), "complex128"), (np.zeros(2, "f2"), "float16")],
)
def test_unsupported_arguments_are_named(argument, cause):
    with pytest.raises(tp.CompileError, match=f"`values`.*{cause}"):
        tp.task(lambda values: values[0])(argument)


def test_recursion_is_refused():
    with pytest.raises(tp.CompileError, match="recursion"):
        tp.task(factorial)(5)


def test_the_numba_fallback_serves_only_what_needs_it():
    @tp.task(fallback="numba")
    def ranks(a, out, last):
        for i in tp.prange(len(a)):
            out[i] = a[np.argsort(a)[i]]
        return out[last]

    a = np.array([3.0, 1.0, 2.0])
    out = np.zeros(3)
    assert ranks(a, out, 2) == 3
    assert out.tolist() == [1, 2, 3]
    with pytest.raises(IndexError):
        ranks(a, out, 3)
    assert "Numba" in ranks.explain(a, out, 2)
    assert "vectorised" in tp.task(fallback="numba")(lambda a: a * 2).explain(a)


def load(tmp_path, source):
    path = tmp_path / f"kernel_{len(source)}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def test_helpers_that_multiply_without_end_are_refused(tmp_path):
    source = "def f0(x):\n    return x + 1\n"
    source += "".join(f"def f{k + 1}(x):\n    return f{k}(x) * f{k}(x)\n" for k in range(40))
    with pytest.raises(tp.CompileError, match="too large"):
        tp.task(load(tmp_path, source + "kernel = f40\n"))(1.0)


def test_deep_nesting_works_up_to_a_limit(tmp_path):
    def exits(count):
        lines = "".join(f"    if a[0] == {k}:\n        return a[1] + {k}\n" for k in range(count))
        return load(tmp_path, f"def kernel(a):\n{lines}    return a[2]\n")

    check(exits(150), "cpu", np.array([140.0, 1, 2]))
    with pytest.raises(tp.CompileError, match="nest more than"):
        tp.task(exits(300))(np.zeros(3))


def test_nested_loops_do_not_multiply_the_compiler_s_work(tmp_path):
    depth = 16
    opening = "".join(
        f"{' ' * k} s{k} = 0\n{' ' * k} for i{k} in range(n):\n" for k in range(depth)
    )
    closing = "".join(f"{' ' * k} s{k - 1} += s{k}\n" for k in reversed(range(1, depth)))
    kernel = load(
        tmp_path,
        f"def kernel(a, n):\n{opening}{' ' * depth} s{depth - 1} += a[0]\n{closing} return s0\n",
    )
    check(kernel, "cpu", np.array([1.5]), 1)


def test_options_are_checked():
    with pytest.raises(ValueError, match="precision"):
        tp.task(precision="half")
    with pytest.raises(TypeError, match=r"tp\.host"):
        tp.task(math.sqrt)


def test_fastmath_and_unchecked_indices_give_the_usual_results(device):
    def shift(a, out):
        for i in tp.prange(len(a)):
            out[i] = a[i - 3] / 3 + a[(i * 7) % len(a)]

    check(tp.task(fastmath=True, boundscheck=False)(shift), device, np.arange(50.0), np.zeros(50))
