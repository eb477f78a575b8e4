"""The order of the passes."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from tornado_py.core.errors import CompileError
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.frontend.translate import translate
from tornado_py.jit.passes.best_of import search_in_batches
from tornado_py.jit.passes.branches import simplify_branches
from tornado_py.jit.passes.dead_code import remove_dead_code
from tornado_py.jit.passes.expand import expand_operations
from tornado_py.jit.passes.expected_trips import expect_trips
from tornado_py.jit.passes.forwarding import forward_stores
from tornado_py.jit.passes.hoist_checks import hoist_kernel_checks, hoist_scalar_checks
from tornado_py.jit.passes.hoist_loads import hoist_loads, hoist_offsets
from tornado_py.jit.passes.offload import offload
from tornado_py.jit.passes.pack_rows import pack_rows
from tornado_py.jit.passes.parallelise import find_parallel_loops
from tornado_py.jit.passes.precision import demote_python_floats
from tornado_py.jit.passes.register_tiles import tile_grids, tile_registers
from tornado_py.jit.passes.run_ahead import run_ahead
from tornado_py.jit.passes.scratch import allocate_in_threads
from tornado_py.jit.passes.short_loops import specialise_short_loops
from tornado_py.jit.passes.threads import use_threads
from tornado_py.jit.passes.unflatten import unflatten_loops
from tornado_py.jit.passes.unroll import unroll_loops
from tornado_py.jit.passes.updates import find_updates, promote_updates
from tornado_py.jit.passes.vector_axis import plan_vectors
from tornado_py.jit.passes.vectorise import vectorise
from tornado_py.jit.program import Options, Program

_EXTRA_FRAMES = 4000
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler that is half way through
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """One compilation at a time, with room for the recursion over deeply nested code."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        except RecursionError:
            raise CompileError(
                f"cannot compile `{name}`: its expressions nest too deeply. Split it into tasks"
            ) from None
        finally:
            sys.setrecursionlimit(limit)


def analyse(function: FunctionType, args: tuple[Any, ...], options: Options) -> Program:
    """Everything that does not depend on the device."""
    program = translate(function, args, options)
    remove_dead_code(program.body)
    if options.precision == "single":
        demote_python_floats(program)
    program = find_updates(program)  # first, while each load still has just its own uses
    program = unroll_loops(program)
    program = simplify_branches(program)
    program = hoist_offsets(program)
    program = promote_updates(program)  # unrolling has made the indices of small arrays constant
    return find_parallel_loops(program)


def for_cpu(program: Program, target: Target) -> Program:
    program = specialise_short_loops(unflatten_loops(allocate_in_threads(program)))
    program = pack_rows(forward_stores(expect_trips(program)), target)
    program = run_ahead(search_in_batches(program, target), target)
    program = plan_vectors(program, target)
    program = tile_registers(program, target)
    program = hoist_loads(program, lambda loop: loop.info.planned_lanes > 0)
    program = hoist_scalar_checks(use_threads(program))
    program = vectorise(program)  # after threads, so that each block has its own edges
    return expand_operations(program, target)


def for_accelerator(program: Program) -> Program:
    program = hoist_kernel_checks(tile_grids(program))
    program = hoist_loads(program, lambda loop: loop.is_parallel)
    return offload(expand_operations(program))
