"""The front end over a whole sequence, with its costs and errors."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tornado_py.apps.features.epipolar import epipolar_errors
from tornado_py.apps.features.folder import ImageSequence
from tornado_py.apps.features.tracker import Detector, Features, Tracker
from tornado_py.apps.poses import Doubles


def frame_errors(sequence: ImageSequence, n: int, features: Features) -> Doubles:
    """The epipolar errors of the features tracked into frame `n`; none without ground truth."""
    tracked = len(features.previous)
    before, now = (sequence.poses[n - 1], sequence.poses[n]) if sequence.poses else (None, None)
    if not (tracked and sequence.camera) or before is None or now is None:
        return np.empty(0)
    matches = features.previous, features.points[:tracked]
    return epipolar_errors(sequence.camera, before, now, *matches)


def track_sequence(
    sequence: ImageSequence, detector: Detector = "fast", out: Path | None = None, cell: int = 32
) -> dict[str, Any]:
    """Track every frame and return plain data. With `out`, draw each frame into that folder."""
    tracker = Tracker(detector, sequence.camera, sequence.distortion, cell)
    frames, errors, stages = [], [], defaultdict(list)
    if out:
        from tornado_py.apps.features.drawing import Trails

        trails = Trails()
        out.mkdir(parents=True, exist_ok=True)
    for n, image in enumerate(sequence.images()):
        features = tracker.process(image)
        tracked = len(features.previous)
        costs = {
            stage: {
                "seconds": report.seconds,
                "joules": report.joules,
                "includes_compiling": any(event.kind == "compile" for event in report.events),
            }
            for stage, report in tracker.reports.items()
        }
        for stage, cost in costs.items():
            stages[stage].append(cost)
        frames.append(
            {
                "name": sequence.paths[n].name,
                "features": len(features.points),
                "tracked": tracked,
                **_combined(sum, list(costs.values())),
                "stages": costs,
            }
        )
        errors.append(frame_errors(sequence, n, features))
        if out and tracker.pyramid:
            trails.draw(tracker.pyramid[0], features).save(out / f"tracks_{n:06}.jpg", quality=90)
    distances = np.concatenate(errors)
    return {
        "detector": detector,
        "frames": len(frames),
        "epipolar_median_px": float(np.median(distances)) if len(distances) else None,
        "epipolar_matches": len(distances),
        **_typical(frames),
        "stages": {stage: _typical(costs) for stage, costs in stages.items()},
        "time_source": tracker.reports["detect"].time_source,
        "energy_source": tracker.reports["detect"].energy_source,
        "per_frame": frames,
    }


def _typical(costs: list[dict[str, Any]]) -> dict[str, Any]:
    """The median of those that compiled nothing, or else the last, which compiled least."""
    warm = [cost for cost in costs if not cost["includes_compiling"]]
    return _combined(np.median, warm or costs[-1:])


def _combined(how: Any, costs: list[dict[str, Any]]) -> dict[str, Any]:
    figures = {unit: float(how([cost[unit] for cost in costs])) for unit in ("seconds", "joules")}
    return figures | {"includes_compiling": any(cost["includes_compiling"] for cost in costs)}
