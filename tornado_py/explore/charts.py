"""The report's figures, as Plotly takes them."""

from __future__ import annotations

import html
from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle
from typing import Any

from plotly.colors import qualitative

from tornado_py.explore.findings import Findings
from tornado_py.explore.results import Result, as_text

Figure = dict[str, Any]
_COLOURS = [*qualitative.D3, *qualitative.Pastel]
_MARKS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down")
_GREY, _RED = "#9aa4b1", "#c62828"
_MOST_LINES = 24
_LOG_RANGE = 20  # values that span a larger factor get a logarithmic axis
_LOG_AXIS = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
_TIMES = ("fps", "seconds", "latency")
_ENERGIES = ("joules", "watts")


def _literal(text: str) -> str:
    """Plotly reads tags, entities and TeX in its text."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _settings(result: Result, names: Iterable[str]) -> list[str]:
    """Boards and policies speak for themselves."""
    return [
        as_text(result.point.get(name))
        if name in ("board", "policy")
        else f"{name.removeprefix('parameters.')} {as_text(result.point.get(name))}"
        for name in names
        if name in result.point
    ]


def caption(findings: Findings, number: int) -> str:
    """What sets a trial apart."""
    settings = _settings(findings.results[number], findings.varied or ["board", "policy"])
    return f"Trial {number}: {', '.join(settings)}"


def _axis(findings: Findings, metric: str, title: str = "") -> dict[str, Any]:
    words = metric.rpartition(".")[2].split("_")
    kinds = zip((_TIMES, _ENERGIES), findings.sources, strict=True)
    source = next((f" ({source})" for kind, source in kinds if set(kind) & set(words)), "")
    return {"title": {"text": _literal((title or metric) + source)}, "automargin": True}


def _dots(findings: Findings, numbers: list[int], xs: list[Any], metric: str) -> dict[str, Any]:
    def tip(number: int) -> str:
        result = findings.results[number]
        shown = dict.fromkeys([metric, *findings.goals.names])
        lines = [f"Trial {number}", *_settings(result, findings.varied)]
        lines += [f"{name}: {as_text(result.value(name))}" for name in shown]
        return "<br>".join(map(_literal, lines))

    ys = [findings.results[number].number(metric) for number in numbers]
    tips = list(map(tip, numbers))
    return {"x": xs, "y": ys, "customdata": numbers, "hovertext": tips, "hoverinfo": "text"}


def against_budget(findings: Findings, metric: str, title: str) -> Figure | None:
    """A line for each combination of the other settings, or else dots by policy."""
    results = findings.results
    numbers = [n for n, r in enumerate(results) if not r.error and r.point["budget"]]
    others = [name for name in findings.varied if name != "budget"] or ["policy"]
    as_lines = len({tuple(_settings(results[n], others)) for n in numbers}) <= _MOST_LINES
    series = defaultdict(list)
    for n in numbers:
        series[", ".join(_settings(results[n], others if as_lines else ["policy"]))].append(n)
    traces = []
    for (name, members), colour, mark in zip(series.items(), cycle(_COLOURS), cycle(_MARKS)):
        members.sort(key=lambda n: results[n].point["budget"])
        dots = _dots(findings, members, [results[n].point["budget"] for n in members], metric)
        marks = [mark + "-open" * (not findings.goals.is_feasible(results[n])) for n in members]
        style = {"marker": {"color": colour, "symbol": marks, "size": 8}, "line": {"width": 1.5}}
        mode = "lines+markers" if as_lines else "markers"
        traces.append({**dots, **style, "name": _literal(name), "mode": mode})
    layout = {
        "xaxis": {"title": {"text": "Power budget (W)"}},
        "yaxis": {**_axis(findings, metric, title), "rangemode": "tozero"},
    }
    return {"data": traces, "layout": layout} if traces else None


def by_trial(findings: Findings, metric: str, title: str) -> Figure | None:
    """Bars, for a few trials that have no budget."""
    numbers = [n for n, result in enumerate(findings.results) if not result.error]
    if not 0 < len(numbers) <= _MOST_LINES:
        return None
    dots = _dots(findings, numbers, [_literal(caption(findings, n)) for n in numbers], metric)
    bars = {**dots, "x": dots["y"], "y": dots["x"], "type": "bar", "orientation": "h"}
    layout = {
        "xaxis": _axis(findings, metric, title),
        "yaxis": {"automargin": True, "autorange": "reversed"},
        "showlegend": False,
    }
    return {"data": [bars], "layout": layout}


def pareto(findings: Findings, across: str, up: str) -> Figure:
    """Two objectives. With more, a point of the front may look beaten in these two."""
    results, goals = findings.results, findings.goals
    numbers = [n for n, r in enumerate(results) if None not in (r.number(across), r.number(up))]
    feasible = {n for n in numbers if goals.is_feasible(results[n])}
    ring = {"size": 17, "line": {"width": 2}}
    layers: list[tuple[str, Iterable[int | None], dict[str, Any]]] = [
        ("Breaks a constraint", set(numbers) - feasible, {"color": _GREY, "symbol": "x-thin-open"}),
        ("Beaten", feasible - set(findings.front), {"color": _GREY}),
        ("Pareto front", findings.front, {"color": _COLOURS[0], "size": 10}),
        ("Chosen", [findings.chosen], {"color": _RED, "symbol": "circle-open", **ring}),
        ("Baseline", [findings.baseline], {"color": "black", "symbol": "square-open", **ring}),
    ]
    traces = []
    for name, members, marker in layers:
        if shown := sorted(set(numbers).intersection(members)):
            dots = _dots(findings, shown, [results[n].number(across) for n in shown], up)
            traces.append({**dots, "name": name, "mode": "markers", "marker": {"size": 7} | marker})
    layout = {}
    for key, metric in (("xaxis", across), ("yaxis", up)):
        values = [results[n].number(metric) or 0 for n in numbers] or [0]
        is_wide = 0 < _LOG_RANGE * min(values) < max(values)
        layout[key] = _axis(findings, metric) | (_LOG_AXIS if is_wide else {})
    return {"data": traces, "layout": layout}


def timeline(result: Result) -> Figure:
    """A row of bars for each device, with the power and the budget beneath."""
    assert result.timeline
    events, end = result.timeline["events"], round(1e3 * result.timeline["end"], 4)
    groups: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for application, kind, task, device, start, seconds, cores, mhz in events:
        bars = groups[(application or task.partition("#")[0]) if kind == "task" else f"({kind})"]
        tip = f"{task}: {1e3 * seconds:.3g} ms" + (f", {mhz:g} MHz" if mhz else "")
        bars["hovertext"].append(_literal(tip + (f", {cores} cores" if (cores or 0) > 1 else "")))
        bars["base"].append(round(1e3 * start, 4))
        bars["x"].append(round(1e3 * seconds, 4))
        bars["y"].append(device)
    traces: list[dict[str, Any]] = [
        {**bars, "type": "bar", "orientation": "h", "hoverinfo": "text", "name": _literal(name)}
        | {"marker": {"color": "#444" if name[:1] == "(" else colour, "line": {"width": 0}}}
        for (name, bars), colour in zip(sorted(groups.items(), reverse=True), cycle(_COLOURS))
    ]
    steps = result.timeline["power"] or [(0, 0)]
    power = {
        "x": [*(round(1e3 * time, 4) for time, _ in steps), end],
        "y": [round(watts, 4) for _, watts in (*steps, steps[-1])],
        "line": {"shape": "hv", "color": "#37474f", "width": 1},
        "fill": "tozeroy",
        "fillcolor": "#cfd8dc",
    }
    beneath = {"mode": "lines", "yaxis": "y2"}
    traces.append({**power, **beneath, "name": "Power"})
    if budget := result.point["budget"]:
        line = {"x": [0, end], "y": [budget] * 2, "line": {"color": _RED, "dash": "dash"}}
        traces.append({**line, **beneath, "name": f"Budget, {budget:g} W"})
    layout = {
        "barmode": "overlay",
        "xaxis": {"title": {"text": f"Time (ms, {result.time_source})"}, "anchor": "y2"}
        | {"range": [0, end]},
        "yaxis": {"domain": [0.45, 1], "categoryorder": "category descending", "automargin": True}
        | {"type": "category", "fixedrange": True},
        "yaxis2": {"title": {"text": f"Watts ({result.energy_source})"}, "domain": [0, 0.38]}
        | {"rangemode": "tozero", "fixedrange": True},
    }
    return {"data": traces, "layout": layout}
