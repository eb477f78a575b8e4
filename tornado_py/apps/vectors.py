"""3-vectors as tuples. These are plain functions, which tasks inline."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Vector = tuple[float, float, float]
Span = tuple[float, float]


def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


def along(origin: Vector, direction: Vector, t: float) -> Vector:
    """The point `origin + t * direction`."""
    return add(origin, scale(direction, t))


def column(matrix: Floats, j: int) -> Vector:
    return matrix[0, j], matrix[1, j], matrix[2, j]


def rotate(matrix: Floats, a: Vector) -> Vector:
    """Apply the 3x3 part of a 4x4 matrix."""
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )


def transform(matrix: Floats, a: Vector) -> Vector:
    """Apply a 4x4 affine matrix to a point."""
    return add(rotate(matrix, a), column(matrix, 3))


def load(planes: Floats, y: int, x: int) -> Vector:
    """Read one pixel of a (3, height, width) map."""
    return planes[0, y, x], planes[1, y, x], planes[2, y, x]


def store(planes: Floats, y: int, x: int, a: Vector) -> None:
    planes[0, y, x] = a[0]
    planes[1, y, x] = a[1]
    planes[2, y, x] = a[2]


def clip(span: Span, value: float, slope: float) -> Span:
    """The part of a span of t where `value + slope * t >= 0`; empty if its start passes its end."""
    start, end = span
    if slope > 0:
        start = max(start, -value / slope)
    elif slope < 0:
        end = min(end, -value / slope)
    elif value < 0:
        end = start - 1
    return start, end


def clip_to_box(span: Span, origin: Vector, direction: Vector, low: Vector, high: Vector) -> Span:
    """The part of a ray's span that lies inside an axis-aligned box."""
    span = clip(span, origin[0] - low[0], direction[0])
    span = clip(span, origin[1] - low[1], direction[1])
    span = clip(span, origin[2] - low[2], direction[2])
    span = clip(span, high[0] - origin[0], -direction[0])
    span = clip(span, high[1] - origin[1], -direction[1])
    return clip(span, high[2] - origin[2], -direction[2])
