"""`tornado-py features`: the sparse SLAM front end on a folder of images."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from tornado_py.cli.output import AsJson, plain_errors, show
from tornado_py.cli.running import (
    ConfigOption,
    DeviceOption,
    PlatformOption,
    cost_text,
    running_on,
    saved_configuration,
    with_saved,
)


class Detector(str, Enum):
    fast = "fast"
    harris = "harris"


def features(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A EuRoC folder, or any folder of images.")
    ],
    detector: Annotated[Detector, typer.Option(help="What finds corners.")] = Detector.fast,
    cell: Annotated[
        int, typer.Option(min=1, help="Keep a feature in each square of this many pixels.")
    ] = 32,
    config: ConfigOption = None,
    device: DeviceOption = None,
    platform: PlatformOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the tracks on each frame.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Track corners through a sequence of images."""
    from tornado_py.apps.features import open_images
    from tornado_py.apps.features.run import track_sequence

    with plain_errors(as_json):
        saved = saved_configuration(config, "features")
        settings = with_saved(context, saved, detector=detector.value, cell=cell)
    with running_on(device, platform, as_json, saved):
        summary = track_sequence(open_images(folder), out=out, **settings)
    summary |= {"device": device, "platform": platform or saved.simulated_board}
    show(as_json, summary, _describe(summary) + f"\nWrote        {out}" * bool(out))


def _describe(summary: dict[str, Any]) -> str:
    frames, error = summary["per_frame"], summary["epipolar_median_px"]
    tracked = sum(frame["tracked"] for frame in frames) / max(len(frames) - 1, 1)
    found = f"{tracked:.0f} features tracked into each"
    if not any(frame["features"] for frame in frames):
        found = "no features at all" + "; try --detector harris" * (summary["detector"] == "fast")

    def text(cost: dict[str, Any], usual: str = "") -> str:
        note = ", including compiling: too few frames" if cost["includes_compiling"] else usual
        return cost_text(summary | cost) + note

    rows = [
        ("Frames", f"{len(frames)}, with {found}"),
        ("Per frame", text(summary, ", median")),
        *((f"  {name}", text(cost)) for name, cost in summary["stages"].items()),
        (
            "Epipolar",
            "unknown: it needs tracks, a calibration and the ground truth of a moving camera"
            if error is None
            else f"{error:.3f} px (median error of {summary['epipolar_matches']} matches)",
        ),
    ]
    return "\n".join(f"{label:<13}{text}" for label, text in rows)
