"""The state of one attempt to translate a task."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from tornado_py.core.errors import CompileError, Location
from tornado_py.jit.aliasing import Aliasing
from tornado_py.jit.builder import Builder
from tornado_py.jit.frontend.objects import Object, Shape
from tornado_py.jit.ir import FALSE, Site, Value, constant
from tornado_py.jit.ops import OPS
from tornado_py.jit.program import Binding, Options
from tornado_py.jit.simplify import fold

WAYS_OUT = (
    'To keep the code as it is, use @tp.task(fallback="numba") for Numba\'s language and '
    "arithmetic, or tp.host(fn, writes=...) for any Python."
)
MOST_STEPS = 50_000
MOST_NESTING = 200


def compile_error(task: str, where: Location, problem: str) -> CompileError:
    return CompileError(f"cannot compile `{task}`: {problem}\n  {where}\n{WAYS_OUT}")


class Restart(Exception):
    """The translation has learnt something that it needed from the start."""


class DeadEnd(Exception):
    """The code being translated has certainly raised."""


@dataclass
class Lessons:
    """What earlier attempts found out."""

    pinned: set[Hashable] = field(default_factory=set)  # parameters to compile in
    copy_small_arrays: bool = True  # see `joins.SmallForm`


class StandIn(NamedTuple):
    """A copy, where NumPy would have given a view."""

    original: Value
    pointer: Value
    since: int
    where: Location


class Context:
    def __init__(self, task: str, where: Location, options: Options, lessons: Lessons) -> None:
        self.task = task
        self.options = options
        self.lessons = lessons
        self.b = Builder(Aliasing(), where, reuse_loads=False)  # `passes.updates` needs them apart
        self.bindings: dict[tuple[int, str], Binding] = {}
        self.examples: dict[Value, tuple[Hashable, int]] = {}  # of integer parameters
        self.calls: list[object] = []  # the syntax of the functions being inlined
        self.call_sites: list[object] = []
        self.loops: list[tuple[str, int]] = []  # the kind and start time of each open loop
        self.carried_before: dict[Hashable, dict[str, Object]] = {}
        self.time = 0  # counts translated statements and expressions
        self.born: dict[Value, int] = {}
        self.mutations: list[tuple[Value, int]] = []
        self.copies: list[Value] = []
        self.shared_originals: list[tuple[Value, int]] = []
        self.stand_ins: list[StandIn] = []

    def fail(self, problem: str) -> NoReturn:
        raise compile_error(self.task, self.b.where, problem)

    def tick(self, steps: int = 1) -> int:
        self.time += steps
        if self.time > MOST_STEPS:
            self.fail(f"it is too large: over {MOST_STEPS:,} operations with helpers inlined")
        if self.b.scope.block.depth > MOST_NESTING:
            self.fail(f"branches, early exits and loops nest more than {MOST_NESTING} deep")
        return self.time

    def require(
        self, condition: Value, error: type[BaseException] | None, message: str, *numbers: Value
    ) -> None:
        self.b.check(condition, Site(error, message, self.b.where), *numbers)

    def throw(self, error: type[BaseException], message: str) -> NoReturn:
        self.require(FALSE, error, message)
        raise DeadEnd

    def bind(self, owner: object, name: str, value: object) -> None:
        self.bindings[id(owner), name] = Binding(owner, name, value)

    def mutate(self, pointer: Value) -> None:
        self.mutations.append((pointer, self.tick()))

    def shared_since(self, pointer: Value) -> int:
        """From when changes to an array could be missed by a copy that is made now."""
        born = self.born.get(pointer, 0)
        return next((start for _, start in self.loops if start > born), self.time)

    def mutated_since(self, pointer: Value, time: int) -> bool:
        for other, when in reversed(self.mutations):
            if when < time:
                break
            if self.b.aliasing.may_alias(pointer, other):
                return True
        return False

    def prefer_fixed(self, shape: Shape, limit: int, limit_in_prange: int) -> None:
        """Inside loops, compiles in the arguments that make a small shape a constant."""
        if not self.loops:
            return
        used: set[Hashable] = set()
        memo: dict[Value, Value | None] = {}
        extents = [self._example(extent, used, memo) for extent in shape]
        in_prange = any(kind == "prange" for kind, _ in self.loops)
        if used and all(extents):
            count = math.prod(extent.const for extent in extents if extent)
            if 0 < count <= (limit_in_prange if in_prange else limit):
                self.lessons.pinned |= used
                raise Restart

    def _example(
        self, value: Value, used: set[Hashable], memo: dict[Value, Value | None]
    ) -> Value | None:
        """The value for the example arguments, if it depends on nothing else."""
        if value.const is not None:
            return value
        if value in self.examples:
            key, number = self.examples[value]
            used.add(key)
            return constant(number, value.type)
        if value not in memo:
            memo[value] = None
            if value.op in OPS:
                args = [self._example(arg, used, memo) for arg in value.args]
                if all(args):
                    memo[value] = fold(value.op, [arg for arg in args if arg], value.type)
        return memo[value]
