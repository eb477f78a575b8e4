"""Shows what bounds a kernel, by timing it on one core without its checks and without SIMD."""

import argparse
import importlib
import os
from functools import partial
from unittest import mock

os.environ["TORNADO_PY_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import contenders
from run import SUITES
from timing import best_times

import tornado_py as tp


def find(name):
    for prefix in SUITES.values():
        module, inputs = (importlib.import_module(prefix + part) for part in ("kernels", "inputs"))
        if name in contenders.kernel_names(module):
            return module, getattr(inputs.Inputs(1), name)()
    raise SystemExit(f"no suite has a kernel named {name}")


def forms(function, args):
    yield tp.task(function)
    yield tp.task(boundscheck=False)(function)
    with mock.patch("tornado_py.jit.passes.vector_axis.cheapest_plan", return_value=(0, {})):
        scalar = [tp.task(boundscheck=on)(function).warmup(*args) for on in (True, False)]
    yield from scalar


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="kernels of any suite")
    print("Measured speeds, as multiples of Numba's\n")
    print("| Kernel | As it is | No checks | No SIMD | Neither |\n|---|--:|--:|--:|--:|")
    for name in parser.parse_args().names:
        module, args = find(name)
        functions = [contenders.with_numba(module, name), *forms(getattr(module, name), args)]
        actions = {k: partial(function, *args) for k, function in enumerate(functions)}
        peer, *ours = best_times(actions, rounds=9, settle=0).values()
        print(f"| {name} | {' | '.join(f'{peer / time:.2f}' for time in ours)} |", flush=True)


if __name__ == "__main__":
    main()
