"""Measures generated kernels on an NVIDIA GPU, beside hand-written CUDA C++ and numba-cuda.

It needs CuPy and numba-cuda. Data is resident, and each contender queues several calls and then
waits once, as a schedule does.
"""

import argparse
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import contenders
import cupy
import gpu_by_hand
import kernels
import numpy as np
from inputs import Inputs
from run import require_same
from timing import best_times, geometric_mean

import tornado_py as tp

CALLS = 10
STREAMING = {"saxpy", "dot", "sgemv", "depth_to_metres", "jacobi"}
SCALES = {"sgemm": 150, "nbody": 1000, "depth_to_metres": 300, "jacobi": 64}
SCALES |= {"sobel": 300, "histogram": 300}
USUAL_SCALE = 48  # times the CPU benchmark's work, which is far more than any cache holds


def queued(launch):
    def calls():
        for _ in range(CALLS):
            launch()
        cupy.cuda.Device().synchronize()

    return launch, calls


def by_hand(name, args, arrays):
    grid, block, sizes = gpu_by_hand.LAUNCHES[name](*args)
    kernel = cupy.RawKernel(gpu_by_hand.SOURCES[name], "task")
    return queued(partial(kernel, grid, block, (*arrays, *map(np.int32, sizes))))


def with_numba(name, args, arrays):
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    from numba import cuda

    kernel, extents = contenders.with_numba_cuda(kernels, name, args)
    if kernel is None:
        return None
    block = {1: (256,), 2: (32, 8), 3: (32, 8, 1)}[len(extents)]
    grid = tuple(-(-size // width) for size, width in zip(extents, block, strict=True))
    own = [cuda.as_cuda_array(a, sync=False) if np.ndim(a) else a for a in arrays]
    return queued(partial(kernel[grid, block], *own))


def generated(name, device, resident):
    task, schedule = contenders.with_tornado(kernels, name), tp.TaskSchedule(name)
    for _ in range(CALLS):
        schedule.task(task, *resident, device=device)
    return partial(task.on(device), *resident), schedule.execute


def sample(result):
    return result.ravel()[:: result.size // 10**6 * 2 + 1]


def compare(name, args, devices):
    """The seconds of one call for each contender, and for a copy of as many bytes."""
    actions, expected = {}, None
    for device in devices:
        resident = [tp.Array(a) if np.ndim(a) else a for a in args]
        once, actions[device] = generated(name, device, resident)
        once()
        got = sample(resident[-1].numpy())
        expected = got if expected is None else expected
        require_same(name, device, [got], [expected])
    peers = {"hand": by_hand} if name in gpu_by_hand.SOURCES else {}
    for key, make in (peers | {"numba": with_numba}).items():
        arrays = [cupy.asarray(a) if np.ndim(a) else a for a in args]
        if pair := make(name, args, arrays):
            pair[0]()
            require_same(name, key, [sample(arrays[-1]).get()], [expected])
            actions[key] = pair[1]
    if name in STREAMING:
        src, dst = cupy.ones((2, sum(np.asarray(a).nbytes for a in args) // 512 * 256), np.uint8)
        copy = partial(dst.data.copy_from_device_async, src.data, src.nbytes)
        actions["copy"] = queued(copy)[1]
    for action in actions.values():
        action(), action()
    return {key: time / CALLS for key, time in best_times(actions, 3, settle=0).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels; default those also written by hand")
    names = parser.parse_args().names or list(gpu_by_hand.SOURCES)
    found = {device.id: device for device in tp.Platform.detect().devices}
    devices = [id for id in ("cuda", "opencl") if id in found and found[id].is_gpu]
    with ThreadPoolExecutor() as pool:
        inputs = list(pool.map(lambda n: getattr(Inputs(SCALES.get(n, USUAL_SCALE)), n)(), names))
    print(f"{found['cuda'].name}; all figures are measured\n")
    print(
        "| Kernel | CUDA µs | Against hand-written | Against numba-cuda | Of a copy's bandwidth "
        "| OpenCL against hand-written |\n|---|--:|--:|--:|--:|--:|"
    )
    pairs = ("hand", "cuda"), ("numba", "cuda"), ("copy", "cuda"), ("hand", "opencl")
    rows = []
    for name, args in zip(names, inputs, strict=True):
        times = compare(name, args, devices)
        rows.append([times.get(peer, math.nan) / times.get(ours, math.nan) for peer, ours in pairs])
        _print_row(name, f"{times['cuda'] * 1e6:.0f}", rows[-1])
    columns = ([ratio for ratio in column if ratio > 0] for column in zip(*rows, strict=True))
    _print_row("Geometric mean", "", map(geometric_mean, columns))


def _print_row(name, time, ratios):
    cells = (f"{ratio:.2f}".replace("nan", "") for ratio in ratios)
    print(f"| {name} | {time} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
