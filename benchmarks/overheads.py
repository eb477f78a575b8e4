"""Measures the cost of calling, scheduling, compiling and starting, beside Numba's."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import contenders
import kernels
import numba
import numpy as np
from inputs import Inputs
from timing import best_times, geometric_mean

import tornado_py as tp

FIRST_RESULT = """
import numpy as np
{}
def add(a, b, out):
    for i in prange(len(out)):
        out[i] = a[i] + b[i]
add(np.ones(16), np.ones(16), np.zeros(16))
"""
HEADERS = {
    "numba": "from numba import njit, prange\n@njit(parallel=True, cache=True)",
    "ours": "from tornado_py import prange, task\n@task",
}


def add(a, b, out):
    for i in numba.prange(len(out)):
        out[i] = a[i] + b[i]


def row(what, theirs, ours, unit, scale):
    times = (f"{seconds * scale:.3g} {unit}" for seconds in (theirs, ours))
    print(f"| {what} | {' | '.join(times)} | {ours / theirs:.2f} |", flush=True)


def calls():
    arrays, task = [np.ones(16) for _ in range(3)], tp.task(add)
    schedule = tp.TaskSchedule("twenty")
    for _ in range(20):
        schedule.task(task, *arrays)

    @tp.schedule
    def function(a, b, out):
        for _ in range(20):
            task(a, b, out)

    jitted = numba.njit(parallel=True)(add)
    times = best_times(
        {
            "numba": partial(jitted, *arrays),
            "call": partial(task, *arrays),
            "keywords": partial(task, *arrays[:2], out=arrays[2]),
            "managed": partial(task, *map(tp.Array, arrays)),
            "schedule": schedule.execute,
            "single": tp.TaskSchedule("one").task(task, *arrays).execute,
            "function": partial(function, *arrays),
        },
        10,
    )
    for what, ours in (
        ("Call with three small arrays", times["call"]),
        ("The same with a keyword", times["keywords"]),
        ("The same with `tp.Array`s", times["managed"]),
        ("Each task of a 20-task schedule", times["schedule"] / 20),
        ("A schedule of one task", times["single"]),
        ("Each of 20 calls in a `@tp.schedule` function", times["function"] / 20),
    ):
        row(what, times["numba"], ours, "µs", 1e6)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def compiling():
    theirs, ours = [], []
    for name in contenders.kernel_names(kernels):
        args = getattr(Inputs(1), name)()  # since a large first call can get more code
        for times, make in (theirs, contenders.with_numba), (ours, contenders.with_tornado):
            call = partial(make(kernels, name), *args)
            times.append(seconds(call) - seconds(call))
    row(
        "Compiling, cold cache (geometric mean of the suite)",
        geometric_mean(theirs),
        geometric_mean(ours),
        "ms",
        1e3,
    )
    worst = max(zip(theirs, ours, strict=True), key=lambda pair: pair[1] / pair[0])
    row("Compiling, the worst ratio", *worst, "ms", 1e3)


def starting(folder):
    compileall.compile_dir(Path(tp.__file__).parent, quiet=1)  # as installing does
    runs = {}
    for name, header in HEADERS.items():
        script = folder / f"first_{name}.py"
        script.write_text(FIRST_RESULT.format(header))
        runs[name] = partial(subprocess.run, [sys.executable, script], check=True)
    times = best_times(runs)
    row("New process to first result, warm cache", times["numba"], times["ours"], "ms", 1e3)


def growth(folder):
    """A kernel of the usual size, and ones with several times its statements."""
    step = (
        "        v = math.sqrt(abs(v * a[i + {0}] + {0}))\n"
        "        if v > 3:\n"
        "            b[i, {0}] = v - a[i]\n"
    )
    for times in (1, 3, 10):
        count = 8 * times
        source = "import math\ndef kernel(a, b):\n    for i in range(len(b)):\n        v = a[i]\n"
        path = folder / f"long_{times}.py"
        path.write_text(source + "".join(map(step.format, range(count))))
        scope = {}
        exec(compile(path.read_text(), path, "exec"), scope)
        took = seconds(
            partial(tp.task(scope["kernel"]).warmup, np.ones(200), np.ones((100, count)))
        )
        print(f"Compiling {3 * count} lines: {took * 1e3:.0f} ms (measured)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORNADO_PY_CACHE_DIR"] = folder
        print("| Measured | Numba | tornado-py | Ratio |\n|---|--:|--:|--:|")
        calls()
        compiling()
        starting(Path(folder))
        growth(Path(folder))


if __name__ == "__main__":
    main()
