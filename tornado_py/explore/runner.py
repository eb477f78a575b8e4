"""Gets the results of points: from the store, or from workers that share recordings."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import partial
from itertools import islice
from typing import Any

from tornado_py.explore import jobs
from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.goals import Goals
from tornado_py.explore.results import Point, Result, key_of
from tornado_py.explore.store import Store
from tornado_py.explore.trial import Trial
from tornado_py.explore.workers import Workers

_KEPT_BYTES = 2**29  # of recordings
_CRASHED = "its worker process died"


class Runner:
    """`on_result` is called for each point, once its result is in the store."""

    def __init__(
        self,
        experiment: Experiment,
        store: Store,
        workers: Workers,
        retry_failed: bool,
        on_result: Callable[[], None],
    ) -> None:
        self.results: dict[str, Result] = {}
        """So far, without their timelines."""
        self.ran = self.recorded = 0
        self._experiment, self._store, self._workers = experiment, store, workers
        self._retry_failed, self._on_result = retry_failed, on_result
        self._goals = Goals(experiment.file)
        self._examples: dict[tuple[str, ...], Result] = {}  # one for each set of metrics
        self._guard = jobs.Guard(experiment.own_files())
        # By workload, the latest used last: a recording, why there is none, or None until then.
        self._recordings: dict[str, bytes | str | None] = {}
        self._running: dict[Future[Any], Callable[[Any], None]] = {}

    def run(self, points: list[Point]) -> list[Result]:
        """In the order of the points. A mistyped goal stops it at the first successful trial."""
        waiting: dict[str, Point] = {}
        for point in points:
            if key_of(point) not in self.results:
                stored = self._store.get(point)
                if stored and not (stored.error and self._retry_failed):
                    self._note(stored)
                else:
                    waiting[key_of(point)] = point
        trials = {key: self._experiment.trial(point) for key, point in waiting.items()}
        while True:
            self._goals.require_known(list(self._examples.values()))
            if not (waiting or self._running):
                return [self.results[key_of(point)] for point in points]
            self._start_some(waiting, trials)
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                self._finish(future)

    def _start_some(self, waiting: dict[str, Point], trials: dict[str, Trial]) -> None:
        """In order, passing over the trials whose recordings are still being made."""
        slots = self._workers.count()
        for key in list(islice(waiting, 100 * slots)):
            trial = trials[key]
            workloads = [] if trial.is_real else [app.workload for app in trial.applications]
            for workload in workloads:
                if repr(workload) not in self._recordings and len(self._running) < slots:
                    self._recordings[repr(workload)] = None
                    job = partial(jobs.recording_or_reason, workload)
                    self._submit(job, False, partial(self._keep, repr(workload)))
            if len(self._running) >= slots:
                return
            names = list(map(repr, workloads))
            if all(self._recordings.get(name) for name in names):
                self._start_trial(waiting.pop(key), trial, names)

    def _start_trial(self, point: Point, trial: Trial, names: list[str]) -> None:
        found = [self._recordings[name] for name in names]
        for name in names:
            self._recordings[name] = self._recordings.pop(name)
        found = found or ["it times real hardware"] * len(trial.applications)
        reasons = "; ".join(dict.fromkeys(each for each in found if isinstance(each, str)))
        method = f"computed, because {reasons}" if reasons else "replayed"
        job = partial(jobs.outcome_of, trial, [r if isinstance(r, bytes) else None for r in found])
        self._submit(job, trial.is_real, partial(self._store_outcome, point, method))

    def _submit(self, job: Callable[[], Any], is_real: bool, then: Callable[[Any], None]) -> None:
        guarded = partial(self._guard.run, job, is_real)
        self._running[self._workers.submit(guarded)] = then

    def _finish(self, future: Future[Any]) -> None:
        then = self._running.pop(future)
        try:
            answer = future.result()
        except self._workers.crash:
            answer = None
        except CancelledError:
            raise ExperimentError("the scheduler was lost; the same command resumes") from None
        then(answer)

    def _keep(self, name: str, answer: bytes | str | None) -> None:
        recordings = self._recordings
        sizes = {other: len(kept) for other, kept in recordings.items() if isinstance(kept, bytes)}
        spare = len(sizes) - len(self._experiment.file.applications)  # a mix needs several at once
        for oldest in list(sizes)[: max(spare, 0)]:
            if sum(sizes.values()) > _KEPT_BYTES:
                del recordings[oldest], sizes[oldest]
        recordings[name] = answer or f"{_CRASHED} while it was recorded"
        self.recorded += isinstance(answer, bytes)

    def _store_outcome(self, point: Point, method: str, outcome: dict[str, Any] | None) -> None:
        result = Result(point=point, method=method, **(outcome or {"error": _CRASHED}))
        self._store.put(result)
        self.ran += 1
        self._note(result)

    def _note(self, result: Result) -> None:
        self.results[key_of(result.point)] = result.model_copy(update={"timeline": None})
        self._examples[tuple(result.metrics)] = result
        self._on_result()
