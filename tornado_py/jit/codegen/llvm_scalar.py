"""Prints IR as scalar LLVM code."""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.codegen import frame
from tornado_py.jit.codegen.llvm_text import Function, literal, memory_type, scalar_type, suffix
from tornado_py.jit.ir import FALSE, Address, Block, Loop, Node, Site, Storage, Value
from tornado_py.jit.ops import DIVISIONS, OPS, lowering
from tornado_py.jit.passes.costs import block_cost, surely_most_trips
from tornado_py.jit.types import BOOL, I64, Type

_TINY_LOOP = 2**12  # not worth counting
_BRIEF_LOOP = 2**34  # can wait until its end to be counted
_SHORT_BODY = 24
_ATOMIC_INTEGER_OPS = frozenset({"add", "and", "or", "xor"})


def _flat_cost(loop: Loop) -> int:
    """Of one iteration, less the inner loops that count for themselves."""
    return 1 + int(block_cost(loop.body, lambda inner: surely_most_trips(inner) * _is_tiny(inner)))


def _most_cost(loop: Loop) -> float:
    each = 1 + block_cost(loop.body, surely_most_trips)
    return surely_most_trips(loop) * each / max(1, loop.info.lanes // 2)


def _is_tiny(loop: Loop) -> bool:
    return _most_cost(loop) <= _TINY_LOOP


def only_fails(block: Block) -> bool:
    """Whether the side of a branch does nothing but tell one error from another."""
    return (
        [node.op for node in block.nodes[-1:]] == ["check"]
        and all(n.op == "check" or n.op in OPS for n in block.nodes)
        and not block.yields
    )


class ScalarPrinter:
    """Prints one function. `special` prints the nodes that need the whole module."""

    def __init__(
        self,
        f: Function,
        site_number: Callable[[Site], int],
        warning_word: Callable[[Site], int],
        constant_arrays: set[Value],
        special: Callable[[ScalarPrinter, Node], bool],
        polls: bool = True,
    ) -> None:
        self.f = f
        self._site_number = site_number
        self._warning_word = warning_word
        self._constant_arrays = constant_arrays
        self._special = special
        self._polls = polls
        self.open_loops: list[Loop] = []
        self._heap: list[str] = []  # the slots of pointers to free
        self.abort, self._failure = f.label(), f.label()
        self._report = [f.slot("i64") for _ in range(3)]
        self._fuel = f.slot("i64")
        if polls:
            f.store("i64", f.load("i64", self.thread_word(frame.FUEL)), self._fuel)

    def finish(self, status: str = "0") -> None:
        f = self.f
        if self._polls:
            f.store("i64", f.load("i64", self._fuel), self.thread_word(frame.FUEL))
        self._return(status)
        f.begin(self._failure)
        if self._polls:
            report = ", ".join(f"i64 {f.load('i64', slot)}" for slot in self._report)
            f.let(f"call i64 @tornado_fail(ptr %thread, {report})")
        f.jump(self.abort)
        f.begin(self.abort)
        self._return("1")

    def _return(self, status: str) -> None:
        for slot in self._heap:
            self.f.do(f"call void @free(ptr {self.f.load('ptr', slot)})")
        self.f.do(f"ret i64 {status}")

    def _allocate(self, node: Node) -> str:
        """Uses the node's last memory again, if that is large enough."""
        f, element = self.f, node.result.type.element
        assert element
        memory, room = f.slot("ptr", cleared=True), f.slot("i64", cleared=True)
        self._heap.append(memory)
        count = self.compute("max", I64, [self[node.args[0]], "1"])
        with f.when(f.let(f"icmp sgt i64 {count}, {f.load('i64', room)}"), rare=True):
            f.do(f"call void @free(ptr {f.load('ptr', memory)})")
            size = f.let(f"mul i64 {count}, {element.dtype.itemsize}")
            f.store("ptr", f.let(f"call ptr @malloc(i64 {size})"), memory)
            f.store("i64", count, room)
        return f.load("ptr", memory)

    def thread_word(self, index: int) -> str:
        return self.f.offset("i64", "%thread", index)

    def __getitem__(self, value: Value) -> str:
        return self.f.names[value] if value.const is None else literal(value.const, value.type)

    def read(self, type: Type, pointer: str, notes: str = "") -> str:
        value = self.f.let(f"load {memory_type(type)}, ptr {pointer}{notes}")
        return self.f.let(f"icmp ne i8 {value}, 0") if type is BOOL else value

    def write(self, type: Type, value: str, pointer: str) -> None:
        value = self.f.let(f"zext i1 {value} to i8") if type is BOOL else value
        self.f.store(memory_type(type), value, pointer)

    def settled(self, address: Address, text: str, value: str) -> str:
        """LLVM would let an element of `np.empty` pass a check and then be something else."""
        return self.f.let(f"freeze {text} {value}") if address.pointer.op == "alloc" else value

    def is_constant(self, pointer: Value) -> bool:
        """Whether the array stays the same throughout the task."""
        return pointer in self._constant_arrays

    def load_notes(self, pointer: Value) -> str:
        return ", !invariant.load !{}" if self.is_constant(pointer) else ""

    def block(self, block: Block) -> None:
        before: dict[Value, str] = {}
        for node in block.nodes:
            condition = node.args[0] if node.op == "check" and node.attr.error else None
            index = condition.args[0] if condition and condition.op == "inside" else None
            # A condition from another function comes without its operands.
            if condition and index and index.op == "wrap" and condition.block is block:
                before.setdefault(index, self[index])
                self._check_index(node, *condition.args)
            else:
                self.node(node)
        self.f.names.update(before)

    def _check_index(self, node: Node, index: Value, size: Value) -> None:
        """Leaves wrapping a negative index, and failing, to the rare path."""
        f, raw = self.f, self[index.args[0]]
        result = f.slot("i64")
        f.store("i64", raw, result)
        with f.when(f.let(f"icmp uge i64 {raw}, {self[size]}"), rare=True):
            self.node(node)
            f.store("i64", self[index], result)
        f.names[index] = f.load("i64", result)

    def node(self, node: Node) -> None:
        f = self.f
        if self._special(self, node):
            return
        if node.op in OPS:
            f.names[node.result] = self._operation(node)
        elif node.op == "load":
            address = Address.of(node)
            value = self.read(
                address.element, self.pointer(address), self.load_notes(address.pointer)
            )
            f.names[node.result] = self.settled(address, scalar_type(address.element), value)
        elif node.attr is Storage.HEAP:
            f.names[node.result] = self._allocate(node)
        elif node.op == "alloc":
            assert node.result.type.element
            f.names[node.result] = f.slot(
                f"[{node.args[0].const} x {memory_type(node.result.type.element)}]"
            )
        elif node.op == "check":
            if node.attr.error:
                with f.when(f.let(f"xor i1 {self[node.args[0]]}, true"), rare=True):
                    self.report(node.attr, [self[number] for number in node.args[1:]])
        elif node.op == "if":
            self._branches(node)
        elif node.op == "loop":
            self._loop(Loop(node))
        else:
            self.modify(node, self.pointer(Address.of(node)), self[node.args[-1]])

    def compute(self, op: str, type: Type, operands: list[str]) -> str:
        f, text = self.f, scalar_type(type)
        if OPS[op].libm:
            name = lowering(OPS[op].llvm, "f") + "f" * (type.bits == 32)
            return f.let(f"call {text} @{name}({', '.join(f'{text} {x}' for x in operands)})")
        return f.apply(op, type.kind, operands, T=text, S=suffix(type), B="i1", true="true")

    def _operation(self, node: Node) -> str:
        f, type, operands = self.f, node.args[-1].type, [self[arg] for arg in node.args]
        if node.op == "bitcast":
            return f.let(
                f"bitcast {scalar_type(type)} {operands[0]} to {scalar_type(node.result.type)}"
            )
        if node.op in ("cast", "small_int"):
            return f.convert(operands[0], type, node.result.type)
        if node.op in DIVISIONS:
            operands[1] = f.safe_divisor(operands[1], type, scalar_type(type), "i1", "1")
        return self.compute(node.op, type, operands)

    def pointer(
        self, address: Address, skip: Callable[[Value, Value], bool] = lambda *_: False
    ) -> str:
        f, pointer = self.f, self[address.pointer]
        for index, stride in zip(address.indices, address.strides, strict=True):
            if index.const != 0 and not skip(index, stride):
                offset = (
                    self[index]
                    if stride.const == 1
                    else f.let(f"mul i64 {self[index]}, {self[stride]}")
                )
                pointer = f.offset(memory_type(address.element), pointer, offset)
        return pointer

    def modify(self, node: Node, pointer: str, value: str) -> None:
        """Does what a store or an update does, to one element."""
        f, type, op = self.f, node.args[-1].type, node.attr.op
        text, bits = scalar_type(type), f"i{type.bits}"
        if not node.attr.atomic:
            self.write(
                type,
                self.compute(op, type, [self.read(type, pointer), value]) if op else value,
                pointer,
            )
        elif type.is_integer and op in _ATOMIC_INTEGER_OPS:
            f.let(f"atomicrmw {op} ptr {pointer}, {text} {value} monotonic")
        else:
            with f.repeat() as done:
                old = f.let(f"load atomic {bits}, ptr {pointer} monotonic, align {type.bits // 8}")
                new = self.compute(op, type, [f.let(f"bitcast {bits} {old} to {text}"), value])
                new = f.let(f"bitcast {text} {new} to {bits}")
                pair = f.let(
                    f"cmpxchg ptr {pointer}, {bits} {old}, {bits} {new} monotonic monotonic"
                )
                f.leave_if(f.let(f"extractvalue {{{bits}, i1}} {pair}, 1"), done)

    def report(self, site: Site, numbers: list[str]) -> None:
        f = self.f
        if site.is_warning:
            words = f.load("ptr", self.thread_word(frame.FRAME))
            for word in (frame.WARNED, self._warning_word(site)):
                f.store("i64", "1", f.offset("i64", words, word))
            return
        for slot, value in zip(
            self._report, [str(self._site_number(site) + 1), *numbers, "0", "0"], strict=False
        ):
            f.store("i64", value, slot)
        f.jump(self._failure)
        f.begin(f.label())

    def call_runtime(self, name: str, *operands: str, convention: str = "") -> None:
        """Calls a function that may use fuel, and gives up if it fails."""
        f = self.f
        f.store("i64", f.load("i64", self._fuel), self.thread_word(frame.FUEL))
        status = f.let(f"call {convention}i64 @{name}({', '.join(['ptr %thread', *operands])})")
        f.store("i64", f.load("i64", self.thread_word(frame.FUEL)), self._fuel)
        f.leave_if(f.let(f"icmp ne i64 {status}, 0"), self.abort, rare=True)

    def _burn(self, amount: str) -> str:
        left = self.f.let(f"sub i64 {self.f.load('i64', self._fuel)}, {amount}")
        self.f.store("i64", left, self._fuel)
        return left

    def count_iteration(self, loop: Loop) -> None:
        """Makes a loop that may run for long notice Ctrl-C, and errors in other threads."""
        if self._polls and _most_cost(loop) > _BRIEF_LOOP:
            cost = _flat_cost(loop) * (2 if loop.info.lanes else 1)
            with self.f.when(self.f.let(f"icmp slt i64 {self._burn(str(cost))}, 0"), rare=True):
                self.call_runtime("poll", convention="preserve_allcc ")

    def count_loop(self, loop: Loop, trips: str) -> None:
        if self._polls and _TINY_LOOP < _most_cost(loop) <= _BRIEF_LOOP:
            self._burn(self.f.let(f"mul i64 {trips}, {_flat_cost(loop)}"))

    def _variables(self, values: list[Value]) -> list[str]:
        return [self.f.slot(scalar_type(value.type)) for value in values]

    def _set(self, slots: list[str], values: list[Value]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self.f.store(scalar_type(value.type), self[value], slot)

    def _get(self, slots: list[str], values: list[Value]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self.f.names[value] = self.f.load(scalar_type(value.type), slot)

    def _branches(self, node: Node) -> None:
        slots = self._variables(node.results)
        for taken in self.f.either(self[node.args[0]], rare=only_fails(node.blocks[0])):
            block = node.blocks[not taken]
            self.block(block)
            self._set(slots, block.yields)
        self._get(slots, node.results)

    def _loop(self, loop: Loop) -> None:
        f = self.f
        state, exits = self._variables(loop.body.params), self._variables(loop.exits)
        self._set(state, [loop.start, *loop.initial])
        for slot, value in zip(exits, loop.exits, strict=True):
            f.store(scalar_type(value.type), "zeroinitializer", slot)
        self.open_loops.append(loop)
        is_short = block_cost(loop.body, lambda _: _SHORT_BODY) < _SHORT_BODY
        with f.repeat(aligned=is_short and not loop.info.is_edge) as done:
            self._get(state, loop.body.params)
            counter = self[loop.counter]
            if loop.info.kind != "while":
                f.leave_if(f.let(f"icmp sge i64 {counter}, {self[loop.stop]}"), done)
            self.block(loop.body)
            if loop.leave is not FALSE:
                with f.when(self[loop.leave]):
                    self._set(exits, loop.exits)
                    f.leave_if("true", done)
            self._set(state[1:], loop.next)
            f.store("i64", f.let(f"add nsw i64 {counter}, 1"), state[0])
            self.count_iteration(loop)
        self.open_loops.pop()
        self._get(state[1:] + exits, loop.node.results)
        self.count_loop(
            loop, f.let(f"sub i64 {f.load(scalar_type(I64), state[0])}, {self[loop.start]}")
        )
