"""Pictures of routes."""

import numpy as np
from PIL import Image, ImageDraw

from tornado_py.apps.planner.maps import GridMap
from tornado_py.apps.planner.planning import Route

PICTURE_PIXELS = 1000  # small maps are enlarged to about this


def draw_route(grid: GridMap, route: Route) -> Image.Image:
    """The map as its file shows it, with the route from a green start to a red goal."""
    zoom = max(1, PICTURE_PIXELS // max(grid.blocked.shape))
    shades = np.where(grid.blocked, np.uint8(60), np.uint8(255))
    picture = Image.fromarray(shades.repeat(zoom, 0).repeat(zoom, 1)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    points = [(x, y) for x, y in ((route.path + 0.5) * zoom).tolist()]
    pen.line(points, "dodgerblue", width=3)
    for (x, y), colour in ((points[0], "green"), (points[-1], "red")):
        pen.ellipse((x - 5, y - 5, x + 5, y + 5), colour)
    return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if grid.unit == "m" else picture
