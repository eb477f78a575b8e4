"""Prints an offload node as a kernel, in OpenCL C 1.2 or in CUDA C++.

The kernel takes a buffer for each captured pointer, then `status`, `mailbox`, `partials` and `in`.

`in` has a word for each of the node's arguments and inputs, which for a pointer is its offset into
the buffer, in elements. Three more words follow: `earlier`, `first_site` and `gathered`.

Kernels are launched without waiting to hear whether earlier ones failed, so `status` has two words
that halt them. A kernel tests the word numbered `earlier`, unless that is zero, and sets the other,
so that no word is read and written in one launch. Then come the site that failed, its two numbers
and a flag for each site that has warned; a task's sites are numbered from `first_site`. The first
word of `mailbox` tells the host to look there, and the results follow it.

A reduction over several work-groups leaves one result for each in `partials`. The same kernel is
then launched as one group, with their number in `gathered`, to finish it.
"""

from __future__ import annotations

import enum
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tornado_py.jit.aliasing import Aliasing
from tornado_py.jit.codegen.c_dialects import Dialect
from tornado_py.jit.codegen.c_statements import StatementPrinter, in_memory, literal, type_name
from tornado_py.jit.codegen.frame import WORD
from tornado_py.jit.ir import Block, Loop, Node, Site, Value, kernel_inputs
from tornado_py.jit.passes.grids import is_private
from tornado_py.jit.passes.reductions import identity
from tornado_py.jit.types import I32, I64, Type

KERNEL_NAME = "task"
CONTROL_WORDS = 3
FAILED_SITE, FIRST_FLAG = 3, 6  # words of `status`
_EVERY_LANE = "0xffffffffu"
_POSITIONS = ("item", "local_id", "local_size"), ("group", "group_id", "num_groups")


def own_halt(earlier: int) -> int:
    return 1 + (earlier & 1)


class Grid(enum.Enum):
    """How the work items relate to the iterations."""

    COVERING = "one each, and some items are spare"
    EXACT = "one each, with none to spare and no test for a halt; drivers for CPUs vectorise this"
    STRIDED = "every n-th, so that a grid of one runs them in order"


@dataclass(frozen=True)
class Layout:
    grid: Grid
    team: int = 1  # neighbouring items that act as one, and divide the shared loops
    tile: int = 1  # iterations of the first axis that an item runs at once, to overlap their loads
    width: int = 0  # of a work-group, if there are tiles
    bins: tuple[int, ...] = ()  # for each scatter target, the size of a group's own copy, or 0


def written_inputs(node: Node) -> set[Value]:
    """The captured pointers that the kernel may write through."""
    written = set(Block(nodes=[node]).written())
    pointers = {value for value in kernel_inputs(node) if value.type.element}
    chosen = any(pointer.op != "alloc" for pointer in written - pointers)
    return pointers if chosen else pointers & written


def scatter_targets(node: Node, aliasing: Aliasing) -> dict[Value, str]:
    """The captured pointers that the grid only combines values into, and by what operation."""
    found, uses = {}, Counter(Block(nodes=[node]).uses())
    pointers = [value for value in kernel_inputs(node) if value.type.element]
    updates = [n for n in node.blocks[0].walk() if n.op == "update" and n.attr.atomic]
    for pointer in pointers:
        ops = [update.attr.op for update in updates if update.args[0] is pointer]
        overlaps = any(aliasing.may_alias(pointer, p) for p in pointers if p is not pointer)
        if len(ops) == uses[pointer] and len(set(ops)) == 1 and not overlaps:
            found[pointer] = ops[0]
    return found


def takes_words_by_value(node: Node, dialect: Dialect) -> bool:
    inputs = kernel_inputs(node)
    pointers = sum(value.type.kind == "p" for value in inputs) + 4
    words = len(node.args) + len(inputs) + CONTROL_WORDS
    return WORD * (pointers + words) <= dialect.parameter_bytes


def _word(type: Type, array: str, index: object, space: str = "__global") -> str:
    return f"*({space} {in_memory(type)} *)({array} + {index})"


class KernelText(StatementPrinter):
    """The text of one kernel, and the extensions that it needs."""

    def __init__(
        self,
        node: Node,
        site_number: Callable[[Site], int],
        aliasing: Aliasing,
        layout: Layout,
        dialect: Dialect,
    ) -> None:
        super().__init__(node, dialect)
        self._site_number, self._layout = site_number, layout
        self._in_step = False  # whether all items of a team are running the same statements
        self._way_out = "goto finished;"
        checks = (n for n in Block(nodes=[node]).walk() if n.op == "check" and n.attr.error)
        self._can_fail = any(not check.attr.is_warning for check in checks)
        fields, parameters = self._take_inputs(node, aliasing)
        for name, place, size in _POSITIONS if node.attr.reductions or layout.bins else ():
            rows = f"get_{place}(2) * get_{size}(1) + get_{place}(1)"
            self._line(f"int {name} = ({rows}) * get_{size}(0) + get_{place}(0);")
            self._line(f"int {name}s = get_{size}(0) * get_{size}(1) * get_{size}(2);")
        targets = zip(scatter_targets(node, aliasing).items(), layout.bins, strict=False)
        self._bins = [(pointer, op, size) for (pointer, op), size in targets if size]
        if node.attr.reductions:
            self._reduction(node)
        else:
            self._unless_halted(lambda: self._deliver(node.blocks[0]))
        extensions = self.extensions if dialect.has_extensions else {}
        self.text = "\n".join(
            [
                *(f"#pragma OPENCL EXTENSION {name} : enable" for name in extensions),
                dialect.prelude,
                f"typedef struct {{ {' '.join(fields)} }} Words;",
                f"__kernel void {KERNEL_NAME}({', '.join(parameters)})",
                "{",
                *self._lines,
                "}\n",
            ]
        )

    def _take_inputs(self, node: Node, aliasing: Aliasing) -> tuple[list[str], list[str]]:
        inputs, written = kernel_inputs(node), written_inputs(node)
        pointers = [value for value in inputs if value.type.element]
        by_value = takes_words_by_value(node, self._dialect)
        member = "in." if by_value else "in->"
        fields, parameters = [f"long arguments[{len(node.args)}];"], []
        for k, value in enumerate(inputs):
            if not value.type.element:
                fields.append(f"{in_memory(value.type)} word{k}[{WORD * 8 // value.type.bits}];")
                self._define(value, f"{member}word{k}[0]")
                continue
            rivals = (p for p in pointers if p is not value and {p, value} & written)
            # Items that wait for each other see each other's writes.
            waits = value in written and (self._layout.team > 1 or node.attr.reductions)
            alone = not (waits or any(aliasing.may_alias(value, other) for other in rivals))
            parameters.append(f"{type_name(value.type)}{'restrict ' * alone}buffer{k}")
            fields.append(f"long word{k};")
            self._define(value, f"buffer{k} + {member}word{k}")
        for name in ("earlier", "first_site", "gathered"):
            fields.append(f"long {name};")
            self._line(f"int {name} = {member}{name};")
        parameters += [f"__global long *{name}" for name in ("status", "mailbox", "partials")]
        parameters.append("Words in" if by_value else "__global const Words *in")
        if node.attr.reductions and self._dialect.passes_shared_memory:
            parameters.append("__local long *shared")
        if self._can_fail:
            self._line("__global int *halt = (__global int *)(status + 1 + (earlier & 1));")
        return fields, parameters

    def _unless_halted(self, body: Callable[[], None]) -> None:
        exact = self._layout.grid is Grid.EXACT
        self._line(f"bool halted = {'false' if exact else 'earlier && status[earlier]'};")
        self._open_bins()
        self._line("if (!halted) {")
        body()
        if self._can_fail:
            self._line("} else {")
            self._line("*halt = 1;")
        self._line("}")
        self._line("finished:;")
        self._empty_bins()

    def _open_bins(self) -> None:
        """Scatters into a small array go to a copy for each group, where fewer items collide."""
        for pointer, op, size in self._bins:
            assert pointer.type.element
            type, own = pointer.type.element, self._fresh()
            self._binned[pointer], self._names[pointer] = self._names[pointer], own
            self._line(f"GROUP_ARRAY {type_name(type)} {own}[{size}];")
            self._line(f"for (int bin = item; bin < {size}; bin += items)")
            self._line(f"    {own}[bin] = {self._get(identity(op, type))};")
        if self._bins:
            self._line("barrier(CLK_LOCAL_MEM_FENCE);")

    def _empty_bins(self) -> None:
        """A copy may be longer than its array, but what was never updated is skipped."""
        if self._bins:
            self._line("barrier(CLK_LOCAL_MEM_FENCE);")
        for pointer, op, size in self._bins:
            assert pointer.type.element
            type, own = pointer.type.element, f"{self._names[pointer]}[bin]"
            bits = f"as_{type_name(I32 if type.bits == 32 else I64)}"
            self._line(f"for (int bin = item; bin < {size}; bin += items) {{")
            self._line(f"if ({bits}({own}) != {bits}({self._get(identity(op, type))})) {{")
            self._atomically(op, type, "__global", f"{self._binned[pointer]}[bin]", own)
            self._line("}")
            self._line("}")

    def _deliver(self, block: Block) -> None:
        self._block(block)
        for word, value in enumerate(block.yields, 1):
            self._line(f"{_word(value.type, 'mailbox', word)} = {self._get(value)};")

    def _check(self, node: Node) -> None:
        site = node.attr
        if site.error is None:
            return
        number = f"first_site + {self._site_number(site)}"
        self._line(f"if (!{self._get(node.args[0])}) {{")
        if site.is_warning:
            flag = f"(__global int *)(status + {FIRST_FLAG} + {number})"
            self._line(f"if (!atomic_or({flag}, 1)) mailbox[0] = 1;")
        else:
            self._line("if (!atomic_or(halt, 1)) {")
            for word, value in enumerate([number, *map(self._get, node.args[1:])], FAILED_SITE):
                self._line(f"status[{word}] = {value};")
            self._line("mailbox[0] = 1;")
            self._line("}")
            self._line(self._way_out)
        self._line("}")

    # The grid

    def _iterate(self, loop: Loop, type: Type) -> None:
        layout, axis = self._layout, loop.info.axis
        if axis is not None and layout.tile > 1 and axis == 0:
            self._tiles(loop, type)
        elif axis is not None:
            outer, self._in_step = self._in_step, layout.team > 1
            self._axis(loop, type, f" / {layout.team}" * (axis == 0 and layout.team > 1))
            self._in_step = outer
        elif loop.info.shared and layout.team > 1:
            self._shared(loop, type)
        else:
            super()._iterate(loop, type)

    def _axis(self, loop: Loop, type: Type, teams: str) -> None:
        name, axis = type_name(type), loop.info.axis
        first = f"{self._get(loop.start, type)} + ({name})(get_global_id({axis}){teams})"
        if self._layout.grid is Grid.STRIDED:
            return self._counted(loop, type, first, f"({name})(get_global_size({axis}){teams})")
        counter = self._variable(type, first)
        test = f"if ({counter} < {self._get(loop.stop, type)}) {{"
        self._line("{" if self._layout.grid is Grid.EXACT else test)
        self._iteration(loop, counter)
        self._line("}")

    def _tiles(self, loop: Loop, type: Type) -> None:
        """A whole tile has no test between its iterations, so all their loads can go first."""
        layout, name, stop = self._layout, type_name(type), self._get(loop.stop, type)
        span, base, k = layout.tile * layout.width, self._fresh(), self._fresh()
        place = f"({name})get_group_id(0) * {span} + ({name})get_local_id(0)"
        self._line(f"{name} {base} = {self._get(loop.start, type)} + {place};")
        whole = f"{base} + {span - layout.width} < {stop}"
        step = f"{base} += ({name})get_num_groups(0) * {span}"
        strided = layout.grid is Grid.STRIDED
        self._line(f"for (; {whole}; {step}) {{" if strided else f"if ({whole}) {{")
        self._line("#pragma unroll")
        self._line(f"for (int {k} = 0; {k} < {span}; {k} += {layout.width}) {{")
        self._iteration(loop, f"{base} + {k}")
        self._line("}")
        self._line("}" if strided else "} else {")
        self._line("#pragma unroll 1")
        self._counted(loop, type, base, str(layout.width))
        if not strided:
            self._line("}")

    # Teams

    @property
    def _member(self) -> str:
        return f"(int)(get_local_id(0) % {self._layout.team})"

    @property
    def _team_mask(self) -> str:
        team, warp = self._layout.team, self._dialect.warp
        item = "(get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)"
        first = f"(({item} + get_local_id(0)) & {warp - team})"
        return _EVERY_LANE if team == warp else f"({2**team - 1}u << {first})"

    def _meet(self) -> None:
        if self._dialect.warp > 1:
            self._line(f"__syncwarp({self._team_mask});")

    def _store(self, node: Node) -> None:
        if not self._in_step or is_private(node.args[0]):
            return super()._store(node)
        self._meet()
        self._line(f"if ({self._member} == 0) {{")
        super()._store(node)
        self._line("}")
        return self._meet()

    def _shared(self, loop: Loop, type: Type) -> None:
        team, way_out, label = self._layout.team, self._way_out, self._fresh()
        leaves_together = self._dialect.warp > 1 and self._can_fail
        if leaves_together:
            self._line(f"bool {label}_failed = false;")
            self._way_out = f"{label}_failed = true; goto {label};"
        self._meet()
        self._in_step = False
        start, stop = self._get(loop.start, type), self._get(loop.stop, type)
        apart = self._get(loop.independent)  # or else the first member runs them all
        first = f"{apart} ? {start} + {self._member} : {self._member} ? {stop} : {start}"
        self._counted(loop, type, first, f"{apart} ? {team} : 1")
        self._in_step, self._way_out = True, way_out
        if leaves_together:
            self._line(f"{label}: if (__any_sync({self._team_mask}, {label}_failed)) {way_out}")
        self._meet()
        for final, op in zip(loop.final, loop.info.reductions, strict=True):
            total = self._variable(final.type, self._get(final))
            self._shuffle_together([(total, final.type, op)], team, self._team_mask)
            self._line(
                f"{self._names[final]} = __shfl_sync({self._team_mask}, {total}, 0, {team});"
            )

    def _shuffle_together(self, totals: list[tuple[str, Type, str]], lanes: int, mask: str) -> None:
        """Leaves the totals of these many lanes in the first."""
        gap = self._fresh()
        self._line("#pragma unroll")
        self._line(f"for (int {gap} = {lanes // 2}; {gap}; {gap} /= 2) {{")
        for total, type, op in totals:
            self._fold(total, type, op, f"__shfl_xor_sync({mask}, {total}, {gap})")
        self._line("}")

    # Reductions

    def _fold(self, total: str, type: Type, op: str, part: str) -> None:
        self._line(f"{total} = {self._compute(op, type, [total, self._variable(type, part)])};")

    def _reduction(self, node: Node) -> None:
        body, ending = node.blocks
        totals = [
            (
                self._variable(value.type, literal(identity(op, value.type).const, value.type)),
                value.type,
                op,
            )
            for value, op in zip(body.yields, node.attr.reductions, strict=True)
        ]
        self._unless_halted(lambda: self._own_totals(body, totals))
        self._group_totals(totals)
        failed = " && !atomic_or(halt, 0)" * self._can_fail
        self._line(f"if (groups == 1 && item == 0 && !halted{failed}) {{")
        for word, value in enumerate(ending.params):
            self._define(value, _word(value.type, "shared", f"{word} * parts", "__local"))
        self._way_out = "return;"
        self._deliver(ending)
        self._line("}")

    def _own_totals(self, body: Block, totals: list[tuple[str, Type, str]]) -> None:
        self._line("if (gathered) {")
        self._line("for (int other = item; other < gathered; other += items) {")
        for word, (total, type, op) in enumerate(totals):
            self._fold(total, type, op, _word(type, "partials", f"{word} * gathered + other"))
        self._line("}")
        self._line("} else {")
        self._block(body)
        self._line(f"if ({self._member} == 0) {{")
        for (total, _, _), value in zip(totals, body.yields, strict=True):
            self._line(f"{total} = {self._get(value)};")
        self._line("}")
        self._line("}")

    def _group_totals(self, totals: list[tuple[str, Type, str]]) -> None:
        """Leaves them in `partials`, and at the head of each row of `shared`."""
        warp = self._dialect.warp
        lanes = self._variable(I32, f"items % {warp} ? 1 : {warp}")
        self._line(f"int parts = items / {lanes};")
        if warp > 1:
            self._line(f"if ({lanes} > 1) {{")
            self._shuffle_together(totals, warp, _EVERY_LANE)
            self._line("}")
        self._line(f"if (item % {lanes} == 0) {{")
        for word, (total, type, _) in enumerate(totals):
            place = _word(type, "shared", f"{word} * parts + item / {lanes}", "__local")
            self._line(f"{place} = {total};")
        self._line("}")
        # Two barriers for all: some compilers take time exponential in their number.
        self._line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);")
        first = 0
        for (type, op), alike in itertools.groupby(totals, lambda total: total[1:]):
            start, first = first, first + len(list(alike))
            self._line(f"for (int word = {start} + item; word < {first}; word += items) {{")
            head = _word(type, "shared", "word * parts", "__local")
            total = self._variable(type, head)
            self._line("for (int other = 1; other < parts; other++) {")
            self._fold(total, type, op, _word(type, "shared", "word * parts + other", "__local"))
            self._line("}")
            self._line(f"{head} = {total};")
            self._line(
                f"if (groups > 1) {_word(type, 'partials', 'word * groups + group')} = {total};"
            )
            self._line("}")
        self._line("barrier(CLK_LOCAL_MEM_FENCE);")
