"""From LLVM text to code that can be called. The only module that uses Numba's internals.

Numba is imported only to compile: llvmlite alone loads an object file from the cache.
"""

from __future__ import annotations

import ctypes
import re
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from tornado_py.jit import cache as disk
from tornado_py.jit.codegen.target import Target, host_target

_PYTHON_FUNCTION = re.compile(r"^declare .* @(Py\w+)\(", re.MULTILINE)
_PASSES = (
    *("sroa", "simplify_cfg", "aggressive_instcombine", "jump_threading", "aggressive_dce"),
    *("loop_rotate", "simplify_cfg"),
)


def _optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """The IR is optimised already, and LLVM's usual pipeline would undo the form of the masks."""
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)


def _prepare(text: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.data_layout = str(machine.target_data)
    module.verify()
    _optimise(module, machine)
    return module


@cache
def _code_generator() -> Any:
    from numba.core.codegen import JITCPUCodegen

    return JITCPUCodegen("tornado_py")


def _compile(text: str) -> bytes:
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        machine = _code_generator()._tm
        return bytes(machine.emit_object(_prepare(text, machine)))


def assembly(text: str, target: Target) -> str:
    """The instructions for any target, whether or not this machine can run them."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=3
    )
    return str(machine.emit_assembly(_prepare(text, machine)))


class MachineCode:
    """Compiled functions. Their memory lasts as long as this object."""

    def __init__(self, text: str) -> None:
        target = host_target()
        key = disk.key(text, repr(target), llvmlite.__version__, *_PASSES)
        code = disk.read(key)
        if code is None:
            code = _compile(text)
            disk.write(key, code)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for name in _PYTHON_FUNCTION.findall(text):
            export(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0)
        machine = llvm.Target.from_triple(target.triple).create_target_machine(jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def keep_forever(self) -> None:
        """For code that threads may still be running while Python shuts down."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))


def export(name: str, address: int) -> None:
    """Lets code that is loaded from now on call a function by name."""
    llvm.add_symbol(name, address)
