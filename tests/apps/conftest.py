from pathlib import Path

import pytest
from PIL import Image

import tornado_py as tp
from tornado_py.apps.camera import Camera
from tornado_py.apps.rgbd import synthetic_room, write_trajectory

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture
def on_device(device):
    with tp.Runtime(policy=tp.Fixed(device)):
        yield


@pytest.fixture
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def room_folder(tmp_path):
    """Six frames of the room, saved in the TUM layout."""
    sequence = synthetic_room(6, Camera(130, 130, 79.5, 59.5), (120, 160))
    folder = tmp_path / "my scan"
    (folder / "depth").mkdir(parents=True)
    for frame in sequence.frames:
        Image.fromarray(frame.read()).save(folder / "depth" / f"{frame.name}.png")
    lines = [f"{frame.timestamp:.6f} depth/{frame.name}.png\n" for frame in sequence.frames]
    (folder / "depth.txt").write_text("".join(lines))
    write_trajectory(sequence.ground_truth, folder / "groundtruth.txt")
    return folder
