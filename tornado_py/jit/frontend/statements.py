"""Translates the body of a function."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

from tornado_py.jit.frontend import recipes, selections, sequences, views
from tornado_py.jit.frontend.context import Context, DeadEnd
from tornado_py.jit.frontend.conversions import as_scalar, for_element
from tornado_py.jit.frontend.elementwise import assign, assign_in_place, settle
from tornado_py.jit.frontend.expressions import Expressions, Part
from tornado_py.jit.frontend.flow import (
    BREAK,
    CONTINUE,
    DONE,
    LEFT,
    NEXT,
    RESULT,
    RETURN,
    Flow,
    Joiner,
    only,
    usable,
)
from tornado_py.jit.frontend.inputs import Inputs
from tornado_py.jit.frontend.joins import Env
from tornado_py.jit.frontend.liveness import Liveness, Names, assigned
from tornado_py.jit.frontend.objects import (
    NONE,
    Callee,
    Iteration,
    Object,
    Scalar,
    Static,
    Tuple,
    View,
    integer,
)
from tornado_py.jit.frontend.source import (
    FunctionNode,
    Source,
    plain_function,
    source_of,
)
from tornado_py.jit.ir import FALSE, FOREVER, ZERO, Site, Value
from tornado_py.jit.program import ABSENT
from tornado_py.jit.types import BOOL, I64

_ADVICE: dict[type[ast.stmt], str] = {
    ast.Try: "Test the condition with `if`, or catch the exception around the call",
    ast.Global: "Return the value, or write it to an array",
    ast.Nonlocal: "Return the value, or write it to an array",
    ast.Import: "Import at the top of the module",
    ast.ImportFrom: "Import at the top of the module",
}


class _End(NamedTuple):
    """What it means for a block to run to its end."""

    way: str
    live: Names


def _jumps(statements: list[ast.stmt]) -> bool:
    """Whether the statements never run to their end."""
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return _jumps(last.body) and _jumps(last.orelse)
    return isinstance(last, ast.Break | ast.Continue | ast.Return | ast.Raise)


@lru_cache(maxsize=512)
def _analyse(node: FunctionNode) -> tuple[list[ast.stmt], Liveness, Names]:
    if isinstance(node, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node)]
    else:
        body = node.body
    return body, Liveness(body), assigned(body)


class Frame(Expressions):
    """One call of a function. `outer` is the frame of the function that it is defined in."""

    def __init__(
        self,
        ctx: Context,
        inputs: Inputs,
        function: FunctionType,
        source: Source,
        outer: Frame | None = None,
    ) -> None:
        super().__init__(ctx, inputs, source)
        self._function = function
        self._outer = outer
        self._body, self._live, self._locals = _analyse(source.node)
        self._joiner = Joiner(ctx, ctx.tick())
        self._loops: list[ast.stmt] = []
        self._env: Env = {}
        self._comprehended: Names = frozenset()  # the variables of open comprehensions

    def run(self, arguments: Env) -> Object:
        ctx, node = self.ctx, self.source.node
        if node in ctx.calls:
            ctx.fail("recursion is not supported. Write it as a loop")
        if any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(node)):
            ctx.fail("generators are not supported. Fill an array instead")
        self._locals |= arguments.keys()
        where = ctx.b.where
        ctx.calls.append(node)
        flow = self._block(self._body, arguments, _End(NEXT, frozenset()))
        flow = self._joiner.proceed(flow, NEXT, {}, lambda _: only(RETURN, {RESULT: NONE}))
        ctx.calls.pop()
        ctx.b.where = where
        if not flow:
            raise DeadEnd
        return usable(
            ctx, flow[RETURN].env[RESULT], f"the result of `{getattr(node, 'name', 'lambda')}`"
        )

    # Names and calls

    def read(self, name: str) -> Object:
        ctx, function = self.ctx, self._function
        if name in self._locals or name in self._comprehended:
            return usable(ctx, self._env.get(name), f"local variable `{name}`")
        if self._outer:
            return self._outer.read(name)
        if name in function.__code__.co_freevars and function.__closure__:
            cell = function.__closure__[function.__code__.co_freevars.index(name)]
            try:
                value = cell.cell_contents
            except ValueError:
                ctx.fail(f"`{name}` has no value yet")
            ctx.bind(cell, "cell_contents", value)
        else:
            value = function.__globals__.get(name, ABSENT)
            ctx.bind(function.__globals__, name, value)
            value = getattr(builtins, name, ABSENT) if value is ABSENT else value
        if value is ABSENT:
            ctx.fail(f"name `{name}` is not defined")
        return self.inputs.global_object(name, value)

    def inline(self, function: Any, /, *args: Object, **kwargs: Object) -> Object:
        ctx, plain = self.ctx, plain_function(function)
        assert plain
        source = source_of(plain)
        if plain.__module__ in (recipes.__name__, selections.__name__):
            source = replace(source, called_at=ctx.b.where)
        ctx.bind(plain, "__code__", plain.__code__)
        arguments = self._bind(inspect.signature(plain, follow_wrapped=False), args, kwargs)
        return Frame(ctx, self.inputs, plain, source).run(arguments)

    def closure(self, node: FunctionNode) -> Callee:
        given = node.args
        if given.vararg or given.kwarg or given.kwonlyargs or given.defaults:
            self.ctx.fail("a function inside a task takes plain arguments. Move it to the module")
        if getattr(node, "decorator_list", None):
            self.ctx.fail("a function inside a task cannot be decorated. Move it to the module")
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature(
            [inspect.Parameter(a.arg, kind) for a in given.posonlyargs + given.args]
        )

        def call(*args: Object, **kwargs: Object) -> Object:
            if self.source.node not in self.ctx.calls:
                self.ctx.fail("a function cannot be called after the one that made it has returned")
            frame = Frame(
                self.ctx, self.inputs, self._function, replace(self.source, node=node), self
            )
            return frame.run(self._bind(signature, args, kwargs))

        return Callee(call)

    def _ListComp(self, node: ast.ListComp) -> Object:
        outer, items = self._env, list[Object]()

        def expand(clauses: list[ast.comprehension]) -> None:
            if not clauses:
                return items.append(settle(self.ctx, self.evaluate(node.elt)))
            if clauses[0].ifs:
                self.ctx.fail("a comprehension cannot have a condition. Write it as a loop")
            for item in sequences.unpack(self.ctx, self.evaluate(clauses[0].iter)):
                self._assign(clauses[0].target, item)
                self._comprehended |= assigned([ast.Expr(clauses[0].target)])
                expand(clauses[1:])
            return None

        self._env, hidden = dict(outer), self._comprehended
        try:
            expand(node.generators)
        finally:
            self._env, self._comprehended = outer, hidden
        return Tuple(tuple(items), list)

    def _Call(self, node: ast.Call) -> Object:
        """A generator is a list wherever all of it is consumed at once."""
        if node.args and isinstance(generator := node.args[0], ast.GeneratorExp):
            if self.evaluate(node.func) in [Static(f) for f in (sum, min, max, tuple)]:
                as_list = ast.copy_location(
                    ast.ListComp(generator.elt, generator.generators), generator
                )
                node = ast.copy_location(
                    ast.Call(node.func, [as_list, *node.args[1:]], node.keywords), node
                )
        return super()._Call(node)

    def _bind(self, signature: inspect.Signature, args: tuple[Object, ...], kwargs: Env) -> Env:
        ctx = self.ctx
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            ctx.fail(f"the call does not fit the function: {error}")
        env: Env = {}
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                ctx.fail(f"`**{name}` is not supported. Name the arguments")
            elif parameter.kind is parameter.VAR_POSITIONAL:
                env[name] = Tuple(tuple(settle(ctx, item) for item in given.get(name, ())))
            elif name in given:
                env[name] = settle(ctx, given[name])
            else:
                env[name] = self.inputs.global_object(name, parameter.default)
        return env

    # Control flow

    def _alive(self, names: Names) -> Env:
        return {name: obj for name, obj in self._env.items() if name in names}

    def _block(self, statements: list[ast.stmt], env: Env, end: _End) -> Flow:
        self._env = dict(env)
        for position, statement in enumerate(statements):
            self.ctx.tick()
            self.ctx.b.where = self.source.locate(statement)
            before = dict(self._env) if isinstance(statement, ast.If | ast.For | ast.While) else {}
            try:
                if isinstance(statement, ast.If) and (
                    statement is statements[-1]
                    or _jumps(statement.body)
                    or _jumps(statement.orelse)
                ):  # what follows belongs to one branch, so it needs no flag
                    return self._if(statement, statements[position + 1 :], end)
                flow = self._statement(statement)
            except DeadEnd:
                return {}
            if flow is not None:
                if list(flow) != [NEXT]:
                    return self._follow(flow, NEXT, before, statements[position + 1 :], end)
                self._env = dict(flow[NEXT].env)
        return only(end.way, self._alive(end.live))

    def _follow(self, flow: Flow, way: str, before: Env, rest: list[ast.stmt], end: _End) -> Flow:
        if not rest and way == NEXT:
            return self._joiner.redirect(flow, way, end.way, before) if end.way != way else flow
        return self._joiner.proceed(flow, way, before, lambda env: self._block(rest, env, end))

    def _statement(self, node: ast.stmt) -> Flow | None:
        translate: Callable[[Any], Flow | None] | None = getattr(
            self, f"_run_{type(node).__name__}", None
        )
        if translate is None:
            advice = _ADVICE.get(type(node), "Do that outside the task")
            self.ctx.fail(
                f"`{ast.unparse(node).split()[0].rstrip(':')}` is not supported. {advice}"
            )
        return translate(node)

    def _run_If(self, node: ast.If) -> Flow:
        return self._if(node, [], _End(NEXT, self._live.after[node]))

    def _if(self, node: ast.If, rest: list[ast.stmt], end: _End) -> Flow:
        condition, env = self.condition(node.test), self._env
        return self._joiner.branch(
            condition,
            env,
            lambda: self._block(node.body + rest, env, end),
            lambda: self._block(node.orelse + rest, env, end),
        )

    def _run_For(self, node: ast.For) -> Flow:
        iteration = sequences.iterate(self.ctx, self.evaluate(node.iter))

        def body(counter: Value, env: Env) -> Flow:
            self._env = dict(env)
            self._assign(node.target, iteration.item(counter))
            return self._block(node.body, self._env, _End(CONTINUE, self._live.at_head[node]))

        return self._loop(node, iteration, body)

    def _run_While(self, node: ast.While) -> Flow:
        def body(_: Value, env: Env) -> Flow:
            self._env = dict(env)
            return self._joiner.branch(
                self.condition(node.test),
                env,
                lambda: self._block(node.body, env, _End(CONTINUE, self._live.at_head[node])),
                lambda: only(DONE, env),
            )

        return self._loop(node, Iteration(ZERO, FOREVER, integer, "while"), body)

    def _loop(
        self, node: ast.For | ast.While, iteration: Iteration, body: Callable[[Value, Env], Flow]
    ) -> Flow:
        joiner, live = self._joiner, self._live.at_head[node]
        before = self._alive(live)
        self._loops.append(node)
        key = (node, *self.ctx.call_sites)
        flow = joiner.loop(key, iteration, before, assigned([node]) & live, body)
        self._loops.pop()
        flow = self._follow(flow, DONE, before, node.orelse, _End(NEXT, self._live.after[node]))
        return joiner.redirect(flow, LEFT, NEXT, before)

    def _run_Break(self, _: ast.Break) -> Flow:
        return only(BREAK, self._alive(self._live.after[self._loops[-1]]))

    def _run_Continue(self, _: ast.Continue) -> Flow:
        return only(CONTINUE, self._alive(self._live.at_head[self._loops[-1]]))

    def _run_Return(self, node: ast.Return) -> Flow:
        return only(
            RETURN, {RESULT: settle(self.ctx, self.evaluate(node.value)) if node.value else NONE}
        )

    # Exceptions

    def _run_Assert(self, node: ast.Assert) -> None:
        if __debug__:
            self._check(self.condition(node.test), AssertionError, [node.msg] if node.msg else [])

    def _run_Raise(self, node: ast.Raise) -> Flow:
        call = node.exc if isinstance(node.exc, ast.Call) else None
        raised = call.func if call else node.exc
        error = self.evaluate(raised) if raised else NONE
        cls = error.obj if isinstance(error, Static) else None
        plain = not call or (len(call.args) <= 1 and not call.keywords)
        if not (isinstance(cls, type) and issubclass(cls, BaseException) and plain):
            self.ctx.fail('write `raise SomeError("a message")`')
        self._check(FALSE, cls, call.args if call else [])
        return {}

    def _check(self, condition: Value, error: type[BaseException], message: list[ast.expr]) -> None:
        ctx = self.ctx
        with ctx.b.provided(ctx.b.op("not", condition)):
            parts = (
                message[0].values if message and isinstance(message[0], ast.JoinedStr) else message
            )
            text, numbers = "", list[Value]()
            for part in parts:
                obj = self.evaluate(part.value if isinstance(part, ast.FormattedValue) else part)
                is_field = isinstance(part, ast.FormattedValue) and not part.format_spec
                if isinstance(obj, Static) and isinstance(obj.obj, str):
                    text += obj.obj.replace("{", "{{").replace("}", "}}")
                elif (
                    is_field
                    and isinstance(obj, Scalar)
                    and obj.type.is_integer
                    and len(numbers) < 2
                ):
                    text += f"{{{len(numbers)}}}"
                    numbers.append(ctx.b.cast(obj.value, I64))
                else:
                    ctx.fail("a message must be a string, with at most two integers in braces")
            ctx.b.check(FALSE, Site(error, text, ctx.b.where, verbatim=True), *numbers)

    # Assignments

    def _run_Pass(self, _: ast.Pass) -> None:
        pass

    def _run_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _run_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._env[node.name] = self.closure(node)

    def _run_Assign(self, node: ast.Assign) -> None:
        obj = self.evaluate(node.value)
        obj = settle(self.ctx, obj) if len(node.targets) > 1 else obj
        for target in node.targets:
            self._assign(target, obj)

    def _run_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self.evaluate(node.value))

    def _run_AugAssign(self, node: ast.AugAssign) -> None:
        ctx, target = self.ctx, node.target
        part = None
        if isinstance(target, ast.Subscript):
            part = self.select(self.evaluate(target.value), target.slice)
            current = self.content(part)
        else:
            current = (
                self.read(target.id) if isinstance(target, ast.Name) else self.evaluate(target)
            )
        if isinstance(current, Tuple) and current.cls is list:
            ctx.fail("lists cannot be changed. Use a NumPy array")
        result = self.binary(node.op, current, self.evaluate(node.value))
        if isinstance(current, View):
            assign_in_place(ctx, current, result)
            if part and part.chosen:
                self._store(part, current)
        elif part:
            self._store(part, result)
        else:
            self._assign(target, result)

    def _assign(self, target: ast.expr, obj: Object) -> None:
        ctx = self.ctx
        if isinstance(target, ast.Name):
            self._env[target.id] = settle(ctx, obj)
        elif isinstance(target, ast.Tuple | ast.List) and not any(
            isinstance(e, ast.Starred) for e in target.elts
        ):
            for part, item in zip(
                target.elts, sequences.unpack(ctx, obj, len(target.elts)), strict=True
            ):
                self._assign(part, item)
        elif isinstance(target, ast.Subscript):
            self._store(self.select(self.evaluate(target.value), target.slice), obj)
        else:
            ctx.fail("only variables and parts of arrays can be assigned to")

    def _store(self, part: Part, obj: Object) -> None:
        ctx, view = self.ctx, part.view
        if part.chosen:
            is_fill = part.chosen.type is BOOL and isinstance(obj, Scalar)
            self.inline(selections.fill if is_fill else selections.put, view, part.chosen, obj)
        elif part.is_scalar:
            value = for_element(ctx, as_scalar(ctx, obj), view.type)
            ctx.b.store(views.address(ctx, view, ()), value)
            ctx.mutate(view.pointer)
        else:
            assign(ctx, view, obj)
