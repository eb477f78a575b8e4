"""Compares the boards' models with published measurements, and runs KinectFusion on each board.

python benchmarks/validate_models.py DATA [--slam] [--ratio]

DATA holds `power/` and `tum_fr1_xyz/`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import numpy as np

import tornado_py as tp
from tornado_py.calibration.boards import by_cluster
from tornado_py.calibration.fit import fit_cluster, operating_points
from tornado_py.calibration.samples import read_samples

TABLES = {
    "xu3_partsim_single_task.csv": {
        "cluster": "model",
        "frequency": "freq:kHz",
        "power": "power:uW",
        "voltage": "voltage:uV",
        "time": "speed",
    },
    "xu3_armpm_parsec_a15.tsv": {
        "workload": "Benchmark",
        "cores": "Cores(#)",
        "frequency": "CPU(4) Frequency(MHz)",
        "power": "A15 Power(W)",
        "voltage": "A15 Voltage(V)",
    },
}
PUBLISHED_FAST_SECONDS = 0.30e-3
RING = (
    *((-3, 0), (-3, 1), (-2, 2), (-1, 3), (0, 3), (1, 3), (2, 2), (3, 1)),
    *((3, 0), (3, -1), (2, -2), (1, -3), (0, -3), (-1, -3), (-2, -2), (-3, -1)),
)


def held_out_errors(path):
    """Fits every other frequency. Gives the errors at the rest, by cluster and quantity."""
    found = {}
    for name, samples in by_cluster(read_samples(path, TABLES[path.name])).items():
        points = operating_points(samples, None)
        seen = {point.mhz for point in points[::2]}
        fit = fit_cluster([s for s in samples if s.frequency in seen], points)
        errors = fit.errors([s for s in samples if s.frequency not in seen])
        found |= {(name, quantity): values for quantity, values in errors.items() if values}
    return found


def has_arc(bits):
    """Whether nine neighbours on the ring are all set."""
    bits |= bits << 16
    run = bits & (bits >> 1)
    run &= run >> 2
    run &= run >> 4
    return (run & (bits >> 8)) != 0


@tp.task
def fast9(image, threshold, corners):
    for y in tp.prange(3, image.shape[0] - 3):
        for x in tp.prange(3, image.shape[1] - 3):
            centre, brighter, darker = int(image[y, x]), 0, 0
            for dy, dx in RING:
                value = int(image[y + dy, x + dx])
                brighter = brighter * 2 + int(value > centre + threshold)
                darker = darker * 2 + int(value < centre - threshold)
            corners[y, x] = has_arc(brighter) | has_arc(darker)


def fast_seconds():
    """On 752x480 pixels, at 150 MHz and 8 pixels a clock, with the launch and the DMA."""
    image = np.random.default_rng(0).integers(0, 256, (480, 752), np.uint8)
    board = tp.Platform.load("vck190", fpga={"most_unroll": 8, "points": [[150, 0.8]]})
    run = tp.TaskSchedule("fast").task(fast9, image, 20, np.zeros(image.shape, bool), device="fpga")
    return run.execute(platform=board).events[-1].seconds


def slam(folder, *options):
    command = [sys.executable, "-m", "tornado_py", "slam", str(folder), "--json", *options]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--slam", action="store_true", help="run KinectFusion on every board")
    parser.add_argument("--ratio", action="store_true", help="and time that against the host")
    options = parser.parse_args()

    print("Modelled against measured, at the frequencies that the fit did not see:")
    for name in TABLES:
        for (cluster, quantity), errors in held_out_errors(options.data / "power" / name).items():
            print(
                f"  {name:<30}{cluster:<8}{quantity:<7}mean {fmean(errors):5.1%}, "
                f"worst {max(errors):5.1%}, {len(errors)} samples"
            )
    seconds = fast_seconds()
    error = seconds / PUBLISHED_FAST_SECONDS - 1
    print(f"FAST-9 on the vck190: {seconds * 1e3:.3f} ms (simulated), {error:+.1%} from published")
    if not (options.slam or options.ratio):
        return

    folder = options.data / "tum_fr1_xyz"

    def warm(*more):
        if options.ratio:  # compiling is not part of the comparison
            slam(folder, *more)
        return slam(folder, *more)

    host = warm("--device", "cpu")
    print(f"KinectFusion (simulated); the host's ATE is {host['ate_rmse_m'] * 1e3:.3f} mm:")
    for board in tp.Platform.boards():
        run = warm("--platform", board)
        line = (
            f"  {board:<12}{run['fps']:7.1f} fps {run['joules_per_frame']:7.3f} J a frame "
            f"{run['mean_watts']:6.2f} W, peak {run['peak_watts']:5.2f} W, "
            f"ATE {run['ate_rmse_m'] * 1e3:.3f} mm"
        )
        if options.ratio:
            line += (
                f"; {run['wall_seconds'] / host['wall_seconds']:.2f}x the host's wall time, "
                f"{run['host_seconds'] / host['host_seconds']:.2f}x its computation (measured)"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
