"""Depth sequences in the folder layouts of TUM RGB-D and ICL-NUIM."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from tornado_py.apps.camera import Camera
from tornado_py.apps.files import DataError, data_lines, open_image
from tornado_py.apps.rgbd.intrinsics import published_camera
from tornado_py.apps.rgbd.sequence import DepthImage, DepthSequence, Frame
from tornado_py.apps.rgbd.trajectory import Trajectory, read_trajectory

FRAME_LISTS = ("depth.txt", "associations.txt")
TIMESTAMP = r"\d+(?:\.\d*)?(?:e[+-]?\d+)?"
ENTRY = re.compile(rf"({TIMESTAMP})\s+(.+?\.(?:png|jpe?g))(?:\s+|$)", re.IGNORECASE)


def open_folder(
    folder: Path, camera: Camera | None = None, frames: int | None = None
) -> DepthSequence:
    """Open the first `frames` frames. Without `camera`, the folder's name must identify one."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    entries = sorted(_find_frames(folder))[:frames]
    height, width = read_depth(entries[0][1]).shape
    shape = (height, width)
    return DepthSequence(
        name=folder.resolve().name,
        camera=camera or published_camera(folder, shape),
        shape=shape,
        frames=[Frame(time, str(path), partial(read_depth, path, shape)) for time, path in entries],
        ground_truth=_find_ground_truth(folder),
    )


def read_depth(path: Path, shape: tuple[int, int] | None = None) -> DepthImage:
    """Read a 16-bit grey image, which must have `shape` if that is given."""
    with open_image(path, "frame") as image:
        mode, pixels = image.mode, np.array(image)
    if not mode.startswith("I"):
        raise DataError(f"frame {path} is not a 16-bit depth image (its mode is {mode})")
    if shape and pixels.shape != shape:
        raise DataError(
            f"frame {path} is {pixels.shape[1]}x{pixels.shape[0]}, "
            f"but the first frame is {shape[1]}x{shape[0]}"
        )
    return pixels.astype(np.uint16, copy=False)


def read_frame_list(path: Path) -> set[tuple[float, Path]]:
    """Read `timestamp file` lines, or lines that pair a depth and a colour file in any order."""
    frames = set()  # associations may pair one depth image with several colour images
    for place, line in data_lines(path):
        entries = ENTRY.findall(line)
        if len(entries) > 1:
            entries = [entry for entry in entries if "depth" in entry[1].lower()]
        if len(entries) != 1 or ENTRY.sub("", line):
            raise DataError(f"{place}: expected 'timestamp depth/NAME.png', found {line!r}")
        timestamp, name = entries[0]
        frames.add((float(timestamp), path.parent / name.replace("\\", "/")))
    if not frames:
        raise DataError(f"{path} lists no frames")
    return frames


def _find_frames(folder: Path) -> set[tuple[float, Path]]:
    for name in FRAME_LISTS:
        if (folder / name).exists():
            return read_frame_list(folder / name)
    images = [path for path in folder.glob("depth/*.png") if re.fullmatch(TIMESTAMP, path.stem)]
    if not images:
        raise DataError(
            f"{folder} has no depth.txt, associations.txt or depth/NUMBER.png; expected a "
            "TUM RGB-D folder, or an ICL-NUIM one in its TUM-compatible PNG form"
        )
    return {(float(path.stem), path) for path in images}


def _find_ground_truth(folder: Path) -> Trajectory | None:
    paths = [*folder.glob("groundtruth.txt")] or sorted(folder.glob("[!.]*.gt.freiburg"))
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise DataError(f"{folder} has several ground truth files ({names}); keep one")
    return read_trajectory(paths[0]) if paths else None
