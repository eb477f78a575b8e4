"""Removes what cannot affect results, arguments or errors."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from tornado_py.jit.ir import WRITE_OPS, Block, Loop, Node, Value


def escaping_pointers(body: Block) -> set[Value]:
    """Pointers that are passed on, and not just loaded from and stored to."""
    passed = list(body.yields)
    for node in body.walk():
        if node.op in ("select", "loop"):
            passed += node.args
        for block in node.blocks:
            passed += block.yields
    return {value for value in passed if value.type.kind == "p"}


def remove_dead_code(body: Block) -> None:
    live = _find_live(body)
    pending = [body]
    while pending:
        block = pending.pop()
        block.nodes = [node for node in block.nodes if node in live]
        for node in block.nodes:
            pending += node.blocks
            if node.op == "if":
                keep = [result in live for result in node.results]
                for branch in node.blocks:
                    branch.yields = _kept(branch.yields, keep)
                node.results = _kept(node.results, keep)
            elif node.op == "loop":
                _prune_loop(Loop(node), live)


def _kept(values: list[Value], keep: list[bool]) -> list[Value]:
    return [value for value, wanted in zip(values, keep, strict=True) if wanted]


def _prune_loop(loop: Loop, live: set[Node | Value]) -> None:
    node, carried = loop.node, [value in live for value in loop.carried]
    outputs = carried + [result in live for result in loop.exit_results]
    if loop.info.reductions:
        ops = zip(loop.info.reductions, carried, strict=True)
        node.attr = replace(loop.info, reductions=tuple(op for op, wanted in ops if wanted))
    node.ranges[3:] = [r for r, wanted in zip(node.ranges[3:], carried, strict=True) if wanted]
    node.args[3:] = _kept(loop.initial, carried)
    node.results = _kept(node.results, outputs)
    loop.body.params[1:] = _kept(loop.carried, carried)
    loop.body.yields[1:] = _kept(loop.body.yields[1:], outputs)


def _find_live(body: Block) -> set[Node | Value]:
    needs: dict[Node | Value, list[Node | Value]] = defaultdict(list)
    pending: list[Node | Value] = list(body.yields)
    blocks = [body]
    while blocks:
        block = blocks.pop()
        for node in block.nodes:
            blocks += node.blocks
            _link(node, needs)
            if block.owner:
                needs[node].append(block.owner)
            if node.op in WRITE_OPS and node.args[0].op == "alloc":
                needs[node.args[0]].append(node)  # it matters only if the array is read
                needs[node] = [*node.args[1:], *([block.owner] if block.owner else [])]
            elif _has_effect(node):
                pending.append(node)
    live: set[Node | Value] = set()
    while pending:
        item = pending.pop()
        if item not in live:
            live.add(item)
            pending += needs[item]
    return live


def _has_effect(node: Node) -> bool:
    if node.op == "loop":
        return bool(node.attr.kind == "while")  # it may never end
    return node.op in ("store", "update", "check", "extern")


def _link(node: Node, needs: dict[Node | Value, list[Node | Value]]) -> None:
    for result in node.results:
        needs[result].append(node)
    if node.op == "loop":
        loop = Loop(node)
        needs[node] += [*node.args[:3], loop.leave]
        for carried, *sources, final in zip(
            loop.carried, loop.initial, loop.next, loop.final, strict=True
        ):
            needs[carried] += sources
            needs[final].append(carried)
        for result, source in zip(loop.exit_results, loop.exits, strict=True):
            needs[result].append(source)
        return
    needs[node] += node.args
    for block in node.blocks:
        for position, source in enumerate(block.yields):
            needs[node.results[position] if node.op == "if" else node].append(source)
