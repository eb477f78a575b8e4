"""The frame list, calibration and ground truth of a EuRoC MAV folder."""

import csv
import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt
from scipy.spatial.transform import Rotation, Slerp

from tornado_py.apps.files import DataError, data_lines
from tornado_py.apps.poses import Doubles, from_quaternion

MAX_GAP_NS = 100_000_000  # between two poses that may be interpolated


class Matrix(BaseModel):
    data: Annotated[list[FiniteFloat], Field(min_length=16, max_length=16)]


class Sensor(BaseModel):
    """A camera's `sensor.yaml`."""

    T_BS: Matrix
    resolution: tuple[PositiveInt, PositiveInt]
    camera_model: Literal["pinhole"]
    intrinsics: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    distortion_model: Literal["radial-tangential", "radtan", "plumb_bob"]
    distortion_coefficients: Annotated[list[FiniteFloat], Field(min_length=4, max_length=5)]


def read_frame_list(path: Path) -> list[tuple[int, Path]]:
    """The (nanoseconds, image) of a camera's `data.csv`, in time order."""
    rows = _timed_rows(path, "timestamp,filename")
    return [(time, path.parent / "data" / fields[0]) for time, _, fields in rows]


def read_camera_poses(path: Path, times: list[int], sensor: Sensor) -> list[Doubles | None]:
    """The camera's pose at each time, or None where the body's poses in `path` have a gap."""
    stamps, rows = [], []
    for time, place, fields in _timed_rows(path, "timestamp,x,y,z,qw,qx,qy,qz"):
        try:
            values = [float(field) for field in fields[:7]]
        except ValueError as error:
            raise DataError(f"{place}: {error}") from None
        if all(map(math.isfinite, values)) and any(values[3:]):  # else a dropout
            stamps.append(time - times[0])  # differences are exact as floats
            rows.append(values)
    if len(rows) < 2:
        raise DataError(f"{path} holds fewer than two poses; replace or remove it")
    known, table = np.array(stamps, float), np.array(rows)
    turn = Slerp(known, Rotation.from_quat(table[:, [4, 5, 6, 3]]))
    camera_to_body = np.reshape(sensor.T_BS.data, (4, 4))

    def pose_at(time: float) -> Doubles | None:
        before, after = np.searchsorted(known, time, "right") - 1, np.searchsorted(known, time)
        if before < 0 or after == len(known) or known[after] - known[before] > MAX_GAP_NS:
            return None
        near = slice(before, after + 1)
        position = [np.interp(time, known[near], axis) for axis in table[near, :3].T]
        pose: Doubles = from_quaternion(position, turn(time).as_quat()) @ camera_to_body
        return pose

    return [pose_at(float(time - times[0])) for time in times]


def _timed_rows(path: Path, columns: str) -> list[tuple[int, str, list[str]]]:
    """(nanoseconds, place for messages, other fields) in time order, once for each time."""
    rows: dict[int, tuple[int, str, list[str]]] = {}
    need = columns.count(",")
    for place, line in data_lines(path):
        try:
            stamp, *fields = (field.strip() for field in next(csv.reader([line])))
        except csv.Error as error:
            raise DataError(f"{place}: {error}") from None
        if stamp.lstrip("#").lower().startswith("timestamp") or not (stamp or any(fields)):
            continue
        if not (stamp.isdecimal() and len(stamp) <= 19 and sum(map(bool, fields[:need])) == need):
            raise DataError(
                f"{place}: expected '{columns}' with whole nanoseconds, found {line[:80]!r}"
            )
        rows[int(stamp)] = int(stamp), place, fields
    if not rows:
        raise DataError(f"{path} has no rows of '{columns}'")
    return sorted(rows.values())
