"""What `tornado-py slam` prints."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tornado_py import Measurement
    from tornado_py.apps.kfusion.run import SequenceRun

Summary = dict[str, Any]


def summarise(run: "SequenceRun", cost: "Measurement", paced: bool) -> Summary:
    from tornado_py.apps.rgbd import compare

    comparison = compare(run.trajectory, run.sequence.ground_truth)
    simulated = cost.time_source == "simulated"
    seconds = cost.seconds if simulated or paced else run.seconds
    return {
        "sequence": run.sequence.name,
        "frames": run.frames,
        "tracked": len(run.trajectory),
        "lost": [asdict(gap) for gap in run.gaps],
        "ate_rmse_m": comparison.ate_rmse if comparison else None,
        "ate_poses": len(comparison.truth) if comparison else 0,
        "fps": run.frames / seconds if seconds else None,
        "stage_seconds": {} if simulated else run.fusion.stage_seconds,
        "time_source": cost.time_source,
        "host_seconds": run.seconds,
        "joules_per_frame": cost.joules / run.frames if run.frames else None,
        "mean_watts": cost.mean_watts,
        "peak_watts": cost.peak_watts,
        "energy_source": cost.energy_source,
    }


def describe(summary: Summary) -> str:
    frames, ate = summary["frames"], summary["ate_rmse_m"]
    is_real = summary["time_source"] == "measured"
    source = summary["energy_source"] + ", with reading files" * is_real
    misses = summary["deadline_misses"]
    pace = "computation alone" if misses is None else f"paced, {misses} frames late"
    rows = [
        ("Tracked", f"{summary['tracked']} of {frames} frames"),
        ("Frame rate", f"{summary['fps']:.1f} fps ({summary['time_source']}, {pace})"),
        *(
            (f"  {stage}", f"{1000 * seconds / frames:.2f} ms per frame (measured)")
            for stage, seconds in summary["stage_seconds"].items()
        ),
        ("Energy", f"{summary['joules_per_frame']:.3f} J per frame ({source})"),
        ("Power", f"{summary['mean_watts']:.2f} W, peak {summary['peak_watts']:.2f} W ({source})"),
        ("Wall time", f"{summary['wall_seconds']:.1f} s (measured, with compiling and files)"),
    ]
    if summary["over_budget"] is not None:
        rows.append(("Budget", "exceeded" if summary["over_budget"] else "held by the tasks"))
    if ate is None:
        rows.append(("ATE", "unknown: fewer than 3 tracked frames have ground truth"))
    else:
        rows.append(("ATE", f"{1000 * ate:.2f} mm (RMSE of {summary['ate_poses']} aligned poses)"))
    rows += [("Wrote", path) for path in summary["outputs"]]
    return "\n".join(f"{label:<14}{text}" for label, text in rows)
