"""`tornado-py plan`: a shortest path on a map."""

import math
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from tornado_py.cli.output import AsJson, show
from tornado_py.cli.running import DeviceOption, PlatformOption, cost_text, running_on

Place = Annotated[str, typer.Option(metavar="X,Y", help="In cells, or on a ROS map in metres.")]


class Mode(str, Enum):
    exact = "exact"
    profile = "profile"


def plan(
    file: Annotated[Path, typer.Argument(metavar="MAP", help="A MovingAI map or a ROS map YAML.")],
    start: Place,
    goal: Place,
    headings: Annotated[
        bool, typer.Option("--headings", help="Plan for a vehicle with 8 headings.")
    ] = False,
    max_turn: Annotated[int, typer.Option(help="With --headings: degrees in one move.")] = 45,
    turn_cost: Annotated[float, typer.Option(help="With --headings: cells per 45 degrees.")] = 0.5,
    mode: Annotated[Mode, typer.Option(help="profile may cost up to 5% more.")] = Mode.exact,
    device: DeviceOption = None,
    platform: PlatformOption = None,
    out: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the path.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the shortest path between two points of an occupancy grid."""
    import tornado_py as tp
    from tornado_py.apps.planner import Planner, Vehicle, read_map
    from tornado_py.apps.planner.drawing import draw_route

    with running_on(device, platform, as_json):
        vehicle = Vehicle(max_turn, turn_cost)
        if vehicle != Vehicle() and not headings:
            raise ValueError("--max-turn and --turn-cost need --headings")
        grid = read_map(file)
        first, last = grid.cell_at(_point("--start", start)), grid.cell_at(_point("--goal", goal))
        with tp.measure() as cost:
            planner = Planner(grid.blocked, last, vehicle if headings else None, mode.value)
            route = planner.route(first)
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
            draw_route(grid, route).save(out, "PNG")
    summary: dict[str, Any] = {
        "length": route.length * grid.resolution,
        "cost": route.cost * grid.resolution,
        "unit": grid.unit,
        "mode": mode.value,
        "excess": route.excess,
        "path": (route.path if grid.unit == "cells" else grid.centres(route.path)).tolist(),
        "seconds": cost.seconds,
        "time_source": cost.time_source,
        "joules": cost.joules,
        "energy_source": cost.energy_source,
    }
    lines = [f"Length    {summary['length']:.3f} {grid.unit}, in {len(route.path) - 1} moves"]
    if headings:
        lines.append(f"Cost      {summary['cost']:.3f} {grid.unit}, with the turns")
    if mode is Mode.profile:
        lines.append(f"Excess    at most {route.excess:.2%} above the optimum")
    lines.append(f"Planning  {cost_text(summary)}" + ", with compiling" * (not platform))
    show(as_json, summary, "\n".join(lines + [f"Wrote     {out}"] * bool(out)))


def _point(option: str, text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise ValueError(f"{option} takes two numbers X,Y, not {text!r}")
    return x, y
