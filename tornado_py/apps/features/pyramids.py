"""Gaussian pyramids."""

import numpy as np
from numpy.typing import ArrayLike

import tornado_py as tp
from tornado_py.apps.features.images import Grey, checked_grey, with_border

BINOMIAL = (1, 4, 6, 4, 1)
MARGIN = 32  # room for a tracking window that hangs over the edge
MAX_LEVELS = 16


@tp.task
def blur_and_halve(padded: Grey, half: Grey) -> None:
    """Blur an image that has a border of MARGIN, and keep its even rows and columns."""
    height, width = half.shape
    corner = MARGIN - len(BINOMIAL) // 2
    columns = np.empty((height, 2 * width + 3), np.uint16)
    for y in tp.prange(height):
        for x in tp.prange(columns.shape[1]):
            total = 0
            for i, weight in enumerate(BINOMIAL):
                total += weight * int(padded[corner + 2 * y + i, corner + x])
            columns[y, x] = total
        for x in tp.prange(width):
            total = 128
            for i, weight in enumerate(BINOMIAL):
                total += weight * int(columns[y, 2 * x + i])
            half[y, x] = total >> 8


class Pyramid:
    """An image and its halvings. `pyramid[0]` is the image, and each level is `cv2.pyrDown`'s."""

    def __init__(self, image: ArrayLike, levels: int = 4) -> None:
        if levels not in range(1, MAX_LEVELS + 1):
            raise ValueError(f"levels must be from 1 to {MAX_LEVELS}, not {levels!r}")
        self.padded = [with_border(checked_grey(image), MARGIN)]
        """The levels with their mirrored borders."""
        for _ in range(levels - 1):
            height, width = self[-1].shape
            half = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint8)
            blur_and_halve(self.padded[-1], half)
            self.padded.append(with_border(half, MARGIN))

    def __len__(self) -> int:
        return len(self.padded)

    def __getitem__(self, level: int) -> Grey:
        return self.padded[level][MARGIN:-MARGIN, MARGIN:-MARGIN]
