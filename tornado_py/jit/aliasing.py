"""Which pointers can refer to the same memory."""

from __future__ import annotations

from tornado_py.jit.ir import Block, Loop, Value


def _sources(pointer: Value) -> list[Value] | None:
    """What a choice of pointers chooses from: none for a root, None while it is being built."""
    node, block = pointer.node, pointer.block
    if node is None:
        if block is None or block.parent is None:
            return []
        if block.owner is None:
            return None
        loop = Loop(block.owner)
        position = loop.carried.index(pointer)
        return [loop.initial[position], loop.next[position]]
    if node.op == "select":
        return node.args[1:]
    position = node.results.index(pointer)
    if node.op == "if":
        return [branch.yields[position] for branch in node.blocks]
    if node.op == "loop":
        loop = Loop(node)
        return [[*loop.carried, *loop.exits][position]]
    return []


def roots(pointer: Value) -> set[Value] | None:
    """The arguments and allocations that a pointer can come from, if that is known yet."""
    seen, pending, found = {pointer}, [pointer], set()
    while pending:
        current = pending.pop()
        sources = _sources(current)
        if sources is None:
            return None
        if not sources and not current.undefined:
            found.add(current)
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return found


def written_roots(block: Block) -> set[Value]:
    return {root for pointer in block.written() for root in roots(pointer) or ()}


class Aliasing:
    """Knows which array arguments overlap. One that overlaps itself is paired with itself."""

    def __init__(self) -> None:
        self.overlaps: set[frozenset[Value]] = set()

    def overlap(self, a: Value, b: Value) -> bool:
        return frozenset((a, b)) in self.overlaps

    def overlaps_itself(self, pointer: Value) -> bool:
        if not self.overlaps:
            return False
        found = roots(pointer)
        return found is None or any(self.overlap(root, root) for root in found)

    def may_alias(self, a: Value, b: Value, assumed: frozenset[object] = frozenset()) -> bool:
        if a is b:
            return not a.undefined
        if a.serial > b.serial:
            a, b = b, a
        if b.op == "alloc":
            return False  # fresh, so nothing older can refer to it
        ours, theirs = roots(a), roots(b)
        if ours is None or theirs is None:
            return True
        if not any(x is y or self.overlap(x, y) for x in ours for y in theirs):
            return False
        if a.block is b.block and a.node is b.node and a.op in ("", "loop") and _sources(a):
            # Carried by one loop, such as two buffers that swap: apart if they start and stay so.
            pair = frozenset((a, b))
            sources = zip(_sources(a) or [], _sources(b) or [], strict=False)
            return pair not in assumed and any(
                self.may_alias(x, y, assumed | {pair}) for x, y in sources
            )
        return True
