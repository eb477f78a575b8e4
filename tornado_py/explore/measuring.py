"""Runs one trial, and works out its figures."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import tornado_py as tp
from tornado_py.explore.arrivals import due_times
from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.playback import replayed_frames
from tornado_py.explore.results import is_reserved
from tornado_py.explore.sharing import SharedRuntime
from tornado_py.explore.trial import Application, Metrics, Trial, seed_globally
from tornado_py.runtime.body import History
from tornado_py.runtime.definitions import all_definitions

_REHEARSED_FRAMES = 2  # the second often calls tasks that the first does not
_MOST_EVENTS = 1000
_INSTANT = 1e-9  # seconds; the mean power over less is rounding error
_DONE = object()


class _Stream:
    """An application's frames, served in order as they arrive."""

    def __init__(self, app: Application, runtime: SharedRuntime, source: Any) -> None:
        """`source` is a recording, or else the workload's function."""
        self.app, self._runtime = app, runtime
        self.own_metrics: Metrics = {}
        self.latencies: list[float] = []
        if isinstance(source, bytes):
            self._frames = replayed_frames(source, runtime, self.own_metrics)
        else:
            self._frames = app.workload.frames(source, runtime, self.own_metrics)
        _skip(self._frames, app.workload.warmup)

    def serve(self, start: float) -> None:
        """Ends at the arrival that finds no frame left, so that the last period counts whole."""
        app, runtime = self.app, self._runtime
        times: Iterator[float] = iter(())
        if app.arrivals:
            times = due_times(app.arrivals, app.trace, f"{app.workload.seed} {app.name}")
        while True:
            due = start + next(times, runtime.now - start)
            runtime.rest_until(due)
            if next(self._frames, _DONE) is _DONE:
                return
            self.latencies.append(runtime.now - due)

    def figures(self) -> Metrics:
        latencies, deadline = np.array(self.latencies), self.app.deadline
        figures: Metrics = {
            "frames": len(latencies),
            "latency_mean": float(latencies.mean()),
            "latency_p95": float(np.percentile(latencies, 95)),
            "latency_max": float(latencies.max()),
        }
        return figures | ({"misses": int((latencies > deadline).sum())} if deadline else {})


def _forget_lone_calls() -> None:
    """Tasks of the package outlive a trial, and remember how their calls were planned."""
    for definition in all_definitions:
        for task in definition.tasks:
            task._history = History(definition.name)


def _prepared(trial: Trial) -> SharedRuntime:
    _forget_lone_calls()
    seed_globally(trial.seed)
    runtime = SharedRuntime(trial.configuration.platform())
    trial.configuration.govern(runtime)
    return runtime


def _rehearse(trial: Trial, functions: list[Any]) -> None:
    """Compiles and reads data, which would otherwise count on a real clock."""
    with _prepared(trial) as runtime:
        for app, function in zip(trial.applications, functions, strict=True):
            _skip(app.workload.frames(function, runtime, {}), _REHEARSED_FRAMES)


def _skip(frames: Iterator[None], count: int) -> None:
    for _ in itertools.islice(frames, count):
        pass


def measure(trial: Trial, recordings: Sequence[bytes | None]) -> dict[str, Any]:
    """Its metrics, their sources and its timeline. Applications without a recording compute."""
    seed_globally(trial.seed)
    sources = [
        recording or app.workload.function()
        for app, recording in zip(trial.applications, recordings, strict=True)
    ]
    with tp.compiler_options(**trial.configuration.compiler.model_dump()):
        if trial.is_real:
            _rehearse(trial, sources)
        runtime = _prepared(trial)
        with runtime:
            pairs = zip(trial.applications, sources, strict=True)
            return _run([_Stream(app, runtime, source) for app, source in pairs], runtime)


def _run(streams: list[_Stream], runtime: SharedRuntime) -> dict[str, Any]:
    start = runtime.now
    with tp.measure() as cost:
        runtime.run_together({stream.app.name: partial(stream.serve, start) for stream in streams})
    if not (runtime.runs and cost.seconds):
        raise ExperimentError(
            "the workload ran no task on the trial's board. "
            "It must not open a runtime of its own, or name a platform"
        )
    return {
        "metrics": _metrics(streams, cost, runtime.over_budget),
        "time_source": cost.time_source,
        "energy_source": cost.energy_source,
        "timeline": _timeline(runtime, start, min(start + cost.seconds, runtime.complete_until)),
    }


def _metrics(streams: list[_Stream], cost: tp.Measurement, over_budget: bool) -> Metrics:
    frames = sum(len(stream.latencies) for stream in streams)
    metrics: Metrics = {
        "fps": frames / cost.seconds,
        "seconds_per_frame": cost.seconds / frames,
        "joules_per_frame": cost.joules / frames,
        "mean_watts": cost.mean_watts,
        "peak_watts": cost.peak_watts,
        "over_budget": over_budget,
        "seconds": cost.seconds,
        "joules": cost.joules,
        "frames": frames,
    }
    for stream in streams:
        prefix = stream.app.name and f"{stream.app.name}."
        metrics |= {prefix + name: value for name, value in stream.figures().items()}
    for stream in streams:
        prefix = stream.app.name and f"{stream.app.name}."
        for name, value in stream.own_metrics.items():
            taken = prefix + name in metrics or is_reserved(prefix + name)
            metrics[f"workload.{prefix}{name}" if taken else prefix + name] = value
    return metrics


def _timeline(runtime: SharedRuntime, start: float, end: float) -> dict[str, Any]:
    """The first events, and the power between their edges. Times are from the trial's start."""
    named = sorted(runtime.first_events, key=lambda pair: pair[1].start)
    if len(named) > _MOST_EVENTS:
        end = min(end, named[_MOST_EVENTS][1].start)
    named = [(name, event) for name, event in named if event.start < end]
    edges = sorted({start, end, *(t for _, e in named for t in (e.start, e.end) if t < end)})
    power = []
    for left, right in itertools.pairwise(edges):
        if right - left > _INSTANT:
            active = [
                e._replace(start=left, end=right) for _, e in named if e.start <= left < e.end
            ]
            energy = runtime.environment.energy(runtime.epoch + left, runtime.epoch + right, active)
            power.append((left - start, energy.mean_watts))
    events = [
        (name, e.kind, e.name, e.device, e.start - start, e.seconds, e.cores, e.frequency)
        for name, e in named
    ]
    return {"events": events, "power": power, "end": end - start}
