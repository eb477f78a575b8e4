"""Finds accesses of a SIMD loop that can share wide loads and stores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import MEMORY_OPS, Address, Block, Node, Value
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.polynomial import polynomial
from tornado_py.jit.types import U8

LARGEST_GROUP = 4
_FEWEST_LOOKUPS = 16


def unwrapped(index: Value) -> Value:
    return index.args[0] if index.op == "wrap" else index


def longest_step(access: Node) -> int:
    """Up to this many elements between lanes, whole registers are moved and then shuffled."""
    if access.op != "load":
        return 1
    return LARGEST_GROUP * (2 if access.result.type.bits == 8 else 1)


def _channels(address: Address) -> int:
    """If it picks a constant one of a few adjacent channels, how many there are."""
    count = address.sizes[-1].const
    if address.strides[-1].const != 1 or count not in range(2, LARGEST_GROUP + 1):
        return 0
    return int(count) if address.indices[-1].const in range(count) else 0


def channel_count(lanes: Lanes, node: Node) -> int:
    """If the access takes one channel from each of a run of pixels, how many they have."""
    address = Address.of(node)
    if not address.indices or lanes.is_private(address.pointer):
        return 0
    count = _channels(address)
    return count if count and lanes.element_step(node) == count else 0


@dataclass(frozen=True)
class NearlyLinear:
    """An index that is the sum of its signed `terms`, in all lanes, if that is in range."""

    terms: tuple[tuple[int, Value], ...]
    step: int
    through: tuple[Value, ...]  # what is computed on the way
    clamps: tuple[tuple[str, Value], ...]  # min or max, and a bound that must not be passed either


def nearly_linear(lanes: Lanes, index: Value) -> NearlyLinear | None:
    """Sees through wrapping, clamps and 32-bit sums, as in `max(x + offsets[k], 0)`."""
    terms, through, clamps, raw = [], [], [], unwrapped(index)
    through += [index] * (raw is not index)
    while raw.op in ("min", "max") and raw.type.kind == "i":
        bounds = [arg for arg in raw.args if lanes.step(arg) == 0]
        if len(bounds) != 1:
            return None
        through.append(raw)
        clamps.append((raw.op, bounds[0]))
        (raw,) = (arg for arg in raw.args if arg is not bounds[0])
    pending = [(1, raw)]
    if raw.op == "cast" and lanes.step(raw) is None and raw.args[0].type.bits == 32:
        through.append(raw)
        pending = [(1, raw.args[0])]
    while pending:
        sign, value = pending.pop()
        if not value.type.is_integer or len(through) > 8:
            return None
        if lanes.step(value) is not None:
            terms.append((sign, value))
        elif value.type.bits == 32 and value.op in ("add", "sub", "cast"):
            through.append(value)
            pending += zip((sign, -sign if value.op == "sub" else sign), value.args, strict=False)
        else:
            return None
    step = sum(sign * (lanes.step(value) or 0) for sign, value in terms)
    return NearlyLinear(tuple(terms), step, tuple(through), tuple(clamps)) if step == 1 else None


def is_nearly_a_run(lanes: Lanes, node: Node) -> bool:
    address = Address.of(node)
    if node.op != "load" or not address.indices or lanes.element_step(node) is not None:
        return False
    fixed = [address.pointer, *address.indices[:-1], *address.strides, *address.sizes]
    return (
        address.strides[-1].const == 1
        and address.sizes[-1].range[1] < 2**31
        and all(lanes.step(value) == 0 for value in fixed)
        and nearly_linear(lanes, address.indices[-1]) is not None
    )


def halved(lanes: Lanes, node: Node) -> tuple[int, Value] | None:
    """For a load such as `chroma[y // 2, x // 2, 0]`, the axis that lanes move along, and `x`."""
    address = Address.of(node)
    moving = [axis for axis, index in enumerate(address.indices) if lanes.step(index) != 0]
    if node.op != "load" or len(moving) != 1 or lanes.is_private(address.pointer):
        return None
    (axis,) = moving
    index, layout = unwrapped(address.indices[axis]), [s.const for s in address.strides[axis:]]
    is_half = index.op in ("floordiv", "shr") and index.args[1].const == 1 + (index.op != "shr")
    is_pixel = layout == [channels := _channels(address), 1] and channels > 0
    if is_half and lanes.step(index.args[0]) == 1 and (is_pixel or layout == [1]):
        if all(lanes.step(value) == 0 for value in (*address.strides, *address.sizes)):
            return axis, index.args[0]
    return None


def is_table_lookup(lanes: Lanes, node: Node, width: int, target: Target) -> bool:
    """Whether lanes take bytes from the first 256 of one row, and the target can shuffle those."""
    address = Address.of(node)
    if node.op != "load" or not address.indices or address.element.bits != 8:
        return False
    fixed = [address.pointer, *address.indices[:-1], *address.strides, *address.sizes]
    return (
        target.has("avx2")
        and width >= _FEWEST_LOOKUPS
        and address.strides[-1].const == 1
        and all(lanes.step(value) == 0 for value in fixed)
        and lanes.step(address.indices[-1]) is None
        and U8.holds(node.ranges[len(address.indices)])
    )


def is_regular(lanes: Lanes, node: Node) -> bool:
    """Whether every lane's element exists, at equal distances."""
    address = Address.of(node)
    steps = [lanes.step(index) for index in address.indices]
    plain = not lanes.is_private(address.pointer) and all(
        lanes.step(stride) == 0 for stride in address.strides
    )
    return plain and lanes.is_dense(node) and None not in steps and any(steps)


def is_record_field(lanes: Lanes, node: Node) -> bool:
    """Whether lanes lie too far apart for a run, and the last index is in range unchecked."""
    if not is_regular(lanes, node) or channel_count(lanes, node):
        return False
    address, step = Address.of(node), lanes.element_step(node)
    last, size = unwrapped(address.indices[-1]), address.sizes[-1]
    in_range = bool(lanes.step(last)) or (last.range[0] >= 0 and last.range[1] < size.range[0])
    return in_range and (step is None or abs(step) > longest_step(node))


def gather_groups(
    block: Block, lanes: Lanes, is_constant: Callable[[Value], bool]
) -> dict[Node, dict[Node, int]]:
    """Gathers that differ by a small constant on the last axis.

    The first of each group maps to all of them, each with its distance from the first.
    """
    groups: dict[Node, dict[Node, int]] = {}
    leaders: dict[object, list[Node]] = {}
    for node in block.nodes:
        if (
            node.op != "load"
            or lanes.step(node.result) is not None
            or not is_constant(node.args[0])
        ):
            continue
        address = Address.of(node)
        scattered = any(lanes.step(index) is None for index in address.indices)
        if not (scattered or is_record_field(lanes, node)):
            continue
        if address.strides[-1].const != 1 or is_nearly_a_run(lanes, node) or halved(lanes, node):
            continue
        last = polynomial(unwrapped(address.indices[-1]))
        row = address.pointer, address.indices[:-1], scattered
        known = leaders.setdefault((row, last - last.offset), [])
        for leader in known:
            distance = last.offset - polynomial(unwrapped(Address.of(leader).indices[-1])).offset
            reach = [distance, *groups[leader].values()]
            if max(reach) - min(reach) < LARGEST_GROUP:
                groups[leader][node] = distance
                break
        else:
            known.append(node)
            groups[node] = {node: 0}
    return {leader: members for leader, members in groups.items() if len(members) > 1}


def pixel_stores(
    block: Block, lanes: Lanes, may_alias: Callable[[Value, Value], bool]
) -> dict[Node, list[Node]]:
    """Stores that between them fill a run of pixels, in the order of memory, by the last to run."""
    found, open_groups = {}, dict[object, list[Node]]()
    for node in block.nodes:
        key = None
        if node.op == "store" and (count := _pixel_size(lanes, node)):
            address = Address.of(node)
            key = (
                address.pointer,
                address.indices[:-1],
                polynomial(address.indices[-1]) - _place(node),
            )
        touched = (
            {n.args[0] for n in Block(nodes=[node]).walk() if n.op in MEMORY_OPS}
            if open_groups
            else ()
        )
        for other, group in list(open_groups.items()):
            if other != key and any(may_alias(pointer, group[0].args[0]) for pointer in touched):
                del open_groups[other]
        if key:
            group = open_groups.setdefault(key, [])
            group.append(node)
            if len(group) == count:
                del open_groups[key]
                places = sorted(map(_place, group))
                if places == list(range(places[0], places[0] + count)):
                    found[node] = sorted(group, key=_place)
    return found


def _pixel_size(lanes: Lanes, node: Node) -> int:
    address, step = Address.of(node), lanes.element_step(node) or 0
    is_plain = 1 < step <= LARGEST_GROUP and not lanes.is_private(address.pointer)
    return step if is_plain and address.strides[-1].const == 1 else 0


def _place(node: Node) -> int:
    return polynomial(Address.of(node).indices[-1]).offset


def scatter_groups(
    block: Block, lanes: Lanes, may_alias: Callable[[Value, Value], bool]
) -> dict[Node, list[Node]]:
    """Scattered updates with no other use of their arrays in between, in order, by the last."""
    groups: list[list[Node]] = [[]]
    for node in block.nodes:
        if node.op == "update" and not lanes.is_private(node.args[0]):
            if any(lanes.step(index) is None for index in Address.of(node).indices):
                groups[-1].append(node)
                continue
        pointers = {update.args[0] for update in groups[-1]}
        accesses = (n for n in Block(nodes=[node]).walk() if n.op in MEMORY_OPS) if pointers else ()
        if any(may_alias(n.args[0], pointer) for n in accesses for pointer in pointers):
            groups.append([])
    return {group[-1]: group for group in groups if len(group) > 1}
