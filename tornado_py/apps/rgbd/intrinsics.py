"""The published intrinsics of known data sets, whose folders do not contain them."""

import re
from pathlib import Path

from tornado_py.apps.camera import Camera
from tornado_py.apps.files import DataError

PUBLISHED_SHAPE = (480, 640)
ASK = "pass --intrinsics fx,fy,cx,cy"

# Patterns match whole words of a folder's name.
KNOWN_CAMERAS = {
    r"(freiburg|fr) ?1": Camera(517.3, 516.5, 318.6, 255.3),
    r"(freiburg|fr) ?2": Camera(520.9, 521.0, 325.1, 249.7),
    r"(freiburg|fr) ?3": Camera(535.4, 539.2, 320.1, 247.6),
    r"icl ?nuim|living room traj\dn?|traj\dn? frei png": Camera(481.2, -480.0, 319.5, 239.5),
}


def published_camera(folder: Path, shape: tuple[int, int]) -> Camera:
    """The camera of the one data set that the folder is named after."""
    # Either end of a symbolic link may carry the name.
    words = re.sub(r"[\W_]+", " ", f"{folder.name} {folder.resolve().name}".lower())
    cameras = [
        camera for name, camera in KNOWN_CAMERAS.items() if re.search(rf"\b({name})\b", words)
    ]
    if len(cameras) != 1:
        raise DataError(f"the name of {folder} does not tell which camera took it; {ASK}")
    if shape != PUBLISHED_SHAPE:
        raise DataError(
            f"the images in {folder} are {shape[1]}x{shape[0]}, but the intrinsics published for "
            f"that data set are for {PUBLISHED_SHAPE[1]}x{PUBLISHED_SHAPE[0]}; {ASK}"
        )
    return cameras[0]
