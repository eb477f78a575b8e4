"""A built-in sequence: a patterned wall, seen by a camera that slides along it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from tornado_py.apps.camera import Camera
from tornado_py.apps.features.folder import ImageSequence
from tornado_py.apps.features.images import Grey
from tornado_py.apps.poses import from_rotation_vector

WIDTH, HEIGHT = 752, 480
CAMERA = Camera(450.0, 450.0, 375.5, 239.5)
WALL_METRES = 3.0
STEP_METRES = np.array((0.017, 0.006, 0.0))  # from frame to frame
PATCH_PIXELS = 16


class FlatScene(ImageSequence):
    """Any number of frames, with exact ground truth."""

    def __init__(self, frames: int) -> None:
        poses = [from_rotation_vector(n * STEP_METRES, np.zeros(3)) for n in range(frames)]
        names = [Path(str(n)) for n in range(frames)]
        super().__init__(names, CAMERA, (), (WIDTH, HEIGHT), [*poses])

    def images(self) -> Iterator[Grey]:
        """Render the frames in order."""
        greys = np.random.default_rng(0).uniform(0, 255, np.array((HEIGHT, WIDTH)) // PATCH_PIXELS)
        wall = ndimage.gaussian_filter(np.kron(greys, np.ones((PATCH_PIXELS,) * 2)), 1, mode="wrap")
        for n in range(len(self.paths)):
            right, down, _ = n * STEP_METRES * CAMERA.fx / WALL_METRES
            seen = ndimage.shift(wall, (-down, -right), order=1, mode="grid-wrap")
            yield seen.round().astype(np.uint8)
