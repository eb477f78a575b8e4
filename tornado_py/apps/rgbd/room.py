"""A built-in sequence: a furnished room, ray traced from a moving camera."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

import tornado_py as tp
from tornado_py.apps.camera import Camera, pixel_ray
from tornado_py.apps.poses import Doubles, from_rotation_vector
from tornado_py.apps.rgbd.sequence import DepthImage, DepthSequence, Frame
from tornado_py.apps.rgbd.trajectory import Trajectory
from tornado_py.apps.vectors import Floats, Vector, clip_to_box, column, dot, rotate, subtract

CAMERA = Camera(262.5, 262.5, 159.5, 119.5)
SHAPE = (240, 320)
FRAMES = 90
FRAMES_PER_SECOND = 30
UNITS_PER_METRE = 5000
FAR = 13.0  # metres; the most that 16 bits hold

# In metres, with x right, y down and z ahead. A box is its low corner, then its high one.
ROOM_LOW = (-1.9, -1.3, -1.0)
ROOM_HIGH = (1.9, 1.1, 3.0)
BOXES = np.array(
    [
        (-0.7, 0.35, 1.6, 0.6, 0.45, 2.4),  # table top
        (-0.6, 0.45, 1.7, -0.45, 1.1, 2.3),  # its two legs
        (0.35, 0.45, 1.7, 0.5, 1.1, 2.3),
        (-0.5, 0.05, 1.9, -0.2, 0.35, 2.2),  # a parcel on it
        (-1.9, -0.7, 2.2, -1.2, 1.1, 3.0),  # cupboard
        (0.2, -0.55, 2.7, 1.5, -0.45, 3.0),  # shelf
        (1.2, 0.5, 1.9, 1.9, 1.1, 3.0),  # bench
    ],
    np.float32,
)
SPHERES = np.array([(0.25, 0.15, 1.95, 0.2), (-1.05, 0.8, 1.7, 0.3)], np.float32)  # centre, radius


def hit_sphere(origin: Vector, direction: Vector, centre: Vector, radius: float) -> float:
    """Where a ray from outside enters a sphere, or `FAR`."""
    offset = subtract(centre, origin)
    a, b = dot(direction, direction), dot(direction, offset)
    discriminant = b * b - a * (dot(offset, offset) - radius * radius)
    if b <= 0 or discriminant < 0:
        return FAR
    return (b - math.sqrt(discriminant)) / a


@tp.task(precision="single")
def trace_room(
    image: DepthImage, camera: Camera, pose: Floats, boxes: Floats, spheres: Floats
) -> None:
    origin = column(pose, 3)
    for y in tp.prange(image.shape[0]):
        for x in tp.prange(image.shape[1]):
            direction = rotate(pose, pixel_ray(camera, y, x))
            depth = clip_to_box((0.0, FAR), origin, direction, ROOM_LOW, ROOM_HIGH)[1]
            for i in range(boxes.shape[0]):
                low = (boxes[i, 0], boxes[i, 1], boxes[i, 2])
                high = (boxes[i, 3], boxes[i, 4], boxes[i, 5])
                enters, leaves = clip_to_box((0.0, depth), origin, direction, low, high)
                if enters < leaves:
                    depth = enters
            for i in range(spheres.shape[0]):
                centre = (spheres[i, 0], spheres[i, 1], spheres[i, 2])
                depth = min(depth, hit_sphere(origin, direction, centre, spheres[i, 3]))
            image[y, x] = int(max(depth, 0.0) * UNITS_PER_METRE + 0.5)


@cache
def _tracer() -> Callable[..., None]:
    """It stands for a camera, so a simulated board is not charged for it."""
    return tp.schedule(policy=tp.Fixed("cpu"), platform=tp.Platform.detect())(trace_room)


def render_room(pose: Doubles, camera: Camera, shape: tuple[int, int]) -> DepthImage:
    """The depth image from a pose inside the room, at 5000 units per metre."""
    image = np.zeros(shape, np.uint16)
    _tracer()(image, camera, pose.astype(np.float32), BOXES, SPHERES)
    return image


def camera_pose(seconds: float) -> Doubles:
    """A hand-held sway in all six degrees of freedom, which starts at the identity."""
    position = np.array((0.4, -0.15, 0.3)) * np.sin(np.array((1.3, 2.1, 0.8)) * seconds)
    rotation = np.array((-0.15, -0.3, 0.06)) * np.sin(np.array((0.9, 1.5, 1.9)) * seconds)
    return from_rotation_vector(position, rotation)


def synthetic_room(
    frames: int = FRAMES, camera: Camera = CAMERA, shape: tuple[int, int] = SHAPE
) -> DepthSequence:
    """The room as a sequence of any length, with exact ground truth."""
    times = [index / FRAMES_PER_SECOND for index in range(frames)]
    poses = [camera_pose(time) for time in times]
    images = [
        Frame(time, str(index), partial(render_room, pose, camera, shape))
        for index, (time, pose) in enumerate(zip(times, poses, strict=True))
    ]
    return DepthSequence("built-in room", camera, shape, images, Trajectory(times, poses))
