"""FAST, Harris and Lucas-Kanade beside OpenCV: python benchmarks/features.py EUROC_FOLDER"""

import argparse
from itertools import pairwise

import cv2
import numpy as np
from timing import best_times

from tornado_py.apps import features

POINTS = 300


def contests(images):
    """By name: OpenCV's way and ours of doing every frame, checked to agree."""
    detector = cv2.FastFeatureDetector_create(10, True)
    pairs = [
        (a, b, cv2.goodFeaturesToTrack(a, POINTS, 0.01, 10)[:, 0]) for a, b in pairwise(images)
    ]

    def their_flow(a, b, points):
        return cv2.calcOpticalFlowPyrLK(a, b, points, None, winSize=(21, 21), maxLevel=3)

    def our_flow(a, b, points):  # both sides build both pyramids
        return features.lucas_kanade(features.Pyramid(a), features.Pyramid(b), points)

    def their_harris(image):
        return cv2.cornerHarris(image, 7, 7, 0.04)

    for image in images:
        assert np.array_equal(features.fast(image)[0], cv2.KeyPoint_convert(detector.detect(image)))
        response = their_harris(image)
        assert abs(features.harris(image) - response).max() < 1e-5 * abs(response).max()
    for pair in pairs:
        assert np.median(abs(our_flow(*pair)[0] - their_flow(*pair)[0])) < 0.01
    singles = [(image,) for image in images]
    return {
        "FAST": (detector.detect, features.fast, singles),
        "Harris": (their_harris, features.harris, singles),
        "Lucas-Kanade": (their_flow, our_flow, pairs),
    }


def over_all(function, inputs):
    def action():
        for arguments in inputs:
            function(*arguments)

    return action


def epipolar_medians(sequence, images):
    """The median errors of OpenCV's tracks and ours, from the same corners."""
    tracker = features.Tracker("fast", sequence.camera, sequence.distortion)
    points, errors = tracker.process(images[0]).points, ([], [])
    for image, poses in zip(images[1:], pairwise(sequence.poses), strict=True):
        before, now = tracker.pyramid[0], tracker.process(image)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, tracker.pyramid[0], points, None)
        back, found_again, _ = cv2.calcOpticalFlowPyrLK(tracker.pyramid[0], before, moved, None)
        good = (found & found_again)[:, 0].astype(bool) & (np.hypot(*(back - points).T) <= 0.5)
        tracks = (points[good], moved[good]), (now.previous, now.points[: len(now.previous)])
        if all(pose is not None for pose in poses):
            for collected, matches in zip(errors, tracks, strict=True):
                collected.extend(features.epipolar_errors(sequence.camera, *poses, *matches))
        points = now.points
    return [(np.median(collected), len(collected)) for collected in errors]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    sequence = features.open_images(parser.parse_args().folder)
    images = list(sequence.images())
    print(f"ms per frame (measured); OpenCV {cv2.__version__} on {cv2.getNumThreads()} threads")
    for name, (theirs, ours, inputs) in contests(images).items():
        times = best_times({side: over_all(side, inputs) for side in (theirs, ours)})
        peer, own = (1000 * times[side] / len(inputs) for side in (theirs, ours))
        print(f"{name:<14}OpenCV {peer:6.2f}   tornado-py {own:6.2f}   {peer / own:.1f}x")
    if sequence.poses:
        medians = epipolar_medians(sequence, images)
        for name, (median, count) in zip(("OpenCV", "tornado-py"), medians, strict=True):
            print(f"{name:<14}median epipolar error {median:.3f} px over {count} matches")


if __name__ == "__main__":
    main()
