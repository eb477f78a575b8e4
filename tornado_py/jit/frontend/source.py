"""Finds the syntax tree of a function, and makes sure that it is the one Python runs."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from tornado_py.core.errors import CompileError, Location

FunctionNode = ast.FunctionDef | ast.Lambda


class NoSourceError(CompileError):
    """The text of a function is not available, or has changed since Python read it."""


@dataclass(frozen=True)
class Source:
    node: FunctionNode
    file: str
    lines: list[str]
    called_at: Location | None = None  # for our own functions, whose lines would tell users nothing

    def locate(self, node: ast.stmt | ast.expr) -> Location:
        return self.called_at or Location(
            self.file, node.lineno, self.lines[node.lineno - 1].strip()
        )


def plain_function(obj: Any) -> FunctionType | None:
    """The Python function behind a helper, which Numba or `task` may have wrapped."""
    if not isinstance(obj, FunctionType) and callable(obj) and not isinstance(obj, type):
        obj = getattr(obj, "py_func", None)
    return obj if isinstance(obj, FunctionType) else None


def remember(function: FunctionType) -> None:
    """Reads the function's file now, in case it is edited before the first call."""
    linecache.getlines(function.__code__.co_filename, function.__globals__)


def source_of(function: FunctionType) -> Source:
    code = function.__code__
    file = code.co_filename
    for _ in range(2):
        lines = linecache.getlines(file, function.__globals__)
        node = _find("".join(lines), code)
        if node:
            return Source(node, file, lines)
        linecache.checkcache(file)
    why = "has changed since it was imported" if lines else "is not available"
    line = linecache.getline(file, code.co_firstlineno)
    if code.co_name == "<lambda>" and line.count("lambda") > 1:
        why = "shares its line with another lambda"
    raise NoSourceError(f"the source of `{function.__name__}` ({file}) {why}")


def _find(text: str, code: CodeType) -> FunctionNode | None:
    # pytest rewrites assertions, so that its bytecode never matches the text.
    rewritten = any(name.startswith("@py") for name in code.co_varnames + code.co_names)
    for node, compiled in _functions(text).get((code.co_name, code.co_firstlineno), []):
        if rewritten or _fingerprint(compiled) == _fingerprint(code):
            return node
    return None


@lru_cache(maxsize=32)
def _functions(text: str) -> dict[tuple[str, int], list[tuple[FunctionNode, CodeType]]]:
    """The functions of a file by name and first line, each with the code it compiles to."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}
    nodes: dict[tuple[str, int], list[FunctionNode]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            nodes.setdefault((node.name, first), []).append(node)
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
    codes: dict[tuple[str, int], list[CodeType]] = {}
    for code in _nested_code(module):
        codes.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    # Several lambdas on one line cannot be told apart.
    return {
        key: [(found[0], code) for code in codes.get(key, [])]
        for key, found in nodes.items()
        if len(found) == 1
    }


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if inspect.iscode(inner):
            yield inner
            yield from _nested_code(inner)


_NAMING_OPCODES = frozenset(dis.hasname + dis.hasconst + dis.haslocal + dis.hasfree)
_OPERATOR_PREFIXES = ("BINARY", "INPLACE", "UNARY", "COMPARE")


def _fingerprint(code: CodeType) -> list[object]:
    """Names, constants and operators. Other bytecode varies with how a file is compiled."""
    found: list[object] = []
    for instruction in dis.get_instructions(code):
        operand = instruction.argval
        if inspect.iscode(operand):
            found.append(_fingerprint(operand))
        elif instruction.opname.startswith(_OPERATOR_PREFIXES):
            found.append((instruction.opname, operand))
        elif instruction.opcode in _NAMING_OPCODES:
            found.append(operand if isinstance(operand, frozenset) else repr(operand))
    return found
