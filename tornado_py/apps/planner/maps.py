"""Occupancy grids from MovingAI and ROS map_server files."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat

from tornado_py.apps.files import DataError, data_lines, in_eight_bits, open_image, read_yaml
from tornado_py.apps.planner.planning import MAX_CELLS, Cell
from tornado_py.apps.planner.vehicle import Ints
from tornado_py.apps.poses import Doubles

FREE_TERRAIN, BLOCKED_TERRAIN = ".GS", "@OTW"

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class GridMap:
    """A grid and its place in the world."""

    blocked: NDArray[np.bool]
    """By [y, x]. Row 0 is a MovingAI map's top, but a ROS map's bottom."""
    unit: Literal["cells", "m"] = "cells"
    resolution: float = 1.0
    """The side of a cell, in `unit`."""
    origin: tuple[float, float, float] = (-0.5, -0.5, 0.0)
    """The x, y and yaw of the outer corner of cell (0, 0)."""

    def cell_at(self, point: tuple[float, float]) -> Cell:
        """The cell that holds a point. For a point off the map, it is off the map too."""
        cells = np.subtract(point, self.origin[:2]) @ self._axes() / self.resolution
        # Rounding first puts 0.3 m at 0.1 m a cell into cell 3, and not 2.
        x, y = np.floor(np.round(np.clip(cells, -1, MAX_CELLS), 6))
        return int(x), int(y)

    def centres(self, cells: Ints) -> Doubles:
        """The points in the middle of (N, 2) cells."""
        points: Doubles = (cells + 0.5) * self.resolution @ self._axes().T + self.origin[:2]
        return points

    def _axes(self) -> Doubles:
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])


class RosMap(BaseModel):
    """A map_server YAML file."""

    image: str
    resolution: Annotated[FiniteFloat, Field(gt=0)]
    origin: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    negate: bool = False
    occupied_thresh: Share
    free_thresh: Share
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def read_map(path: Path | str) -> GridMap:
    """A ROS map if the name ends in .yaml or .yml, and otherwise a MovingAI map."""
    path = Path(path)
    if path.suffix.lower() in (".pgm", ".png"):
        raise DataError(f"{path} is an image; give the YAML file that describes it")
    return _read_ros(path) if path.suffix.lower() in (".yaml", ".yml") else _read_moving_ai(path)


def _read_ros(path: Path) -> GridMap:
    about = read_yaml(path, RosMap)
    with open_image(path.parent / about.image.replace("\\", "/"), "map image") as image:
        _check_size(path, *image.size)
        pixels = in_eight_bits(image, "RGBA")[::-1]
    shade = pixels[..., :3].mean(axis=2)
    occupancy = shade / 255 if about.negate else (255 - shade) / 255
    if about.mode == "raw":
        occupancy = shade / 100
    is_free = (occupancy < about.free_thresh) & (occupancy <= about.occupied_thresh)
    is_known = pixels[..., 3] == 255
    return GridMap(~(is_free & is_known), "m", about.resolution, about.origin)


def _read_moving_ai(path: Path) -> GridMap:
    lines, size = data_lines(path), {}
    for place, line in lines:
        if line.lower() == "map":
            break
        if not (field := re.fullmatch(r"type\s+\S+|(height|width)\s+(\d{1,9})", line.lower())):
            raise DataError(
                f"{place}: expected a MovingAI header (type, height, width, map), "
                f"found {line[:40]!r}"
            )
        size[field[1]] = int(field[2] or 0)
    width, height = size.get("width"), size.get("height")
    if not width or not height:
        raise DataError(f"{path} needs a height and a width above 0 before the line 'map'")
    _check_size(path, width, height)
    rows: list[NDArray[np.uint8]] = []
    for place, line in lines:
        if strange := set(line).difference(FREE_TERRAIN, BLOCKED_TERRAIN):
            raise DataError(
                f"{place}: {min(strange)!r} is no terrain; {FREE_TERRAIN} are free and "
                f"{BLOCKED_TERRAIN} block"
            )
        if len(line) != width:
            raise DataError(f"{place}: the row has {len(line)} cells, but the width is {width}")
        if len(rows) == height:
            raise DataError(f"{place}: there are more rows than the height of {height}")
        rows.append(np.frombuffer(line.encode(), np.uint8))
    if len(rows) < height:
        raise DataError(f"{path} has {len(rows)} rows, but its height is {height}")
    return GridMap(np.isin(rows, list(BLOCKED_TERRAIN.encode())))


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_CELLS:
        raise DataError(f"{path} has {width}x{height} cells; the limit is {MAX_CELLS:,}")
