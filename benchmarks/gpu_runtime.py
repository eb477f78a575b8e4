"""Measures the runtime on a GPU: KinectFusion, calls, transfers, placement and energy."""

import argparse
import time
from functools import partial
from pathlib import Path
from unittest import mock

import contenders
import kernels
import numpy as np
from inputs import Inputs
from kfusion import ours, run
from timing import best_times

import tornado_py as tp
from tornado_py.apps.rgbd import compare, open_folder


def waiting_share(device, sequence, images):
    """Of the time, how much the host spends waiting for kernels."""
    driver, waited = tp.Platform.detect().device(device).driver, []
    call = driver.call

    def timed(what, *args, **options):
        start = time.perf_counter()
        result = call(what, *args, **options)
        waited.append((time.perf_counter() - start) * what.startswith("finish"))
        return result

    with mock.patch.object(driver, "call", timed), tp.Runtime(policy=tp.Fixed(device)):
        rate, _ = run(ours, sequence, images)
    return sum(waited) * rate / len(images)


def kinect_fusion(folders, devices, rounds):
    print("| Sequence | Device | Frames/s | ATE mm | Waiting |\n|---|---|--:|--:|--:|")
    for sequence in map(open_folder, folders):
        images = [frame.read() for frame in sequence.frames]
        for device in devices:
            with tp.Runtime(policy=tp.Fixed(device) if device else None):
                runs = [run(ours, sequence, images) for _ in range(rounds + 1)][1:]
            rate, trajectory = max(runs, key=lambda pair: pair[0])
            error = compare(trajectory, sequence.ground_truth).ate_rmse * 1e3
            place = device or "left to Performance"
            is_gpu = device not in (None, "cpu")
            waiting = f"{waiting_share(device, sequence, images):.0%}" if is_gpu else ""
            print(f"| {sequence.name} | {place} | {rate:.0f} | {error:.2f} | {waiting} |")


def calls_and_transfers(device):
    saxpy = contenders.with_tornado(kernels, "saxpy").on(device)
    small = [tp.Array(a) if np.ndim(a) else a for a in Inputs(1e-4).saxpy()]
    schedule = tp.TaskSchedule()
    for _ in range(20):
        schedule.task(saxpy, *small)
    times = best_times({"call": partial(saxpy, *small), "schedule": schedule.execute})
    print(f"{device}: a small call takes {times['call'] * 1e6:.0f} µs, ", end="")
    print(f"and each task of a schedule {times['schedule'] / 20 * 1e6:.0f} µs")
    plain = np.ones(2**24, "f4")
    for label, x in (("an ndarray", plain), ("a tp.Array", tp.Array(plain))):
        frame, best = tp.schedule(lambda x=x: saxpy(np.float32(0), x, x, x) or x[0]), {}
        for _ in range(6):
            x[0] = 1
            frame()
            for event in frame.report.events:
                if event.bytes:
                    best[event.detail] = max(best.get(event.detail, 0), event.bytes / event.seconds)
        print(f"  {label}: " + ", ".join(f"{r / 1e9:.0f} GB/s {way}" for way, r in best.items()))


def placement():
    tp.Platform.detect().devices  # noqa: B018 (or else the first seconds would run on the CPU)
    for name, scale in (("saxpy", 1e-4), ("sgemm", 1e-4), ("sgemm", 50), ("mandelbrot", 30)):
        args = getattr(Inputs(scale), name)()
        schedule = tp.TaskSchedule().task(contenders.with_tornado(kernels, name), *args)
        report = [schedule.execute() for _ in range(30)][-1]
        place = " + ".join(report.placement[name])
        print(f"Performance puts {name} {args[-1].shape} on {place}: {report.seconds * 1e6:.0f} µs")


def energy(device, seconds=4):
    import pynvml

    from tornado_py.power.nvml import nvidia_gpus

    meters = nvidia_gpus()
    if not meters:
        return
    counter = partial(
        pynvml.nvmlDeviceGetTotalEnergyConsumption, pynvml.nvmlDeviceGetHandleByIndex(0)
    )
    task = contenders.with_tornado(kernels, "sgemm").on(device)
    args = [tp.Array(a) for a in Inputs(150).sgemm()]
    task(*args)
    with tp.measure() as machine, tp.measure(meter=meters[0]) as card:
        before, end = counter(), time.perf_counter() + seconds
        while time.perf_counter() < end:
            task(*args)
        joules = (counter() - before) / 1e3
    print(f"NVML's counter: {joules:.1f} J\ntp.measure of the card: {card}")
    print(f"tp.measure of the machine: {machine}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="TUM or ICL-NUIM sequences")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    gpus = [device.id for device in tp.Platform.detect().devices if device.is_gpu]
    if not gpus:
        raise SystemExit("no GPU was found")
    kinect_fusion(options.folders, [*gpus, "cpu", None], options.rounds)
    for device in gpus:
        calls_and_transfers(device)
    placement()
    energy(gpus[0])


if __name__ == "__main__":
    main()
