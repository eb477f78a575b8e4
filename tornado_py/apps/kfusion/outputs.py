"""Files that show the result of a run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tornado_py.apps.kfusion.run import SequenceRun
from tornado_py.apps.poses import Doubles
from tornado_py.apps.rgbd import Trajectory, compare

PICTURE_ZOOM = 0.75  # wider than the camera, to show what earlier frames added


def write_outputs(run: SequenceRun, folder: Path) -> list[Path]:
    """Write a picture, a trajectory plot and a point cloud into an existing folder."""
    picture = folder / "reconstruction.png"
    plot = folder / "trajectory.png"
    cloud = folder / "cloud.ply"
    Image.fromarray(run.fusion.render(zoom=PICTURE_ZOOM)).save(picture)
    plot_trajectory(run.trajectory, run.sequence.ground_truth, plot)
    write_ply(run.fusion.volume.surface_points(), cloud)
    return [picture, plot, cloud]


def write_ply(points: Doubles, path: Path) -> None:
    header = (
        "ply\nformat binary_little_endian 1.0\n"
        f"element vertex {len(points)}\n"
        "property float x\nproperty float y\nproperty float z\nend_header\n"
    )
    path.write_bytes(header.encode("ascii") + points.astype("<f4").tobytes())


def plot_trajectory(estimate: Trajectory, truth: Trajectory | None, path: Path) -> None:
    """Plot the path along the two axes on which it moves most, over the ground truth if any."""
    comparison = compare(estimate, truth)
    positions = comparison.aligned if comparison else estimate.positions
    across, up = sorted(np.argsort(np.ptp(positions, axis=0))[1:])
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    axes.set_title("Camera trajectory")
    if comparison:
        axes.set_title(f"Camera trajectory, ATE {comparison.ate_rmse * 1000:.1f} mm")
        axes.plot(*comparison.truth[:, [across, up]].T, "--", color="grey", label="ground truth")
    axes.plot(*positions[:, [across, up]].T, label="estimate")
    axes.plot(*positions[0, [across, up]], "o", color="black", label="start")
    axes.set(xlabel=f"{'xyz'[across]} (m)", ylabel=f"{'xyz'[up]} (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend()
    figure.savefig(path, dpi=120)
