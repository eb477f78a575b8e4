"""Each kernel against whole-array NumPy or a closed form."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import tornado_py as tp
from tornado_py.apps.camera import Camera
from tornado_py.apps.kfusion import Config, preprocess
from tornado_py.apps.kfusion.maps import SurfaceMaps
from tornado_py.apps.kfusion.tracking import icp_reduce
from tornado_py.apps.kfusion.volume import Volume
from tornado_py.apps.poses import from_rotation_vector

pytestmark = pytest.mark.usefixtures("on_device")

SHAPE = (30, 41)
CAMERA = Camera(40.0, 42.0, 20.2, 14.7)
PLANE_NORMAL = np.array([0.36, -0.48, -0.8])


def rays(camera):
    y, x = np.indices(SHAPE)
    return np.stack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones(SHAPE)])


def plane_depth(camera):
    """A tilted plane that passes 1 m from the camera."""
    return (-1 / np.tensordot(PLANE_NORMAL, rays(camera), 1)).astype(np.float32)


def maps_of(depth, camera=CAMERA):
    maps = SurfaceMaps(camera, SHAPE)
    maps.depth[...] = depth
    maps.update_from_depth()
    return maps


def test_depth_is_subsampled_scaled_and_limited():
    raw = np.random.default_rng(0).integers(0, 65536, (61, 83)).astype(np.uint16)
    depth = np.ones(SHAPE, np.float32)
    valid, farthest = preprocess.convert_depth(raw, depth, 2, 1 / 4096, 0.5, 8.0)
    expected = raw[:60:2, :82:2] / 4096
    expected[(expected < 0.5) | (expected > 8)] = 0
    assert_array_equal(depth, expected)
    assert (valid, farthest) == (np.count_nonzero(expected), expected.max())


def test_bilateral_filter_ignores_and_keeps_holes():
    rng = np.random.default_rng(1)
    depth = (rng.uniform(1, 1.3, SHAPE) * (rng.random(SHAPE) > 0.2)).astype(np.float32)
    smooth = np.ones(SHAPE, np.float32)
    preprocess.bilateral_filter(depth, smooth)

    windows = sliding_window_view(np.pad(depth.astype(float), 2, "edge"), (5, 5))[depth > 0]
    squared_offsets = ((np.indices((5, 5)) - 2) ** 2).sum(axis=0)
    jumps = windows - windows[:, 2:3, 2:3]
    weights = np.exp(-squared_offsets / 32 - jumps**2 / 0.02) * (windows > 0)
    assert_allclose(smooth[depth > 0], np.average(windows, (1, 2), weights), rtol=1e-5)
    assert not smooth[depth == 0].any()


def test_halving_does_not_average_across_edges_or_holes():
    fine = np.array([[1, 1.1, 1, 3, 0, 0], [1.2, 1.1, 0, 1.2, 0, 0]], np.float32)
    coarse = np.ones((1, 3), np.float32)
    preprocess.halve_depth(fine, coarse)
    assert_allclose(coarse, [[1.1, 1.1, 0]], rtol=1e-6)


@pytest.mark.parametrize("fy", [42.0, -42.0])
def test_normals_of_a_plane_face_the_camera(fy):
    camera = CAMERA._replace(fy=fy)
    depth = plane_depth(camera)
    depth[10, 10] = 0
    maps = maps_of(depth, camera)
    known = np.pad(np.ones((28, 39)), 1)
    known[9:12, 10] = known[10, 9:12] = 0
    assert_allclose(maps.vertices.numpy(), rays(camera) * depth, atol=1e-5)
    assert_allclose(maps.normals.numpy(), PLANE_NORMAL[:, None, None] * known, atol=1e-4)


def test_icp_sums_the_normal_equations():
    model = maps_of(plane_depth(CAMERA))
    frame = maps_of(plane_depth(CAMERA) * 1.01)
    system = np.zeros((7, 7), np.float32)
    maps = frame.vertices, frame.normals, model.vertices, model.normals
    pairs = icp_reduce(*maps, CAMERA, np.eye(4, dtype=np.float32), 0.1, system)

    points = frame.vertices.numpy()[:, 1:-1, 1:-1].reshape(3, -1).T
    normals = np.broadcast_to(PLANE_NORMAL, points.shape)
    rows = np.column_stack([normals, np.cross(points, normals), np.full(len(points), 0.01)])
    assert pairs == len(points)
    assert_allclose(system, np.triu(rows.T @ rows), rtol=1e-3, atol=1e-3)


def empty_volume(**settings):
    volume = Volume(Config(volume_resolution=48, volume_size=2.4, mu=0.2, **settings))
    volume.corner = np.array([-1.21, -1.22, -0.13])
    return volume


@pytest.mark.parametrize("rotation", [(0, 0, 0), (0.2, 1.4, -0.3), (2.0, -0.5, 0.4)])
@pytest.mark.parametrize("fy", [42.0, -42.0])
def test_fusion_updates_exactly_the_voxels_in_view(rotation, fy):
    camera = CAMERA._replace(fy=fy)
    pose = from_rotation_vector((0.1, 0, 0.9), rotation)
    volume = empty_volume(max_weight=2)
    for metres in (0.8, 0.8, 0.8, 0.86):
        volume.fuse(tp.Array(np.full(SHAPE, metres, np.float32)), camera, pose, metres)

    world = np.stack(np.indices((48, 48, 48))[::-1], axis=-1) * 0.05 + volume.corner
    x, y, z = np.moveaxis((world - pose[:3, 3]) @ pose[:3, :3], -1, 0)
    u, v = camera.fx * x / z + camera.cx + 0.5, camera.fy * y / z + camera.cy + 0.5
    inset = np.minimum.reduce([u, 41 - u, v, 30 - v, z])
    inside, outside = (inset > 1e-3) & (z < 0.999), (inset < -1e-3) | (z > 1.061)
    expected = (2 * np.minimum((0.8 - z) / 0.2, 1) + np.minimum((0.86 - z) / 0.2, 1)) / 3
    assert inside.sum() > 1000
    assert_allclose(volume.tsdf.numpy()[inside], expected[inside], atol=1e-4)
    assert (volume.weights.numpy()[inside] == 2).all()
    assert np.isnan(volume.tsdf.numpy()[outside]).all()


def sphere_volume():
    volume = empty_volume()
    world = np.stack(np.indices((48, 48, 48))[::-1], axis=-1) * 0.05 + volume.corner
    distance = np.linalg.norm(world - (0, 0, 1.2), axis=-1) - 0.6
    volume.tsdf[...] = np.where(distance < -0.2, np.nan, np.minimum(distance / 0.2, 1))
    return volume


@pytest.mark.parametrize("measured", [0.01, 1.7])
def test_raycast_from_outside_the_volume_finds_a_sphere(measured):
    view = SurfaceMaps(CAMERA, SHAPE)
    pose = from_rotation_vector((0, 0, -1), (0, 0, 0))
    sphere_volume().predict(view, pose, tp.Array(np.full(SHAPE, measured, np.float32)))

    a = (rays(CAMERA) ** 2).sum(axis=0)
    discriminant = 2.2**2 - a * (2.2**2 - 0.6**2)
    hits, misses = discriminant > 0.1, discriminant < -0.01
    expected = (2.2 - np.sqrt(discriminant[hits])) / a[hits]
    assert hits.sum() > 200
    assert_allclose(view.depth.numpy()[hits], expected, atol=0.005)
    assert not view.depth.numpy()[misses].any()


def test_surface_points_cover_a_sphere():
    offsets = sphere_volume().surface_points() - (0, 0, 1.2)
    assert_allclose(np.linalg.norm(offsets, axis=1), 0.6, atol=0.002)
    assert_allclose(np.ptp(offsets, axis=0), 1.2, atol=0.01)
