"""Pictures of tracks."""

from PIL import Image, ImageDraw

from tornado_py.apps.features.images import Grey
from tornado_py.apps.features.tracker import Features

TRAIL_FRAMES = 10


class Trails:
    """Draws successive frames: tracked features green with their last steps, new ones orange."""

    def __init__(self) -> None:
        self._trails: dict[int, list[tuple[float, float]]] = {}

    def draw(self, image: Grey, features: Features) -> Image.Image:
        self._trails = {
            number: [*self._trails.get(number, [])[-TRAIL_FRAMES:], (x, y)]
            for number, (x, y) in zip(features.ids.tolist(), features.points.tolist(), strict=True)
        }
        picture = Image.fromarray(image).convert("RGB")
        pen = ImageDraw.Draw(picture)
        for trail in self._trails.values():
            (x, y), colour = trail[-1], "lime" if len(trail) > 1 else "orange"
            pen.line(trail, colour)
            pen.ellipse((x - 2, y - 2, x + 2, y + 2), colour)
        return picture
