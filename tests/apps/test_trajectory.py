"""Trajectory files and ATE, with evo as the oracle."""

import numpy as np
import pytest
from evo.core import metrics, sync
from evo.tools.file_interface import read_tum_trajectory_file
from numpy.testing import assert_allclose

from tornado_py.apps.poses import from_rotation_vector
from tornado_py.apps.rgbd import DataError, Trajectory, compare, read_trajectory, write_trajectory


def random_trajectory(count):
    rng = np.random.default_rng(0)
    rotations = [*np.pi * np.eye(3), np.zeros(3), *rng.normal(0, 2, (count - 4, 3))]
    poses = [from_rotation_vector(rng.normal(size=3), rotation) for rotation in rotations]
    return Trajectory([1305031102.160407 + 0.1 * i for i in range(count)], poses)


def test_evo_and_the_reader_get_back_what_was_written(tmp_path):
    written, path = random_trajectory(30), tmp_path / "poses.txt"
    write_trajectory(written, path)
    by_evo = read_tum_trajectory_file(path)
    assert_allclose(by_evo.timestamps, written.timestamps, rtol=0, atol=1e-6)
    assert_allclose(by_evo.poses_se3, written.poses, atol=1e-8)
    assert_allclose(read_trajectory(path).poses, written.poses, atol=1e-8)


@pytest.mark.parametrize("mirror", [1, -1])
def test_ate_equals_evos(tmp_path, mirror):
    truth, estimate = random_trajectory(40), Trajectory()
    rng = np.random.default_rng(1)
    for time, pose in list(zip(truth.timestamps, truth.poses, strict=True))[::2]:
        moved = from_rotation_vector(rng.normal((1, 2, 3), 0.01), (0.3, -1, 2)) @ pose
        moved[1, 3] *= mirror
        estimate.append(time + 0.004, moved)
    estimate.append(truth.timestamps[-1] + 0.03, np.eye(4))  # has no true pose
    write_trajectory(truth, tmp_path / "truth")
    write_trajectory(estimate, tmp_path / "estimate")

    files = [read_tum_trajectory_file(tmp_path / name) for name in ("truth", "estimate")]
    reference, aligned = sync.associate_trajectories(*files, max_diff=0.02)
    aligned.align(reference)
    ape = metrics.APE(metrics.PoseRelation.translation_part)
    ape.process_data((reference, aligned))
    expected = ape.get_statistic(metrics.StatisticsType.rmse)
    assert compare(estimate, truth).ate_rmse == pytest.approx(expected, rel=1e-6)


def test_there_is_no_ate_without_three_paired_poses():
    truth = random_trajectory(5)
    assert compare(Trajectory(truth.timestamps[:2], truth.poses[:2]), truth) is None
    assert compare(Trajectory(), truth) is None
    assert compare(truth, None) is None


def test_dropouts_are_skipped(tmp_path):
    path = tmp_path / "poses.txt"
    path.write_text("1 nan nan nan 0 0 0 1\n2 0 0 0 0 0 0 0\n3 1 2 3 0 0 0 1\n")
    assert read_trajectory(path).timestamps == [3]


@pytest.mark.parametrize("line", ["2 0 0 0 0 0 1", "2 0,5 0 0 0 0 0 1"])
def test_a_bad_line_is_named(tmp_path, line):
    path = tmp_path / "poses.txt"
    path.write_text(f"1 0 0 0 0 0 0 1\n{line}\n")
    with pytest.raises(DataError, match=f"poses.txt, line 2: .*{line}"):
        read_trajectory(path)


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "poses.txt").touch()
    with pytest.raises(DataError, match="holds no poses"):
        read_trajectory(tmp_path / "poses.txt")
