"""Each stage of the front end, against OpenCV."""

import numpy as np
import pytest

from tornado_py.apps import features
from tornado_py.apps.features import Pyramid

cv2 = pytest.importorskip("cv2")

SHAPES = [(61, 300), (7, 7), (5, 9), (2, 40), (40, 5)]


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def texture(shape):
    return cv2.normalize(cv2.GaussianBlur(noise(shape), (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)


def assert_same_corners(image, threshold, nonmax):
    expected = cv2.FastFeatureDetector_create(threshold, nonmax).detect(image)
    points, scores = features.fast(image, threshold, nonmax)
    assert points.shape == (len(expected), 2)
    assert points.tolist() == [list(corner.pt) for corner in expected]
    if nonmax:  # otherwise OpenCV gives no scores
        assert scores.tolist() == [corner.response for corner in expected]


def assert_same_response(image, block=7, ksize=7):
    expected = cv2.cornerHarris(image, block, ksize, 0.04)
    response = features.harris(image, block, ksize)
    assert response.dtype == np.float32
    np.testing.assert_allclose(response, expected, rtol=0, atol=1e-5 * abs(expected).max() + 1e-12)


@pytest.mark.parametrize("nonmax", [True, False])
def test_fast_finds_opencvs_corners(on_device, nonmax):
    for image in (*map(noise, SHAPES), noise((50, 50)) % 4, noise((50, 90))[::-1, ::2]):
        for threshold in (0, 1, 10, 100):
            assert_same_corners(image, threshold, nonmax)


@pytest.mark.parametrize(("block", "ksize"), [(7, 7), (2, 3), (4, 5), (3, 1)])
def test_harris_gives_opencvs_response(on_device, block, ksize):
    for shape in SHAPES:
        assert_same_response(noise(shape), block, ksize)


def test_pyramid_levels_are_opencvs(on_device):
    for shape in SHAPES[:1] + SHAPES[3:]:
        expected = noise(shape)
        for level in Pyramid(expected):
            assert np.array_equal(level, expected)
            expected = cv2.pyrDown(expected)


def test_undistortion_agrees_with_opencv(on_device):
    image, lens = texture((90, 120)), (-0.28, 0.07, 0.01, -0.02, 0.01)
    matrix = np.array([[80.0, 0, 61], [0, 78, 44], [0, 0, 1]])
    straight = features.undistort(image, features.Camera(80, 78, 61, 44), lens)
    assert cv2.absdiff(straight, cv2.undistort(image, matrix, np.array(lens))).max() <= 1


def test_selection_keeps_the_best_of_each_free_cell(on_device):
    points = [(1, 1), (5, 5), (9, 2), (12, 3), (15, 3), (3, 14), (25, 25)]
    scores = [3, 7, 7, 1, 2, 9, -4]
    assert features.select(points, scores, 10).tolist() == [5, 1, 4, 6]
    assert features.select(points, scores, 10, taken=[(0.5, 19.5)]).tolist() == [1, 4, 6]


def test_flow_recovers_a_shift_and_drops_what_it_cannot_follow(on_device):
    before, shift = texture((200, 260)), np.array([6.3, -4.6])
    before[150:, 200:] = 128
    motion = np.column_stack([np.eye(2), shift])
    after = cv2.warpAffine(before, motion, (260, 200), borderMode=cv2.BORDER_REFLECT)
    good = np.mgrid[40:130:20, 40:110:20].reshape(2, -1).T.astype(np.float32)
    bad = [(235, 180), (258, 60), (-500, 3), (np.nan, 9), (1e30, 5)]
    moved, found = features.track(Pyramid(before), Pyramid(after), [*good, *bad])
    assert found.tolist() == [True] * len(good) + [False] * len(bad)
    np.testing.assert_allclose(moved[: len(good)], good + shift, atol=0.05)
    expected, _, _ = cv2.calcOpticalFlowPyrLK(before, after, good, None)
    np.testing.assert_allclose(moved[: len(good)], expected, atol=0.02)


def test_tracking_back_rejects_false_matches():
    before = texture((200, 260))
    pyramids = Pyramid(before), Pyramid(before[::-1, ::-1])
    points = np.mgrid[40:220:10, 40:160:10].reshape(2, -1).T
    _, found = features.lucas_kanade(*pyramids, points)
    _, confirmed = features.track(*pyramids, points)
    assert confirmed.sum() < found.sum() / 2


def test_detectors_agree_with_opencv_on_a_real_frame(on_device, real_data):
    image = next(features.open_images(real_data / "euroc_mh05").images())
    assert_same_corners(image, 10, True)
    assert_same_response(image)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: features.fast(np.zeros((9, 9, 3), np.uint8)), "grey image"),
        (lambda: features.harris(np.zeros((9, 9))), "uint8"),
        (lambda: features.fast(np.broadcast_to(np.uint8(0), (10**5, 10**5))), "pixels"),
        (lambda: features.fast(noise((9, 9)), -1), "threshold"),
        (lambda: features.harris(noise((9, 9)), ksize=4), "ksize"),
        (lambda: features.track(*[Pyramid(noise((9, 9)), 1)] * 2, [1, 2]), r"\(N, 2\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
