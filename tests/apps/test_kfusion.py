from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tornado_py.apps.kfusion import Camera, Config, KinectFusion
from tornado_py.apps.kfusion.run import SequenceRun
from tornado_py.apps.poses import from_rotation_vector
from tornado_py.apps.rgbd import compare, open_folder, synthetic_room
from tornado_py.apps.rgbd.room import camera_pose, render_room

SMALL = Config(volume_resolution=128)
CAMERA = Camera(130.0, 130.0, 79.5, 59.5)
SHAPE = (120, 160)


def view(seconds):
    return render_room(camera_pose(seconds), CAMERA, SHAPE)


@pytest.mark.usefixtures("on_device")
def test_room_depths_match_its_geometry():
    image = render_room(np.eye(4), Camera(100.0, 100.0, 80.0, 60.0), SHAPE)
    assert image[60, 80] == 3 * 5000  # the far wall
    assert image[0, 80] == round(1.3 / 0.6 * 5000)  # the ceiling
    assert image[85, 80] == 1.6 * 5000  # the table's edge


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize(
    ("camera", "shape", "downsample"),
    [
        (CAMERA, SHAPE, None),
        (CAMERA._replace(fy=-130.0), SHAPE, None),
        (Camera(380.0, 400.0, 260.0, 170.0), (371, 503), 3),
    ],
    ids=["plain", "negative fy", "odd size"],
)
def test_poses_follow_the_true_camera_without_alignment(camera, shape, downsample):
    room = synthetic_room(12, camera, shape)
    fusion = KinectFusion(camera, shape, replace(SMALL, downsample=downsample))
    for frame, truth in zip(room.frames, room.ground_truth.poses, strict=True):
        result = fusion.process(frame.read())
        assert result.tracked
        assert_allclose(result.pose, truth, atol=0.01)


def test_float_images_in_metres_may_hold_nan_and_infinity():
    fusion = KinectFusion(CAMERA, SHAPE, replace(SMALL, depth_scale=1))
    for seconds in (0, 0.05):
        image = view(seconds) / 5000
        image[:10], image[-10:] = np.nan, np.inf
        assert fusion.process(image).tracked
    assert_allclose(fusion.pose, camera_pose(0.05), atol=0.01)


def test_lost_frames_change_nothing_and_tracking_resumes():
    fusion = KinectFusion(CAMERA, SHAPE, replace(SMALL, fuse_every=1))
    blank = np.zeros(SHAPE, np.uint16)
    assert "have a depth" in fusion.process(blank).problem
    assert fusion.process(view(0)).tracked
    before = fusion.volume.tsdf.numpy()
    elsewhere = render_room(from_rotation_vector((0, 0, 0), (0, 3, 0)), CAMERA, SHAPE)
    for image in (blank, elsewhere):
        result = fusion.process(image)
        assert not result.tracked
        assert_array_equal(result.pose, np.eye(4))
    assert_array_equal(fusion.volume.tsdf.numpy(), before)
    assert_allclose(fusion.process(view(0.05)).pose, camera_pose(0.05), atol=0.01)


def test_a_bare_wall_gives_its_distance_and_no_sideways_drift():
    fusion = KinectFusion(CAMERA, SHAPE, SMALL)
    for units in (10000, 9900, 9800):
        fusion.process(np.full(SHAPE, units, np.uint16))
    assert_allclose(fusion.pose, from_rotation_vector((0, 0, 0.04), (0, 0, 0)), atol=0.002)


@pytest.mark.usefixtures("on_device")
def test_a_wall_renders_by_lamberts_law():
    fusion = KinectFusion(CAMERA, SHAPE, SMALL)
    fusion.process(np.full(SHAPE, 10000, np.uint16))
    y, x = np.indices(SHAPE)
    cosine = 130 / np.sqrt((x - 79.5) ** 2 + (y - 59.5) ** 2 + 130**2)
    inner = np.s_[8:-8, 8:-8]
    assert_allclose(fusion.render()[inner], 255 * (0.15 + 0.85 * cosine[inner]), atol=1.5)
    assert not fusion.render(from_rotation_vector((0, 0, 0), (0, 3, 0))).any()


def test_unusable_image_sizes_are_refused():
    with pytest.raises(ValueError, match="too small"):
        KinectFusion(CAMERA, (20, 20), SMALL)
    with pytest.raises(ValueError, match=r"shape \(120, 160\), not \(160, 120\)"):
        KinectFusion(CAMERA, SHAPE, SMALL).process(view(0).T)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mu", 0.001),
        ("volume_size", float("nan")),
        ("fuse_every", 0),
        ("max_weight", 256),
        ("icp_iterations", ()),
        ("start", (0.5, 0.5)),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Config(**{name: value})


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize(("name", "limit"), [("tum_fr1_xyz", 0.016), ("icl_nuim_lr_kt2", 0.002)])
def test_real_sequences_are_tracked_accurately(real_data, name, limit):
    sequence = open_folder(real_data / name)
    run = SequenceRun(sequence, Config())
    assert all(result.tracked for result in run.steps())
    assert compare(run.trajectory, sequence.ground_truth).ate_rmse <= limit
