"""Tells, line by line, what became of a task's loops."""

from __future__ import annotations

from tornado_py.core.errors import Location
from tornado_py.jit.ir import MEMORY_OPS, TRUE, Block, Loop
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.passes.neighbours import halved, is_nearly_a_run
from tornado_py.jit.program import Program


def explain_loops(on_cpu: Program, on_accelerator: Program) -> list[str]:
    notes: dict[Location, dict[str, None]] = {}
    _describe(on_cpu.body, notes, in_lanes=False)
    for node in on_accelerator.body.walk():
        if node.op == "loop" and node.attr.axis is not None:
            notes.setdefault(node.where, {})[
                f"on a GPU, dimension {node.attr.axis} of the grid"
            ] = None
        elif node.op == "loop" and node.attr.shared:
            notes.setdefault(node.where, {})["on a GPU, a team of work items may share it"] = None
    for where, note in on_cpu.notes:
        notes.setdefault(where, {note: None})
    lines = []
    for where in sorted(
        notes, key=lambda where: (where.file != on_cpu.where.file, where.file, where.line)
    ):
        place = (
            f"line {where.line}"
            if where.file == on_cpu.where.file
            else f"{where.file}:{where.line}"
        )
        lines += [f"{place}: {where.text}", *(f"    {note}" for note in notes[where])]
    return lines or ["no loops"]


def _describe(block: Block, notes: dict[Location, dict[str, None]], in_lanes: bool) -> None:
    for node in block.nodes:
        if node.op == "loop" and node.attr.is_edge:
            continue
        if node.op == "loop" and node.attr.kind != "internal":
            loop = Loop(node)
            notes.setdefault(node.where, {}).update(dict.fromkeys(_fate(loop, in_lanes)))
            if loop.info.lanes:
                _note_gathers(loop, notes)
        for inner in node.blocks:
            _describe(inner, notes, in_lanes or (node.op == "loop" and bool(node.attr.lanes)))


def _fate(loop: Loop, in_lanes: bool) -> list[str]:
    info = loop.info
    if info.obstacle:
        ahead = [f"what needs no order runs ahead, in {info.lanes} lanes"] * bool(info.lanes)
        return [f"runs in order, because {info.obstacle}", *ahead]
    ways = ["split over threads"] * info.threaded
    ways += [f"vectorised, {info.lanes} lanes"] * bool(info.lanes)
    ways += [f"{info.tile} iterations in step, to share loads"] * (info.tile > 1)
    if not ways:
        return [
            "runs in order within each SIMD lane"
            if in_lanes
            else "independent, but better left in order here"
        ]
    facts = ["parallel: " + " and ".join(ways)]
    facts += [f"reduction by {op}" for op in dict.fromkeys(info.reductions)]
    if info.scatters:
        facts.append("iterations may update the same element, which is made safe")
    elif not info.proven:
        facts.append("independence is taken on trust")
    if loop.independent is not TRUE:
        facts.append("runs in order if the arguments make iterations meet")
    return facts


def _note_gathers(loop: Loop, notes: dict[Location, dict[str, None]]) -> None:
    lanes = Lanes(loop)
    internal = (n for n in loop.body.walk() if n.op == "loop" and n.attr.kind == "internal")
    ours = set(Block(nodes=list(internal)).walk())
    for node in loop.body.walk():
        if (
            node.op in MEMORY_OPS
            and node not in ours
            and lanes.element_step(node) is None
            and not (is_nearly_a_run(lanes, node) or halved(lanes, node))
        ):
            verb = "gathers" if node.op == "load" else "scatters"
            notes.setdefault(node.where, {})[
                f"{verb} lane by lane, which is slower than a run of neighbours"
            ] = None
