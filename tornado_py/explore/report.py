"""One page with all of an experiment's findings, which needs no other file and no network."""

from __future__ import annotations

from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from tornado_py.explore import charts
from tornado_py.explore.findings import Findings
from tornado_py.explore.results import as_text
from tornado_py.explore.store import Store

_MOST_TIMELINES = 150
_MOST_ROWS = 5000
_HEADLINES = {"fps": "Frames a second", "joules_per_frame": "Joules a frame"}
_ONLY_IN_CSV = {"seconds_per_frame", "seconds", "joules", "frames", "latency_max"}


def write_report(findings: Findings, store: Store, path: Path) -> None:
    """Where there are too many trials to show, those of the front come first."""
    results, goals = findings.results, findings.goals
    ranked = [findings.chosen, findings.baseline, *findings.front, *range(len(results))]
    shown = [number for number in dict.fromkeys(ranked) if number is not None][:_MOST_ROWS]
    timelines = {
        number: {"caption": charts.caption(findings, number), **charts.timeline(stored)}
        for number in [n for n in shown if not results[n].error][:_MOST_TIMELINES]
        if (stored := store.get(results[number].point))
    }
    has_budgets = any(result.point["budget"] and not result.error for result in results)
    draw = charts.against_budget if has_budgets else charts.by_trial
    first, *others = goals.objectives
    others = others or ["fps" if first == "joules_per_frame" else "joules_per_frame"]
    judged = goals.names
    further = [name for name in findings.metrics if name not in {*judged, *_ONLY_IN_CSV}]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["as_text"] = as_text
    page = environment.get_template("report.html.jinja").render(
        findings=findings,
        rows=list(map(findings.row, sorted(shown))),
        further=further,
        judged=judged,
        has_budgets=has_budgets,
        figures={
            "headlines": list(filter(None, (draw(findings, *pair) for pair in _HEADLINES.items()))),
            "pareto": [charts.pareto(findings, first, other) for other in others],
        },
        timelines=timelines,
        first_timeline=next(iter(timelines), None),
        plotly=get_plotlyjs(),
    )
    path.write_text(page, encoding="utf-8", errors="replace")
