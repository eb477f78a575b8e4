"""Measures KinectFusion beside Open3D's, and beside the same kernels compiled by Numba."""

import argparse
import importlib.util
import inspect
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from unittest import mock

import numba
import numpy as np
from numba.extending import register_jitable

import tornado_py as tp
from tornado_py.apps.kfusion import Config, KinectFusion
from tornado_py.apps.rgbd import Trajectory, compare, open_folder

FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}  # all but those that forbid NaN


def ours(sequence):
    fusion = KinectFusion(sequence.camera, sequence.shape)
    return lambda image: fusion.process(image).pose


def open3d(sequence):
    """The same image size, voxel size, truncation and iterations. It fuses every frame."""
    import open3d as o3d

    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    config, (fx, fy, cx, cy) = Config(), sequence.camera
    step = config.pixel_step(sequence.shape[1])
    height, width = (size // step for size in sequence.shape)
    # It needs a positive fy. Flipping the image gives the same rays.
    flip, cy = (-1, height - 1 - cy / step) if fy < 0 else (1, cy / step)
    lens = o3d.core.Tensor([[fx / step, 0, cx / step], [0, abs(fy) / step, cy], [0, 0, 1]])
    slam, cpu = o3d.t.pipelines.slam, o3d.core.Device("CPU:0")
    pose = o3d.core.Tensor(np.eye(4))
    model = slam.Model(config.voxel_size, 16, 4096, pose, cpu)
    frame, view = (slam.Frame(height, width, lens, cpu) for _ in range(2))
    frame.set_data_from_image("color", o3d.t.geometry.Image(np.zeros((height, width, 3), np.uint8)))
    criteria = [
        o3d.t.pipelines.odometry.OdometryConvergenceCriteria(n) for n in config.icp_iterations[::-1]
    ]
    scale, far, band, count = config.depth_scale, config.max_depth, config.mu / config.voxel_size, 0

    def process(image):
        nonlocal pose, count
        frame.set_data_from_image(
            "depth", o3d.t.geometry.Image(image[::step, ::step][::flip].copy())
        )
        if count:
            pose = (
                pose
                @ model.track_frame_to_model(
                    frame, view, scale, far, 0.07, criteria=criteria
                ).transformation
            )
        model.update_frame_pose(count, pose)
        model.integrate(frame, scale, far, band)
        model.synthesize_model_frame(view, scale, config.min_depth, far, band, False)
        count += 1
        return pose.numpy()

    return process


def compile_with_numba(task):
    function, stand_in = task.py_func, ModuleType("tp")
    stand_in.prange = numba.prange
    scope = {**function.__globals__, "tp": stand_in}
    # Numba would race on the shared sums, so there each row has its own.
    source = (
        inspect.getsource(function).partition("\n")[2].replace("system[j, k]", "system[y, j, k]")
    )
    exec(source, scope)
    compiled = numba.njit(parallel=True, fastmath=FAST, error_model="numpy")(
        scope[function.__name__]
    )

    def by_rows(*args):
        rows = np.zeros((args[0].shape[1], *args[-1].shape), np.float32)
        result = compiled(*args[:-1], rows)
        args[-1][:] += rows.sum(axis=0)
        return result

    return tp.host(by_rows if "system[y" in source else compiled)


def numba_replacements():
    modules = [
        module for name, module in sys.modules.items() if name.startswith("tornado_py.apps.")
    ]
    members = [(module, name, obj) for module in modules for name, obj in vars(module).items()]
    for helper in {
        obj
        for _, _, obj in members
        if isinstance(obj, FunctionType) and obj.__module__.startswith("tornado_py.apps")
    }:
        register_jitable(fastmath=FAST, error_model="numpy", forceinline=True)(helper)
    compiled = {
        obj: compile_with_numba(obj) for obj in {m[2] for m in members if isinstance(m[2], tp.Task)}
    }
    return [
        (module, name, compiled[obj]) for module, name, obj in members if isinstance(obj, tp.Task)
    ]


@contextmanager
def replaced(replacements):
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(mock.patch.object(*replacement))
        yield


def run(start, sequence, images):
    process, trajectory, seconds = start(sequence), Trajectory(), 0.0
    for frame, image in zip(sequence.frames, images, strict=False):
        began = time.perf_counter()
        pose = process(image)
        seconds += time.perf_counter() - began
        trajectory.append(frame.timestamp, pose)
    return len(images) / seconds, trajectory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="TUM or ICL-NUIM sequences")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    entrants = {
        "tornado-py": (ours, []),
        "The same kernels under Numba": (ours, numba_replacements()),
    }
    if importlib.util.find_spec("open3d"):
        entrants["Open3D"] = open3d, []
    print(
        "| Sequence | Contender | Frames/s (measured) | ATE mm | Our lead |\n|---|---|--:|--:|--:|"
    )
    for folder in options.folders:
        sequence = open_folder(folder)
        images, best = [frame.read() for frame in sequence.frames], {}
        for number in range(options.rounds + 1):  # the first is short, and only compiles
            for name, (start, replacements) in entrants.items():
                with replaced(replacements), tp.Runtime(policy=tp.Fixed("cpu")):
                    result = run(start, sequence, images if number else images[:3])
                if number:
                    best[name] = max(best.get(name, result), result, key=lambda pair: pair[0])
        for name, (rate, trajectory) in best.items():
            error = compare(trajectory, sequence.ground_truth).ate_rmse * 1e3
            lead = best["tornado-py"][0] / rate
            print(f"| {sequence.name} | {name} | {rate:.1f} | {error:.2f} | {lead:.2f} |")


if __name__ == "__main__":
    main()
