"""Shows what bounds a kernel on one core: where its time goes, and what omissions would gain."""

import argparse
import importlib
import os
from functools import partial
from unittest import mock

os.environ["TORNADO_PY_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import contenders
import sampling
from run import SUITES
from timing import best_times

import tornado_py as tp

_COLUMNS = ["As it is", "No checks", "No SIMD", *sampling.KINDS]
_WORTH_LISTING = 0.005


def find(name):
    for prefix in SUITES.values():
        module, inputs = (importlib.import_module(prefix + part) for part in ("kernels", "inputs"))
        if name in contenders.kernel_names(module):
            return module, getattr(inputs.Inputs(1), name)()
    raise SystemExit(f"no suite has a kernel named {name}")


def speeds(module, name, args):
    function = getattr(module, name)
    with mock.patch("tornado_py.jit.passes.vector_axis.cheapest_plan", return_value=(0, {})):
        scalar = tp.task(function).warmup(*args)
    forms = [tp.task(function), tp.task(boundscheck=False)(function), scalar]
    forms.insert(0, contenders.with_numba(module, name))
    actions = {k: partial(form, *args) for k, form in enumerate(forms)}
    peer, *ours = best_times(actions, rounds=9, settle=0).values()
    return [peer / time for time in ours]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="kernels of any suite")
    parser.add_argument("--listing", action="store_true", help="print the slowest instructions")
    options = parser.parse_args()
    print("Measured: speeds as multiples of Numba's, and shares of the sampled time\n")
    print(f"| Kernel | {' | '.join(_COLUMNS)} |\n|---|{'--:|' * len(_COLUMNS)}")
    for name in options.names:
        module, args = find(name)
        samples = sampling.profile(tp.task(getattr(module, name)), args)
        cells = [f"{speed:.2f}" for speed in speeds(module, name, args)]
        cells += [f"{share:.0%}" for share in sampling.shares_by_kind(samples).values()]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        for place, instruction, share in samples if options.listing else ():
            if share >= _WORTH_LISTING:
                print(f"{share:6.1%} {place:6x} {instruction}")


if __name__ == "__main__":
    main()
