"""`tornado-py sweep` and `tornado-py explore`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from tornado_py.cli.output import AsJson, plain_errors, show
from tornado_py.core.errors import TornadoError

_MOST_LISTED = 5


def _command(searching: bool) -> Any:
    def command(
        file: Annotated[Path, typer.Argument(metavar="EXPERIMENT.yaml")],
        out: Annotated[
            Path, typer.Option(metavar="DIR", help="For the results. A second run resumes there.")
        ],
        data: Annotated[
            Path | None, typer.Option(metavar="PATH", help="A data set for the workload.")
        ] = None,
        workers: Annotated[
            int | None, typer.Option(min=1, help="Local processes. Default: one for each core.")
        ] = None,
        scheduler: Annotated[
            str | None, typer.Option(metavar="ADDRESS", help="Run the trials on a Dask cluster.")
        ] = None,
        retry_failed: Annotated[
            bool, typer.Option("--retry-failed", help="Run failed trials again.")
        ] = False,
        choose: Annotated[
            int | None, typer.Option(metavar="TRIAL", help="Save this trial as the configuration.")
        ] = None,
        as_json: AsJson = False,
    ) -> None:
        options = {
            "workers": workers,
            "scheduler": scheduler,
            "retry_failed": retry_failed,
            "choose": choose,
        }
        with plain_errors(as_json):
            try:
                with redirect_stdout(sys.stderr):  # the user's files may print as they load
                    summary, goals = _run(file, data, out, searching, options)
            except ModuleNotFoundError as error:
                raise TornadoError(
                    f"experiments need the package `{error.name}`. "
                    "Install tornado-py as you did before, with the extra `explore`:\n"
                    '  from a clone:  pip install ".[explore]"\n'
                    '  from a wheel:  pip install "FILE.whl[explore]"\n'
                    '  from git:      pip install "tornado-py[explore] @ git+URL"'
                ) from None
        show(as_json, summary, _describe(summary, goals))
        if summary["interrupted"]:
            raise typer.Exit(130)
        if len(summary["failed"] + summary["budget_too_low"]) == summary["trials"]:
            raise typer.Exit(1)

    return command


sweep = _command(searching=False)
sweep.__doc__ = "Try every combination of an experiment's boards, policies, budgets and parameters."
explore = _command(searching=True)
explore.__doc__ = "Search an experiment's settings for the Pareto front under its constraints."


def _run(
    file: Path, data: Path | None, out: Path, searching: bool, options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from tornado_py.explore.campaign import Options, run_experiment
    from tornado_py.explore.experiment import Experiment
    from tornado_py.explore.goals import Goals

    experiment, console = Experiment(file, data), Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # It draws only after a trial, so that it never disturbs one that is being timed.
    with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
        bar = progress.add_task("Trials", total=None)

        def advance(total: int) -> None:
            progress.update(bar, total=total, advance=1, refresh=True)

        summary = run_experiment(
            experiment, out, searching, Options(**options, on_progress=advance)
        )
    return summary, Goals(experiment.file).names


def _describe(summary: dict[str, Any], goals: list[str]) -> str:
    from tornado_py.explore.results import as_text

    settings = list(dict.fromkeys(["board", "policy", "budget", *summary["varied"]]))
    metrics = [name for name in goals if name not in settings] or ["fps"]

    def values(row: dict[str, Any], names: list[str]) -> str:
        return ", ".join(f"{n} {as_text(row[n])}" for n in names if row.get(n) is not None)

    def figures(row: dict[str, Any]) -> str:
        sources = f"time {row['time_source']}, energy {row['energy_source']}"
        outcome = row["error"] or f"{values(row, metrics)} ({sources})"
        return f"trial {row['trial']}: {values(row, settings)}\n{'':<10}{outcome}"

    failed, too_low = summary["failed"], summary["budget_too_low"]
    counts = f"{summary['trials'] - summary['ran']} from earlier runs, {len(failed)} failed"
    counts += f", {len(too_low)} with too low a budget" * bool(too_low)
    rows = [("Trials", f"{summary['trials']}: {counts}")]
    for label, trials in (("Failed", failed), ("Too low", too_low)):
        rows += [(label, figures(row)) for row in trials[:_MOST_LISTED]]
        if more := trials[_MOST_LISTED:]:
            rows.append((label, f"and {len(more)} more, in results.csv"))
    rows.append(
        ("Front", f"{len(summary['front'])} trials" if summary["front"] else "none is feasible")
    )
    rows += [(key.title(), figures(summary[key])) for key in ("baseline", "chosen") if summary[key]]
    rows += [("Wrote", path) for path in summary["outputs"]]
    rows += [("Stopped", "the same command resumes")] * summary["interrupted"]
    return "\n".join(f"{label:<10}{text}" for label, text in rows)
