"""Image sequences on disk."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tornado_py.apps.camera import Camera, checked_camera
from tornado_py.apps.features import euroc
from tornado_py.apps.features.images import Grey
from tornado_py.apps.files import DataError, in_eight_bits, open_image, read_yaml
from tornado_py.apps.poses import Doubles

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class ImageSequence:
    """Frames, with what is known about the camera that took them."""

    paths: list[Path]
    camera: Camera | None = None
    distortion: tuple[float, ...] = ()
    size: tuple[int, int] | None = None
    """The width and height that the camera was calibrated at."""
    poses: list[Doubles | None] | None = None
    """Camera to world, for each frame that has ground truth."""

    def images(self) -> Iterator[Grey]:
        """Read the frames in order, as grey images of one size."""
        size, source = self.size, "the calibration"
        for path in self.paths:
            with open_image(path, "frame") as image:
                if size is None:
                    size, source = image.size, "the first frame"
                if image.size != size:
                    raise DataError(
                        f"frame {path} is {image.width}x{image.height}, "
                        f"but {source} is {size[0]}x{size[1]}"
                    )
                grey = in_eight_bits(image, "L")
            yield grey


def open_images(folder: Path | str) -> ImageSequence:
    """A EuRoC sequence, its `mav0` or one of its cameras; or any folder of images."""
    folder = Path(folder)
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    for camera in (folder / "mav0" / "cam0", folder / "cam0", folder):
        if (camera / "data.csv").is_file() and (camera / "data").is_dir():
            return _open_euroc(camera)
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise DataError(
            f"{folder} has neither mav0/cam0/data.csv nor images ({' '.join(SUFFIXES)})"
        )
    return ImageSequence(sorted(paths, key=_natural_order))


def _natural_order(path: Path) -> tuple[list[str | float], str]:
    """Numbers in a name count by their value: 2 comes before 10, and 1.25 before 1.5."""
    if re.fullmatch(r"\d+\.\d+", path.stem):
        return ["", float(path.stem), ""], path.name
    parts = re.split(r"(\d+)", path.stem.lower())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)], path.name


def _open_euroc(folder: Path) -> ImageSequence:
    frames = euroc.read_frame_list(folder / "data.csv")
    paths = [path for _, path in frames]
    if not (folder / "sensor.yaml").exists():
        return ImageSequence(paths)
    sensor = read_yaml(folder / "sensor.yaml", euroc.Sensor)
    truth = folder.resolve().parent / "state_groundtruth_estimate0" / "data.csv"
    times = [time for time, _ in frames]
    return ImageSequence(
        paths,
        checked_camera(sensor.intrinsics),
        tuple(sensor.distortion_coefficients),
        sensor.resolution,
        euroc.read_camera_poses(truth, times, sensor) if truth.exists() else None,
    )
