"""Turns Python's jumps into flags, so that the IR needs only `if` and one kind of loop.

A piece of code can end in several ways: it falls through to the next statement, or breaks,
continues or returns. A `Flow` holds a path for each way that can happen.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from tornado_py.jit.frontend.context import Context, DeadEnd
from tornado_py.jit.frontend.elementwise import settle
from tornado_py.jit.frontend.joins import Env, Layout, ScalarForm, when
from tornado_py.jit.frontend.objects import Conflict, Iteration, Maybe, Object, Scalar, Tuple
from tornado_py.jit.ir import FALSE, TRUE, Loop, LoopInfo, Value, undefined
from tornado_py.jit.types import BOOL

NEXT, BREAK, CONTINUE, RETURN = "next", "break", "continue", "return"
DONE = "done"  # a loop ended by itself
LEFT = "left"  # a loop ended by its own `break`
RESULT = "<result>"


@dataclass(frozen=True)
class Path:
    flag: Value  # true on exactly one path of a flow
    env: Env


Flow = dict[str, Path]


def only(way: str, env: Env) -> Flow:
    return {way: Path(TRUE, env)}


def _attempt(translate: Callable[[], Flow]) -> Flow:
    try:
        return translate()
    except DeadEnd:
        return {}


def _tidy(flow: Flow) -> Flow:
    flow = {way: path for way, path in flow.items() if path.flag is not FALSE}
    return {way: Path(TRUE, path.env) for way, path in flow.items()} if len(flow) == 1 else flow


class Joiner:
    """Joins paths within one function call, or one expression, that began at time `since`."""

    def __init__(self, ctx: Context, since: int) -> None:
        self._ctx = ctx
        self._since = since

    def _split(self, layout: Layout, path: Path) -> list[Value]:
        return when(self._ctx, path.flag, lambda: layout.split(self._ctx, path.env, self._since))

    def branch(
        self, condition: Value, before: Env, then: Callable[[], Flow], otherwise: Callable[[], Flow]
    ) -> Flow:
        ctx, b = self._ctx, self._ctx.b
        condition, where = b.sharpen(condition), b.where
        if condition.const is not None:
            return _attempt(then if condition.const else otherwise)
        scopes = b.branch(condition, True), b.branch(condition, False)
        flows = []
        for scope, translate in zip(scopes, (then, otherwise), strict=True):
            with b.inside(scope):
                flows.append(_attempt(translate))
        b.where = where
        layouts = {
            way: Layout.of(ctx, [flow[way].env for flow in flows if way in flow], before)
            for way in flows[0] | flows[1]
        }
        for scope, flow in zip(scopes, flows, strict=True):
            with b.inside(scope):
                values = []
                for way, layout in layouts.items():
                    if way in flow:
                        values += [flow[way].flag, *self._split(layout, flow[way])]
                    else:
                        values += [FALSE if flow else undefined(BOOL), *layout.undefined()]
                b.yields(values)
        results = iter(b.join(condition, *scopes))
        return _tidy(
            {
                way: Path(next(results), layout.assemble(ctx, results))
                for way, layout in layouts.items()
            }
        )

    def proceed(self, flow: Flow, way: str, before: Env, translate: Callable[[Env], Flow]) -> Flow:
        """Carries on along one path, while the others wait."""
        if way not in flow:
            return flow
        others = _tidy({other: path for other, path in flow.items() if other != way})
        return self.branch(flow[way].flag, before, lambda: translate(flow[way].env), lambda: others)

    def redirect(self, flow: Flow, way: str, to: str, before: Env) -> Flow:
        if to not in flow:
            return {to if other == way else other: path for other, path in flow.items()}
        return self.proceed(flow, way, before, lambda env: only(to, env))

    def loop(
        self,
        key: Hashable,
        iteration: Iteration,
        before: Env,
        changing: frozenset[str],
        body: Callable[[Value, Env], Flow],
    ) -> Flow:
        """Translates the body again and again, until the variables' types have settled."""
        ctx, b = self._ctx, self._ctx.b
        where = b.where
        ctx.loops.append((iteration.kind, ctx.tick()))
        # Starting from what an earlier translation found keeps nested loops from multiplying work.
        hints = ctx.carried_before.get(key, {})
        arrivals = [before, before | {n: o for n, o in hints.items() if _is_numeric(before.get(n))}]
        layout = Layout.of(ctx, arrivals, before, changing)
        while True:
            scope = b.open_loop(
                iteration.start, iteration.stop, layout.split(ctx, before, self._since)
            )
            counter, *carried = scope.block.params
            with b.inside(scope):
                head = layout.assemble(ctx, iter(carried))
                flow = _attempt(lambda: body(counter, head))  # noqa: B023
                b.where = where
            again = flow.pop(CONTINUE, None)
            if again:
                arrivals.append(before | {n: o for n, o in again.env.items() if n in changing})
            settled, layout = layout, Layout.of(ctx, arrivals, before, changing)
            if settled == layout:
                break
        ctx.carried_before[key] = {
            n: o for n, o in head.items() if n in changing and _is_numeric(o)
        }
        exits = {way: Layout.of(ctx, [path.env], before) for way, path in flow.items()}
        with b.inside(scope):
            if again:
                values = [b.op("not", again.flag), *self._split(layout, again)]
                _refuse_narrow_totals(ctx, layout, before, head, again.env)
            else:
                values = [TRUE, *layout.undefined()]
            for way, path in flow.items():
                values += [path.flag, *self._split(exits[way], path)]
            b.yields(values)
        ctx.loops.pop()
        results = iter(b.close_loop(scope, LoopInfo(iteration.kind)))
        final = layout.assemble(ctx, results)
        after = {way: Path(next(results), exits[way].assemble(ctx, results)) for way in flow}
        if iteration.kind != "while":
            after[DONE] = Path(b.all(b.op("not", path.flag) for path in after.values()), final)
        return _tidy({LEFT if way == BREAK else way: path for way, path in after.items()})


def choose(
    ctx: Context, condition: Value, then: Callable[[], Object], otherwise: Callable[[], Object]
) -> Object:
    """`then() if condition else otherwise()`."""
    flow = Joiner(ctx, ctx.tick()).branch(
        condition,
        {},
        lambda: only(NEXT, {RESULT: settle(ctx, then())}),
        lambda: only(NEXT, {RESULT: settle(ctx, otherwise())}),
    )
    if not flow:
        raise DeadEnd
    return usable(ctx, flow[NEXT].env[RESULT], "this expression")


def usable(ctx: Context, obj: Object | None, what: str) -> Object:
    """The object of a variable that is being read."""
    if obj is None or isinstance(obj, Maybe):
        message = f"cannot access {what} where it is not associated with a value"
        if obj is None:
            ctx.throw(UnboundLocalError, message)
        ctx.require(obj.flag, UnboundLocalError, message)
        obj = obj.obj
    if isinstance(obj, Conflict):
        ctx.fail(f"{what} {obj.reason}")
    if isinstance(obj, Tuple):
        for item in obj.items:
            usable(ctx, item, f"an item of {what}")
    return obj


def _is_numeric(obj: Object | None) -> bool:
    return isinstance(obj, Scalar) or (isinstance(obj, Tuple) and all(map(_is_numeric, obj.items)))


def _refuse_narrow_totals(ctx: Context, layout: Layout, before: Env, head: Env, end: Env) -> None:
    for name, form in layout.forms.items():
        first, start, last = before.get(name), head[name], end.get(name)
        if not (isinstance(form, ScalarForm) and form.type.is_integer and form.type.bits <= 16):
            continue
        if isinstance(first, Scalar) and isinstance(start, Scalar) and isinstance(last, Scalar):
            if first.weak and _accumulates(last.value, start.value):
                ctx.fail(
                    f"`{name}` starts as a Python int but accumulates {form.type} values, so "
                    f"NumPy would make it wrap around. Write `{name} += int(...)`"
                )


def _accumulates(value: Value, total: Value) -> bool:
    """Whether a sum or product with `total` as an operand can become the value."""
    pending, seen = [(value, False)], set()
    while pending:
        current, grown = item = pending.pop()
        node = current.node
        if current is total and grown:
            return True
        if item in seen or current.serial <= total.serial:
            continue
        seen.add(item)
        owner = node or (current.block.owner if current.block else None)
        if owner and owner.op == "loop":
            loop = Loop(owner)
            results = zip(
                (*loop.carried, *owner.results),
                (*loop.next, *loop.next, *loop.exits),
                (*loop.initial, *loop.initial, *loop.exits),
                strict=True,
            )
            sources = [source for result, *pair in results if result is current for source in pair]
        elif node and node.op == "if":
            sources = [block.yields[node.results.index(current)] for block in node.blocks]
        elif node and node.op in ("cast", "select", "add", "sub", "mul"):
            sources = [arg for arg in node.args if arg.type is not BOOL]
        else:
            sources = []
        pending += [(source, grown or current.op in ("add", "sub", "mul")) for source in sources]
    return False
