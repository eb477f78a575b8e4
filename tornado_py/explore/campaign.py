"""Runs an experiment from its file to its folder of results."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna

from tornado_py.explore.built_in import BUILT_IN
from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.findings import Findings
from tornado_py.explore.report import write_report
from tornado_py.explore.results import Result, as_text, key_of
from tornado_py.explore.runner import Runner
from tornado_py.explore.schema import HOST
from tornado_py.explore.search import search
from tornado_py.explore.store import FILE_NAME, Store, open_store
from tornado_py.explore.workers import DaskWorkers, LocalWorkers, Workers
from tornado_py.runtime.runtime import this_machine

_OUTPUTS = ("results.csv", "report.html", "configuration.yaml")


@dataclass(frozen=True)
class Options:
    """How to run an experiment. None of this changes a trial's result."""

    workers: int | None = None
    scheduler: str | None = None
    retry_failed: bool = False
    choose: int | None = None  # the trial to save as the configuration
    on_progress: Callable[[int], None] = lambda total: None  # after each trial


def _workers(experiment: Experiment, options: Options) -> Workers:
    if options.scheduler and options.workers:
        raise ExperimentError("--workers is for local processes, and a cluster has its own")
    if options.scheduler:
        return DaskWorkers(options.scheduler)
    # A second process would disturb the timing just by starting.
    alone = HOST in experiment.file.boards
    return LocalWorkers(1 if alone else options.workers or this_machine().cpu.info.cores)


def _require_usable(out: Path, experiment: Experiment) -> None:
    for data in filter(None, experiment.data.values()):
        if out.resolve().is_relative_to(data):
            raise ExperimentError(f"results in {out} would change the data; give another --out")
    for file in (out / name for name in _OUTPUTS):
        if file.exists() and not (out / FILE_NAME).exists():
            raise ExperimentError(f"{file} would be overwritten; give another --out")


def run_experiment(
    experiment: Experiment, out: Path, searching: bool = False, options: Options | None = None
) -> dict[str, Any]:
    """Sweeps or searches it, and writes the outputs, also after Ctrl-C. Gives a summary."""
    options, settings = options or Options(), experiment.file.search
    baseline = experiment.baseline() if searching else None
    points = [] if searching else experiment.grid()
    total = len(points) or min(settings.evaluations, experiment.size) + bool(baseline)
    results: list[Result] = []
    _require_usable(out, experiment)
    with (
        open_store(out, experiment.fingerprint()) as store,
        closing(_workers(experiment, options)) as workers,
    ):
        runner = Runner(
            experiment, store, workers, options.retry_failed, lambda: options.on_progress(total)
        )
        interrupted = False
        try:
            results = runner.run([baseline] if baseline else points)
            if searching:
                results += [r for r in search(experiment, settings, runner.run) if r not in results]
        except KeyboardInterrupt:
            interrupted, done = True, runner.results
            results = [done[key] for key in list(map(key_of, points)) or done if key in done]
        notes = {"version.optuna": optuna.__version__, "search.seed": settings.seed}
        findings = Findings(experiment, results, baseline, notes if searching else {})
        if options.choose is not None and not interrupted:
            findings.choose(options.choose)
        outputs = _write_outputs(findings, store, out)
    return {
        "experiment": experiment.name,
        "trials": len(results),
        "ran": runner.ran,
        "recordings": runner.recorded,
        "varied": findings.varied,
        **{
            status: [findings.row(n) for n, result in enumerate(results) if result.status == status]
            for status in ("failed", "budget_too_low")
        },
        "front": list(map(findings.row, findings.front)),
        "chosen": None if findings.chosen is None else findings.row(findings.chosen),
        "baseline": None if findings.baseline is None else findings.row(findings.baseline),
        "outputs": list(map(str, outputs)),
        "interrupted": interrupted,
    }


def _write_outputs(findings: Findings, store: Store, out: Path) -> list[Path]:
    table, page, saved = (out / n for n in _OUTPUTS)
    findings.write_csv(table)
    write_report(findings, store, page)
    if findings.chosen is None:
        saved.unlink(missing_ok=True)  # it would be of other constraints
        return [table, page]
    result = findings.results[findings.chosen]
    configuration = findings.experiment.trial(result.point).configuration
    if configuration.workload in BUILT_IN:
        configuration.parameters.pop("frames", None)  # a deployed application does not stop there
    figures = [f"{name}: {as_text(result.value(name))}" for name in findings.goals.objectives]
    sources = f"Time is {result.time_source}, and energy {result.energy_source}."
    configuration.save(saved, [f"Trial {findings.chosen}. {sources}", *figures])
    return [table, page, saved]
