"""Measures the `Performance` policy: its speed, its recovery, and whether long runs leak.

    python benchmarks/placement.py

Run it on a quiet machine. It exits with 1 if a target is missed.
"""

import argparse
import gc
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil

import tornado_py as tp
from tornado_py.devices.memory import Journal, Storage

MOST_OVERHEAD = 1.05  # over the best single device
MOST_RECOVERY_FRAMES = 20
RECOVERED = 1.5  # times the best time that the other devices offer
MOST_GROWTH = 2**21  # bytes; the allocator's own noise
SETTLING_FRAMES = 30


@tp.task(precision="single")
def smooth(src, dst):
    for y in tp.prange(1, src.shape[0] - 1):
        for x in tp.prange(1, src.shape[1] - 1):
            dst[y, x] = 0.25 * (src[y - 1, x] + src[y + 1, x] + src[y, x - 1] + src[y, x + 1])


@tp.task(precision="single")
def bend(src, dst):
    for y in tp.prange(src.shape[0]):
        for x in tp.prange(src.shape[1]):
            dst[y, x] = np.exp(-src[y, x] * src[y, x]) + np.sin(src[y, x])


def pipeline(size: int) -> tuple[tp.TaskSchedule, Callable[[], None]]:
    """Two independent branches, and a function that checks what they computed."""
    image = np.random.default_rng(0).random((size, size), np.float32)
    source, outputs = tp.Array(image), [tp.zeros(image.shape, np.float32) for _ in range(2)]
    schedule = tp.TaskSchedule("pipeline")
    for output in outputs:
        middle = tp.zeros(image.shape, np.float32)
        schedule.task(smooth, source, middle).task(bend, middle, output)

    def check() -> None:
        mean = np.zeros_like(image)
        sides = image[:-2, 1:-1] + image[2:, 1:-1] + image[1:-1, :-2] + image[1:-1, 2:]
        mean[1:-1, 1:-1] = sides / 4
        for output in outputs:
            np.testing.assert_allclose(output, np.exp(-mean * mean) + np.sin(mean), rtol=1e-5)

    return schedule, check


def frame_times(schedule: tp.TaskSchedule, policy: tp.Policy, frames: int) -> list[float]:
    times = []
    for _ in range(frames):
        start = time.perf_counter()
        schedule.execute(policy)
        times.append(time.perf_counter() - start)
    return times


def compare(size: int, frames: int, devices: list[str]) -> dict[str, float]:
    """The mean time of a frame for each policy. Rounds alternate, and the median one counts."""
    policies = {device: tp.Fixed(device) for device in devices} | {"Performance": tp.Performance()}
    rounds: dict[str, list[float]] = {name: [] for name in policies}
    pipelines = {name: pipeline(size) for name in policies}
    for name, (schedule, check) in pipelines.items():
        frame_times(schedule, policies[name], SETTLING_FRAMES)
        check()
    for _ in range(5):
        for name, (schedule, _) in pipelines.items():
            rounds[name].append(statistics.fmean(frame_times(schedule, policies[name], frames)))
    return {name: statistics.median(means) for name, means in rounds.items()}


@contextmanager
def slowed(device_id: str, seconds: float) -> Iterator[None]:
    """Makes each task of the pipeline take that much longer on the device."""
    timing = Journal.timing

    @contextmanager
    def slow(journal: Journal, kind: str, device: str, *more: Any) -> Iterator[None]:
        with timing(journal, kind, device, *more):
            yield
            if (kind, device) == ("task", device_id) and journal.task != "tick":
                time.sleep(seconds)

    Journal.timing = slow
    try:
        yield
    finally:
        Journal.timing = timing


def recovery(size: int, singles: dict[str, float]) -> tuple[str, int | None]:
    """Slows the fastest device. Gives it, and the frames until three in a row are fast again."""
    fastest, second = sorted(singles, key=singles.__getitem__)[:2]
    (schedule, check), policy = pipeline(size), tp.Performance()
    # Without a host task, a CPU-only plan would run as native calls, which `slowed` cannot reach.
    schedule.task(tp.host(lambda: None, writes=()), name="tick")
    frame_times(schedule, policy, SETTLING_FRAMES)
    with slowed(fastest, 2 * singles[second]):
        times = frame_times(schedule, policy, 2 * MOST_RECOVERY_FRAMES)
    check()
    fast = [seconds < RECOVERED * singles[second] for seconds in times]
    return fastest, next((k for k in range(len(fast) - 2) if all(fast[k : k + 3])), None)


def device_bytes() -> int:
    """In all the device buffers that arrays hold."""
    return sum(item.device_bytes for item in gc.get_objects() if type(item) is Storage)


def footprints(executions: int, devices: list[str]) -> list[tuple[int, int, int]]:
    """Host bytes, device bytes and threads, after settling and after all executions."""
    (schedule, check), process = pipeline(32), psutil.Process()
    schedule.task(bend, *np.zeros((2, 32, 32), np.float32), name="plain")
    policies = [tp.Performance(), tp.Fixed({"smooth": devices[-1], "plain": devices[-1]})]

    def after(count: int) -> tuple[int, int, int]:
        for k in range(0, count, 100):
            frame_times(schedule, policies[k // 100 % 2], 100)
        check()
        gc.collect()
        return process.memory_info().rss, device_bytes(), process.num_threads()

    return [after(min(executions, 4000)), after(executions)]  # the runtime's report fills first


def verdict(met: bool, text: str) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {text}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1024, help="pixels along each side")
    parser.add_argument("--frames", type=int, default=100, help="in each of five rounds")
    parser.add_argument("--executions", type=int, default=100_000)
    options = parser.parse_args()
    devices = [device.id for device in tp.Platform.detect().devices]

    times = compare(options.size, options.frames, devices)
    for name, seconds in times.items():
        print(f"       {name:<12}{seconds * 1e3:9.3f} ms a frame (measured)")
    ratio = times.pop("Performance") / min(times.values())
    met = [
        verdict(ratio <= MOST_OVERHEAD, f"Performance takes {ratio:.3f} of the best device's time")
    ]

    if len(devices) > 1:
        device, frames = recovery(options.size, times)
        outcome = "did not recover" if frames is None else f"recovered after {frames} frames"
        recovered = frames is not None and frames <= MOST_RECOVERY_FRAMES
        met.append(verdict(recovered, f"with a delay added to `{device}`, it {outcome} (measured)"))
    else:
        print("       recovery was not measured: it needs a second device")

    before, after = footprints(options.executions, devices)
    limits = {"host bytes": MOST_GROWTH, "device bytes": 0, "threads": 0}
    for (what, limit), old, new in zip(limits.items(), before, after, strict=True):
        text = f"{what} over {options.executions:,} executions: {old:,} to {new:,} (measured)"
        met.append(verdict(new - old <= limit, text))
    return 0 if all(met) else 1


if __name__ == "__main__":
    cache = tempfile.TemporaryDirectory()  # so that no earlier run's costs help
    os.environ["TORNADO_PY_CACHE_DIR"] = cache.name
    sys.exit(main())
