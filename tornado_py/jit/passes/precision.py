"""`precision="single"`: Python floats that change from iteration to iteration become float32."""

from __future__ import annotations

from tornado_py.jit.ir import Block, Node, Value, constant
from tornado_py.jit.program import Program
from tornado_py.jit.types import F32, PYFLOAT


def demote_python_floats(program: Program) -> None:
    """Changes types in place. What does not vary has already been moved out of the loops."""
    _demote(program.body, in_loop=False)


def _demote(block: Block, in_loop: bool) -> None:
    nodes, block.nodes = block.nodes, []
    for param in block.params:
        if in_loop and param.type is PYFLOAT:
            param.type = F32

    def narrowed(value: Value, user: Node) -> Value:
        if value.type is not PYFLOAT:
            return value
        if value.const is not None:
            return constant(value.const, F32, value.undefined)
        return _append_cast(block, value, Value(F32, block), user)

    for node in nodes:
        demoted = in_loop or node.op == "loop"
        if demoted and node.op != "cast":
            node.args = [narrowed(arg, node) for arg in node.args]
        block.nodes.append(node)
        for inner in node.blocks:
            _demote(inner, demoted)
        for position, result in enumerate(node.results):
            if result.type is PYFLOAT and in_loop:
                result.type = F32
            elif result.type is PYFLOAT and demoted:
                narrow = node.results[position] = Value(F32, block)
                narrow.node = node
                _append_cast(block, narrow, result, node)
    if in_loop and block.owner:
        block.yields = [narrowed(value, block.owner) for value in block.yields]


def _append_cast(block: Block, source: Value, result: Value, user: Node) -> Value:
    result.node = Node("cast", [source], user.where, results=[result], ranges=[source.range])
    block.nodes.append(result.node)
    return result
