from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tornado_py.apps.camera import Camera
from tornado_py.apps.rgbd import DataError, open_folder

CAMERA = Camera(5.0, 5.0, 3.0, 2.0)


def make_folder(folder, shape=(4, 6)):
    """Frames 2 and 10, whose pixels hold their number."""
    (folder / "depth").mkdir(parents=True)
    for number in (2, 10):
        Image.fromarray(np.full(shape, number, np.uint16)).save(folder / f"depth/{number}.png")
    return folder


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("depth.txt", "# depth maps\n# timestamp filename\n2.0 depth/2.png\n10.0 depth/10.png\n"),
        ("depth.txt", "\ufeff2\tdepth\\2.png \r\n\r\n10  depth\\10.png # last"),
        ("associations.txt", "10 depth/10.png 10 rgb/10.png\n2 depth/2.png 2 rgb/2.png\n"),
        ("associations.txt", "2.1 rgb/a b.png 2 depth/2.png\n9.9 rgb/c.png 10 depth/10.png\n"),
        ("no list.txt", ""),
    ],
)
def test_frames_come_in_time_order(tmp_path, name, text):
    (make_folder(tmp_path) / name).write_bytes(text.encode())
    frames = open_folder(tmp_path, CAMERA).frames
    assert [(frame.timestamp, frame.read()[0, 0]) for frame in frames] == [(2, 2), (10, 10)]


def test_file_names_may_hold_spaces(tmp_path):
    (make_folder(tmp_path) / "depth/2.png").rename(tmp_path / "depth/take 1 of 2.png")
    (tmp_path / "depth.txt").write_text("0.5 depth/take 1 of 2.png\n")
    assert open_folder(tmp_path, CAMERA).frames[0].read()[0, 0] == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 depth/2.png\n10,5 depth/10.png\n", "line 2"),
        (b"depth/2.png\n", "line 1"),
        (b"# nothing\n", "lists no frames"),
        ("2 depth/2.png\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_frame_list_is_explained(tmp_path, content, message):
    (make_folder(tmp_path) / "depth.txt").write_bytes(content)
    with pytest.raises(DataError, match=f"depth.txt.*{message}"):
        open_folder(tmp_path, CAMERA)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:45]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: Image.new("RGB", (6, 4)).save(path), "is not a 16-bit"),
        (lambda path: Image.new("I;16", (3, 2)).save(path), "is 3x2, but the first frame is 6x4"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, spoil, message):
    sequence = open_folder(make_folder(tmp_path), CAMERA)
    spoil(tmp_path / "depth/10.png")
    with pytest.raises(DataError, match=f"10.png {message}"):
        sequence.frames[1].read()


@pytest.mark.parametrize(
    ("name", "fy"),
    [
        ("rgbd_dataset_freiburg1_desk", 516.5),
        ("TUM-fr2-xyz", 521.0),
        ("rgbd_dataset_freiburg3_long_office_household", 539.2),
        ("living_room_traj2n_frei_png", -480),
        ("traj0_frei_png", -480),
        ("icl_nuim_lr_kt2", -480),
    ],
)
def test_a_data_sets_name_gives_its_intrinsics(tmp_path, name, fy):
    folder = make_folder(tmp_path / name, (480, 640))
    assert open_folder(folder).camera.fy == fy
    assert open_folder(folder, CAMERA).camera == CAMERA


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("living_room", (480, 640)),
        ("fr12", (480, 640)),
        ("fr1_and_fr2", (480, 640)),
        ("freiburg1/mine", (480, 640)),
        ("freiburg1_halved", (240, 320)),
    ],
)
def test_intrinsics_are_never_guessed(tmp_path, name, shape):
    with pytest.raises(DataError, match="--intrinsics"):
        open_folder(make_folder(tmp_path / name, shape))
