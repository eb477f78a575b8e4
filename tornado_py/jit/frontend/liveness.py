"""Which local variables can still be read at each point of a function."""

from __future__ import annotations

import ast
from typing import NamedTuple

Names = frozenset[str]
_NONE: Names = frozenset()


class _Jumps(NamedTuple):
    """What is live where `break` and `continue` lead."""

    leave: Names = _NONE
    again: Names = _NONE


def _names(node: ast.AST | None, context: type[ast.expr_context]) -> Names:
    nodes = ast.walk(node) if node else ()
    return frozenset(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context))


def assigned(statements: list[ast.stmt]) -> Names:
    found: set[str] = set()
    pending: list[ast.AST] = list(statements)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            found.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif not isinstance(node, ast.Lambda | ast.ListComp | ast.GeneratorExp):
            pending += ast.iter_child_nodes(node)
    return frozenset(found)


class Liveness:
    def __init__(self, body: list[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self._read_first: dict[ast.stmt, Names] = {}
        inner = [
            n for s in body for n in ast.walk(s) if isinstance(n, ast.FunctionDef | ast.Lambda)
        ]
        self._captured = _NONE.union(*(_names(function, ast.Load) for function in inner))
        self._block(body, _NONE, _Jumps())

    def _block(self, statements: list[ast.stmt], live: Names, jumps: _Jumps) -> Names:
        for statement in reversed(statements):
            self.after[statement] = live | self._captured
            live = self._before(statement, live, jumps)
        return live

    def _before(self, node: ast.stmt, live: Names, jumps: _Jumps) -> Names:
        if isinstance(node, ast.If):
            branches = self._block(node.body, live, jumps) | self._block(node.orelse, live, jumps)
            return branches | _names(node.test, ast.Load)
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, live, jumps)
        if isinstance(node, ast.Break | ast.Continue):
            return jumps.leave if isinstance(node, ast.Break) else jumps.again
        if isinstance(node, ast.Return | ast.Raise):
            return _names(node, ast.Load)
        if isinstance(node, ast.AugAssign):
            return live | _names(node, ast.Load) | _names(node, ast.Store)
        if isinstance(node, ast.AnnAssign) and node.value is None:
            return live
        return (live - assigned([node])) | _names(node, ast.Load)

    def _loop(self, node: ast.For | ast.While, live: Names, jumps: _Jumps) -> Names:
        is_for = isinstance(node, ast.For)
        target = _names(node.target, ast.Store) if isinstance(node, ast.For) else _NONE
        header = _names(node.iter if isinstance(node, ast.For) else node.test, ast.Load)
        if node not in self._read_first:
            self._read_first[node] = self._block(node.body, _NONE, _Jumps())
        head = (self._read_first[node] | live) - target | self._block(node.orelse, live, jumps)
        head |= _names(node.target, ast.Load) if isinstance(node, ast.For) else header
        self.at_head[node] = head | self._captured
        self._block(node.body, head, _Jumps(live, head))
        return head | header if is_for else head
