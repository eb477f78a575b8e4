"""`tornado-py slam`: KinectFusion on a depth sequence.

The application is imported only when the command runs, which keeps `--help` quick.
"""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from tornado_py.cli.output import AsJson
from tornado_py.cli.running import (
    ConfigOption,
    DeviceOption,
    PlatformOption,
    saved_configuration,
    with_saved,
)
from tornado_py.cli.slam_summary import Summary, describe, summarise

if TYPE_CHECKING:
    from tornado_py import Policy, Runtime
    from tornado_py.apps.kfusion.run import SequenceRun
    from tornado_py.apps.rgbd import DepthSequence

Number = TypeVar("Number", int, float)

INTERRUPTED = "interrupted"


def _setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="KinectFusion")


def slam(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A TUM or ICL-NUIM folder. Default: a built-in room."),
    ] = None,
    config: ConfigOption = None,
    device: DeviceOption = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="performance (default), latency, energy, biglittle, ondemand, "
            "met, eft, etf or a placement file.",
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="WATTS", help="Run as fast as this total power allows.")
    ] = None,
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Apply --budget to the sliding mean.")
    ] = None,
    fps_target: Annotated[
        float | None, typer.Option(metavar="N", help="Hold this frame rate with the least energy.")
    ] = None,
    platform: PlatformOption = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    intrinsics: Annotated[
        str | None,
        typer.Option(metavar="FX,FY,CX,CY", help="In pixels. Default: by the data set's name."),
    ] = None,
    trajectory: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the poses in TUM format.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a picture, a trajectory plot and a point cloud."),
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a trace for Perfetto.")
    ] = None,
    as_json: AsJson = False,
    downsample: Annotated[
        int | None, _setting("Keep every Nth pixel. Default: for a width near 320.")
    ] = None,
    depth_scale: Annotated[float, _setting("Image units per metre.")] = 5000.0,
    min_depth: Annotated[float, _setting("Ignore nearer depths (metres).")] = 0.2,
    max_depth: Annotated[float, _setting("Ignore farther depths (metres).")] = 8.0,
    volume_resolution: Annotated[int, _setting("Voxels along each edge of the volume.")] = 256,
    volume_size: Annotated[float, _setting("Edge of the volume (metres).")] = 4.8,
    start: Annotated[
        str | None,
        _setting("First camera's place, as fractions of the volume. Default: by view.", "X,Y,Z"),
    ] = None,
    mu: Annotated[float, _setting("Truncation distance (metres).")] = 0.1,
    max_weight: Annotated[int, _setting("Most frames that a voxel averages over.")] = 100,
    fuse_every: Annotated[int, _setting("Fuse every Nth tracked frame.")] = 2,
    icp_iterations: Annotated[
        str, _setting("Most ICP iterations per pyramid level, finest first.", "N,N,...")
    ] = "10,5,4",
    icp_threshold: Annotated[float, _setting("End an ICP level at a shorter update.")] = 1e-4,
) -> None:
    """Track a depth camera and reconstruct the scene with KinectFusion."""
    began = time.perf_counter()
    import tornado_py as tp
    from tornado_py.apps.kfusion import Config
    from tornado_py.apps.kfusion.run import SequenceRun

    summary: Summary = {}
    try:
        saved = saved_configuration(config, "slam")
        settings = with_saved(
            context,
            saved,
            intrinsics=None if intrinsics is None else _numbers("--intrinsics", intrinsics, float),
            downsample=downsample,
            depth_scale=depth_scale,
            min_depth=min_depth,
            max_depth=max_depth,
            volume_resolution=volume_resolution,
            volume_size=volume_size,
            start=None if start is None else _numbers("--start", start, float),
            mu=mu,
            max_weight=max_weight,
            fuse_every=fuse_every,
            icp_iterations=_numbers("--icp-iterations", icp_iterations, int),
            icp_threshold=icp_threshold,
        )
        lens, setup = settings.pop("intrinsics"), Config(**settings)
        volume_resolution = setup.volume_resolution
        sequence = _open_sequence(folder, lens, frames, setup.depth_scale)
        chosen = _policy(device, policy, budget, window, fps_target)
        with saved.applied(platform, chosen) as runtime:
            _prepare_outputs([trajectory, trace], out)
            typer.echo(f"{sequence.name}: {len(sequence.frames)} frames", err=True)
            run = SequenceRun(sequence, setup)
            deadline = tp.Deadline(1 / fps_target) if fps_target else None
            run.fusion.process.policy = deadline
            with tp.measure() as cost:
                error = _follow(run, _paced(run, runtime, fps_target))
            summary = {
                "device": device,
                "platform": platform or saved.simulated_board,
                **summarise(run, cost, paced=bool(fps_target)),
                "over_budget": runtime.report.over_budget if runtime.budget else None,
                "deadline_misses": deadline.misses if deadline else None,
                "outputs": [],
            }
            summary["outputs"] = [str(path) for path in _save(run, trajectory, out)]
            if trace:
                runtime.report.save_trace(trace)
                summary["outputs"].append(str(trace))
    except OSError as failure:
        error = f"cannot write {failure.filename or 'the results'}: {failure.strerror or failure}"
    except (tp.TornadoError, ValueError) as failure:
        error = str(failure)
    except MemoryError:
        error = f"not enough memory for {volume_resolution}^3 voxels; lower --volume-resolution"

    summary |= {"wall_seconds": time.perf_counter() - began, "error": error}
    if as_json:
        typer.echo(json.dumps(summary))
    elif summary.get("frames"):
        typer.echo(describe(summary))
    if error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(130 if error == INTERRUPTED else 1)


def _policy(
    device: str | None,
    policy: str | None,
    budget: float | None,
    window: float | None,
    fps: float | None,
) -> "Policy | None":
    import tornado_py as tp
    from tornado_py.core.limits import positive
    from tornado_py.runtime.overrides import policy_named

    if device and policy:
        raise ValueError("--device leaves nothing for --policy to decide; give one of them")
    for option, value in (("--budget", budget), ("--window", window), ("--fps-target", fps)):
        if value is not None:
            positive(option, value)
            if device or policy:
                raise ValueError(f"{option} chooses the devices itself; drop --device and --policy")
    if budget:
        return tp.PowerBudget(budget, window)
    if window:
        raise ValueError("--window needs a --budget to apply to")
    if policy:
        return tp.Fixed(Path(policy)) if Path(policy).suffix else policy_named(policy)
    return tp.Fixed([device]) if device else None


def _numbers(option: str, text: str, kind: Callable[[str], Number]) -> tuple[Number, ...]:
    try:
        return tuple(kind(word) for word in text.split(","))
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{option} takes {what} separated by commas, not {text!r}") from None


def _open_sequence(
    folder: Path | None, intrinsics: Any, frames: int | None, depth_scale: float
) -> "DepthSequence":
    from tornado_py.apps.camera import checked_camera
    from tornado_py.apps.rgbd import open_folder, room

    camera = None if intrinsics is None else checked_camera(intrinsics)
    if folder is not None:
        return open_folder(folder, camera, frames)
    if depth_scale != room.UNITS_PER_METRE:
        raise ValueError("--depth-scale describes the images in DIR; the built-in room has its own")
    return room.synthetic_room(frames or room.FRAMES, camera or room.CAMERA)


def _prepare_outputs(files: list[Path | None], out: Path | None) -> None:
    """Fail now, not after a long run, if there is nowhere to write."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
    for file in filter(None, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.open("a").close()


def _paced(run: "SequenceRun", runtime: "Runtime", fps: float | None) -> Iterator[object]:
    """The run's frames, each followed by a rest until the camera's next."""
    due = runtime.now
    for result in run.steps():
        if fps:
            due = max(due + 1 / fps, runtime.now)
            runtime.idle(due - runtime.now)
        yield result


def _follow(run: "SequenceRun", steps: Iterator[object]) -> str | None:
    """Process the sequence with a progress bar. Returns why it did not end well, if so."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from tornado_py.apps.rgbd import DataError

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with Progress(*columns, console=console, refresh_per_second=4) as progress:
            for _ in progress.track(steps, len(run.sequence.frames), description="Tracking"):
                if (gap := run.open_gap) and gap.frames == 1:
                    console.print(f"tracking lost at frame {gap.first_frame}: {gap.problem}")
    except DataError as failure:
        return f"{failure}; stopped after {run.frames} frames"
    except KeyboardInterrupt:
        return INTERRUPTED
    if run.open_gap:
        return f"tracking was lost at frame {run.open_gap.first_frame} and not regained"
    return None


def _save(run: "SequenceRun", trajectory: Path | None, out: Path | None) -> list[Path]:
    from tornado_py.apps.rgbd import write_trajectory

    written = []
    if trajectory:
        write_trajectory(run.trajectory, trajectory)
        written.append(trajectory)
    if out and run.trajectory:
        from tornado_py.apps.kfusion.outputs import write_outputs

        written += write_outputs(run, out)
    return written
