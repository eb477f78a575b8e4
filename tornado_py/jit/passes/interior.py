"""Finds the iterations of a loop in which its affine indices need no checks.

In that interior, indices are in range, negative ones do not occur, and clamps at the border of an
image do nothing. Only the iterations outside it need the code as written.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from tornado_py.jit.ir import FALSE, MEMORY_OPS, TRUE, Address, Block, Loop, LoopInfo, Node, Value
from tornado_py.jit.passes.affine import eliminate, interval_limit, loop_of_counter
from tornado_py.jit.passes.neighbours import unwrapped
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.polynomial import Polynomial, combine, is_ring_op, polynomial, symbol
from tornado_py.jit.types import magnitude

_BORDER = 3  # iterations
_NEARBY = 64  # an offset from data is allowed for if it is known to be no larger


@dataclass(frozen=True)
class _Ideal:
    """What a value is in the interior, provided that the `needs` are at least zero."""

    form: Polynomial
    needs: tuple[Polynomial, ...] = ()
    shortcuts: tuple[tuple[Value, Value], ...] = ()


class Interior:
    """Without `has_borders`, it asks only for what should hold in every iteration."""

    def __init__(self, loop: Loop, has_borders: bool = True) -> None:
        self._loop, self._has_borders = loop, has_borders
        self._ideals: dict[Value, _Ideal | None] = {}
        self._limits: dict[Polynomial, int] = {}
        self._following: dict[Value, bool] = {}
        self.shortcuts: dict[Value, Value] = {}  # values, and simpler ones that equal them
        self.dense: set[Node] = set()
        self.guards: dict[Value, None] = {}  # conditions from outside the loop that must hold
        self._scan(loop.body, always=True)
        comparisons = [
            node
            for node in loop.body.walk()
            if node.op in ("lt", "le", "eq", "ne", "inside") and node.args[0].type.is_integer
        ]
        for node in comparisons if has_borders else ():
            self._leave_out_border(node)
        for node in comparisons:
            self._decide(node)

    def limits(self) -> list[tuple[int, Polynomial]]:
        """Pairs for which `slope * counter + rest >= 0` in the interior."""
        lines = ((key + offset).split(self._loop.counter) for key, offset in self._limits.items())
        return [(line[0].offset, line[1]) for line in lines if line]

    def _scan(self, block: Block, always: bool) -> None:
        for node in block.nodes:
            if node.op in MEMORY_OPS:
                address = Address.of(node)
                pairs = zip(address.indices, address.sizes, strict=True)
                done = [self._confine(index, size, always) for index, size in pairs]
                if all(done):
                    self.dense.add(node)
            elif node.op == "check" and not self._loop.body.defines(node.args[0]):
                condition = node.args[0]
                # A branch seldom guards an index that is a constant or an outer loop's counter.
                plain = condition.op == "inside" and unwrapped(condition.args[0]).node is None
                if (always or plain) and not node.attr.is_warning:
                    self.guards[condition] = None
            elif node.op == "check" and node.args[0].op == "inside":
                index, size = node.args[0].args
                self._confine(index, size, always)
                if self._has_borders and self._confine_quotient(index, size):
                    self.shortcuts[node.args[0]] = TRUE
            elif node.op == "loop" and self._has_borders:
                self._keep_window_whole(Loop(node))
            for inner in node.blocks:
                self._scan(inner, always and node.op == "loop" and Loop(node).leave is FALSE)

    def _confine(self, index: Value, size: Value, always: bool) -> bool:
        """Tries to keep the index in range. False if it may follow the counter out of range."""
        ideal, limit = self._ideal(index), self._ideal(size)
        if ideal is None or limit is None:
            return not self._follows_counter(index)
        moves = self._moves(ideal.form)
        expected = always or (moves and (self._has_borders or index.node is None))
        if not (expected and (moves or self._loop.body.defines(index))):
            return not self._follows_counter(index)  # a branch may be guarding it for good reason
        needs = [*ideal.needs, *limit.needs, ideal.form, limit.form - ideal.form - 1]
        return self._assume(needs, ideal.shortcuts + limit.shortcuts) or not moves

    def _confine_quotient(self, index: Value, size: Value) -> bool:
        """For an index such as `x // 2`."""
        by = index.args[1].const if index.op in ("floordiv", "shr") else None
        if not by or not 0 < by < 32 or self._loop.body.defines(size):
            return False
        ideal = self._ideal(index.args[0])
        if not ideal or not self._moves(ideal.form):
            return False
        room = polynomial(size) * (1 << by if index.op == "shr" else by)
        return self._assume([*ideal.needs, ideal.form, room - ideal.form - 1], ideal.shortcuts)

    def _keep_window_whole(self, window: Loop) -> None:
        """For `range(max(x - r, 0), min(x + r + 1, n))`, in which lanes can then stay in step."""
        start, stop = self._ideal(window.start), self._ideal(window.stop)
        if start and stop and self._moves(start.form) and not self._moves(stop.form - start.form):
            self._assume([*start.needs, *stop.needs], start.shortcuts + stop.shortcuts)

    def _assume(self, needs: list[Polynomial], shortcuts: tuple[tuple[Value, Value], ...]) -> bool:
        """Takes the shortcuts, if some iterations can meet their needs."""
        worst = [self._worst_case(need) for need in needs]
        if not all(p and p.bounds()[1] >= 0 for p in worst):
            return False
        for p in filter(None, worst):
            self._require(p)
        self.shortcuts.update(shortcuts)
        return True

    def _require(self, p: Polynomial) -> None:
        if p.bounds()[0] < 0:
            self._limits[p - p.offset] = min(p.offset, self._limits.get(p - p.offset, p.offset))

    def _leave_out_border(self, node: Node) -> None:
        """For a test that singles out the loop's first or last iterations, as `x < n - 1` does."""
        loop = self._loop
        for slack in _outcomes(node, *map(polynomial, node.args)):
            line = slack.split(loop.counter) if node.op != "inside" else None
            if line and line[0].const in (1, -1):
                end = polynomial(loop.start) if line[0].const > 0 else polynomial(loop.stop) - 1
                if (line[0] * end + line[1]).const in range(-_BORDER, 0):
                    self._require(slack)

    def _follows_counter(self, value: Value) -> bool:
        """Whether the value could be linear in the lane, with a step other than zero."""
        if not self._loop.body.defines(value) or value.op == "load":
            return False
        if value.node is None or value.node.blocks:
            inner = loop_of_counter(value)
            return value is self._loop.counter or not inner or self._follows_counter(inner.start)
        if value not in self._following:
            self._following[value] = any(map(self._follows_counter, value.args))
        return self._following[value]

    def _moves(self, p: Polynomial) -> bool:
        return any(self._follows_counter(symbol) for symbol in p.symbols())

    def _is_inner(self, value: Value) -> bool:
        return value is not self._loop.counter and self._loop.body.defines(value)

    def _worst_case(self, p: Polynomial) -> Polynomial | None:
        def limit(value: Value, upper: bool) -> Polynomial | None:
            if inner := loop_of_counter(value):
                return polynomial(inner.stop) - 1 if upper else polynomial(inner.start)
            if value.op == ("min" if upper else "max"):
                return polynomial(max(value.args, key=self._loop.body.defines))
            return interval_limit(value, upper) if magnitude(value.range) <= _NEARBY else None

        least = eliminate(p, False, self._is_inner, limit)
        line = least.split(self._loop.counter) if least else None
        usable = line and line[0].const is not None and magnitude(line[1].bounds()) < 2**62
        return least if usable else None

    def _ideal(self, value: Value) -> _Ideal | None:
        if value not in self._ideals:
            self._ideals[value] = self._find_ideal(value)
        return self._ideals[value]

    def _find_ideal(self, value: Value) -> _Ideal | None:
        if not self._loop.body.defines(value):
            return _Ideal(polynomial(value))
        if value.op == "select":
            return self._usual_side(value) or _Ideal(symbol(value))
        is_ring = value.exact and is_ring_op(value)
        if not (is_ring or value.op in ("wrap", "min", "max", "mod", "abs")):
            return _Ideal(symbol(value))
        parts = [part for arg in value.args if (part := self._ideal(arg))]
        if len(parts) < len(value.args):
            return None
        needs = tuple(need for part in parts for need in part.needs)
        shortcuts = tuple(pair for part in parts for pair in part.shortcuts)
        forms = [part.form for part in parts]
        if is_ring:
            form = combine(value.op, forms)
            return _Ideal(form, needs, shortcuts) if form and len(needs) < 32 else None
        chosen, extra = self._usual_operand(value, forms)
        if chosen is None:
            return _Ideal(symbol(value))
        return _Ideal(forms[chosen], (*needs, *extra), (*shortcuts, (value, value.args[chosen])))

    def _usual_operand(
        self, value: Value, forms: list[Polynomial]
    ) -> tuple[int | None, list[Polynomial]]:
        """The operand that the result equals away from the borders, and what that takes."""
        if value.op == "wrap":
            return 0, [forms[0]]
        if not self._has_borders:
            return None, []
        if value.op == "abs":  # mirrored borders
            return (0 if self._is_near_counter(forms[0]) else None), [forms[0]]
        if value.op == "mod":  # periodic borders
            near = (forms[0] - symbol(self._loop.counter)).const
            whole = polynomial(self._loop.stop) == forms[1]
            return (0 if whole and near is not None else None), [forms[0], forms[1] - forms[0] - 1]
        moving = [k for k, form in enumerate(forms) if self._moves(form)]
        if len(moving) != 1:
            return None, []
        own, border = forms[moving[0]], forms[1 - moving[0]]
        if value.op == "max":
            return moving[0], [own - border]
        return (moving[0] if border.const is None or border.offset > _NEARBY else None), [
            border - own
        ]

    def _is_near_counter(self, form: Polynomial) -> bool:
        """Whether it is the counter, give or take a window's reach."""
        rest = form - symbol(self._loop.counter)
        reach = [s for s in rest.symbols() if not loop_of_counter(s)]
        windowed = any(map(loop_of_counter, rest.symbols()))
        return not self._moves(rest) and abs(rest.offset) <= _NEARBY and (windowed or not reach)

    def _usual_side(self, value: Value) -> _Ideal | None:
        """For a border that is written out, as in `-x if x < 0 else x`."""
        condition = value.args[0]
        if not self._has_borders or condition.op not in ("lt", "le"):
            return None
        if not condition.args[0].type.is_integer:
            return None
        left, right, *sides = map(self._ideal, [*condition.args, *value.args[1:]])
        if not (left and right) or self._moves(left.form) == self._moves(right.form):
            return None
        moving, border = (left, right) if self._moves(left.form) else (right, left)
        if not self._is_near_counter(moving.form) or any(s.block for s in border.form.symbols()):
            return None
        at_start = border.form.const is not None and border.form.offset <= _NEARBY
        holds = at_start == (moving is right)  # away from the border
        side = sides[not holds]
        if not side or (side.form - moving.form).const is None:
            return None
        slack = right.form - left.form - int(condition.op == "lt")
        needs = *left.needs, *right.needs, *side.needs, slack if holds else -slack - 1
        shortcuts = *side.shortcuts, (value, value.args[1 + (not holds)])
        return _Ideal(side.form, needs, shortcuts) if len(needs) < 32 else None

    def _holds(self, p: Polynomial) -> bool:
        least = self._worst_case(p)
        if least is None:
            return False
        return (
            least.bounds()[0] >= 0 or self._limits.get(least - least.offset, 2**64) <= least.offset
        )

    def _decide(self, node: Node) -> None:
        """Settles a comparison that the limits imply."""
        left, right = map(self._ideal, node.args)
        if not (left and right and all(map(self._holds, left.needs + right.needs))):
            return
        below, above = map(self._holds, _outcomes(node, left.form, right.form))
        if node.op in ("eq", "ne"):
            if below or above:
                self.shortcuts[node.result] = TRUE if node.op == "ne" else FALSE
        elif below and (node.op != "inside" or self._holds(left.form)):
            self.shortcuts[node.result] = TRUE
        elif above:
            self.shortcuts[node.result] = FALSE


def _outcomes(node: Node, left: Polynomial, right: Polynomial) -> tuple[Polynomial, Polynomial]:
    """What is at least zero if a comparison is settled by a small, or a large, left side."""
    slack = right - left - int(node.op != "le")
    return slack, -slack - 1 - int(node.op in ("eq", "ne"))


class InteriorRewriter(Rewriter):
    _interior: Interior | None = None

    def copy_within(
        self, loop: Loop, args: list[Value], info: LoopInfo, interior: Interior | None
    ) -> list[Value]:
        """Copies a loop as it is in its interior, if one is given."""
        self._interior = interior
        results = self.copy_loop(loop, args, info)
        self._interior = None
        return results

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if interior := self._interior:
            if node.results and node.result in interior.shortcuts:
                return [self[interior.shortcuts[node.result]]]
            if node.op == "check" and node.args[0] in interior.guards:
                return []
            if node in interior.dense:
                node = replace(node, attr=replace(node.attr, dense=True))
        return super().node(node, args)
