"""Times the kernels beside Numba and, if it is installed, Taichi. All times are measured."""

import argparse
import copy
import ctypes
import ctypes.util
import importlib
import importlib.util
import os
import sys
from functools import partial

import contenders
import numpy as np
from inputs import MEMORY_BOUND
from timing import best_times, geometric_mean

import tornado_py as tp

# Each with the prefix of its modules.
SUITES = {
    "main": "",
    "unseen": "unseen_",
    "held-out": "held_out_",
    "later": "later_",
    "awkward": "awkward_",
}
OUTLIERS = 0.005  # of the elements may differ, where rounding flips a comparison


class FloatMode:
    """The thread's rounding and underflow settings, as they were when this was made.

    Taichi makes underflow flush to zero, which is faster. The peers keep that; tornado-py must not.
    """

    def __init__(self):
        self._library = ctypes.CDLL(ctypes.util.find_library("m"))
        self._state = ctypes.create_string_buffer(256)
        self._library.fegetenv(self._state)

    def restore(self):
        self._library.fesetenv(self._state)


def is_same(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        limit = 2e-3 * np.abs(theirs).max() if np.asarray(theirs).dtype.kind == "f" else 0
        if (~(np.abs(np.asarray(ours, float) - theirs) <= limit)).mean() > OUTLIERS:
            return False
    return True


def require_same(name, contender, got, expected):
    if not is_same(got, expected):
        raise SystemExit(f"{name}: {contender} gives a wrong result")


def results(function, args):
    args = copy.deepcopy(args)
    function(*args)
    return args


def start_taichi():
    if not importlib.util.find_spec("taichi"):
        return None
    os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "False")
    os.environ.setdefault("TI_SKIP_VERSION_CHECK", "ON")
    import taichi

    return taichi


def compare(module, inputs, name, options, taichi):
    args, usual = getattr(inputs(options.scale), name)(), FloatMode()
    task = contenders.with_tornado(module, name, options.lazy)
    functions = {"numba": contenders.with_numba(module, name, options.lazy)}
    if taichi:
        is_double = any(getattr(arg, "dtype", None) == np.float64 for arg in args)
        precision = taichi.f64 if is_double else taichi.f32
        taichi.init(
            taichi.cpu, default_fp=precision, fast_math=True, offline_cache=False, log_level="error"
        )
        for key, collapse in (("taichi", True), ("taichi by rows", False)):
            functions[key] = contenders.with_taichi(module, name, args, collapse, options.lazy)
    theirs = FloatMode()
    usual.restore()
    small = getattr(inputs(0.002), name)()
    require_same(name, "tornado-py", results(task, small), results(task.py_func, small))
    expected = results(task, args)
    theirs.restore()
    differing = [key for key in functions if not is_same(results(functions[key], args), expected)]
    if len(differing) == len(functions):
        raise SystemExit(f"{name}: no peer agrees with tornado-py")
    for key in differing:  # as Taichi's long float32 sums do; it is timed all the same
        print(f"{name}: {key} differs from tornado-py and the other peer", file=sys.stderr)
    actions = {key: partial(function, *args) for key, function in functions.items()}
    actions["direct"] = partial(task, *args)
    actions["schedule"] = partial(tp.TaskSchedule(name).task(task, *args).execute, tp.Fixed("cpu"))
    times = best_times(
        actions,
        options.rounds,
        prepare=lambda key: (theirs if key in functions else usual).restore(),
    )
    usual.restore()
    times["taichi"] = min(times.get("taichi", np.inf), times.get("taichi by rows", np.inf))
    return times, sum(np.asarray(arg).nbytes for arg in args)


def copy_bandwidth(size):
    """Bytes read and written each second by a threaded copy of data of this size."""
    import numba

    @numba.njit(parallel=True)
    def stream(src, dst):
        for i in numba.prange(len(src)):
            dst[i] = src[i]

    pair = np.ones((2, size // 8), "f4")
    return pair.nbytes / best_times({"copy": partial(stream, *pair)})["copy"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels to run; default all")
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--scale", type=float, default=1, help="work, as a multiple of the usual")
    parser.add_argument("--lazy", action="store_true", help="write 0.5 in place of f32(0.5)")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    prefix = SUITES[options.suite]
    module, inputs = (importlib.import_module(prefix + name) for name in ("kernels", "inputs"))
    taichi = start_taichi()
    tp.task(lambda a: a + 1)(np.ones(10**6))  # starts the workers, in the usual float mode
    print(
        "| Kernel | Numba ms | Taichi ms | tornado-py ms | In a schedule | Speed-up | Bandwidth |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = {}
    for name in options.names or contenders.kernel_names(module):
        times, size = compare(module, inputs.Inputs, name, options, taichi)
        times["peer"] = min(times["numba"], times["taichi"])
        rows[name] = times
        share = (
            f"{size / times['direct'] / copy_bandwidth(size):.0%}" if name in MEMORY_BOUND else ""
        )
        cells = [f"{times[key] * 1e3:.3g}" for key in ("numba", "taichi", "direct", "schedule")]
        cells = [name, *cells, f"{times['peer'] / times['direct']:.2f}", share]
        print(f"| {' | '.join(cell.replace('inf', '') for cell in cells)} |", flush=True)
    busy = [times for name, times in rows.items() if name not in MEMORY_BOUND]
    print("\nGeometric means of measured ratios:")
    for label, chosen, peer, ours in (
        ("against Numba, all kernels", rows.values(), "numba", "direct"),
        ("against the faster peer, all kernels", rows.values(), "peer", "direct"),
        ("against the faster peer, without the memory-bound", busy, "peer", "direct"),
        ("the same through a schedule", busy, "peer", "schedule"),
    ):
        print(f"  {geometric_mean(t[peer] / t[ours] for t in chosen):.2f}x {label}")
    print(f"  worst kernel: {min(t['peer'] / t['direct'] for t in rows.values()):.2f}x")


if __name__ == "__main__":
    main()
