"""Compiles and loads the native parts of the runtime, once."""

from __future__ import annotations

from functools import cache

from tornado_py.devices.cpu.native_entry import tornado_enter
from tornado_py.devices.cpu.native_pool import (
    tornado_fail,
    tornado_launch,
    tornado_poll,
    tornado_request,
    tornado_work,
)
from tornado_py.jit.codegen.machine_code import MachineCode, export
from tornado_py.jit.codegen.target import Target, host_target
from tornado_py.jit.machine import native_module

_SERVICES = (tornado_fail, tornado_launch, tornado_poll, tornado_request)


def native_text(target: Target) -> str:
    return native_module([*_SERVICES, tornado_work, tornado_enter], target)


@cache
def native_code() -> MachineCode:
    code = MachineCode(native_text(host_target()))
    code.keep_forever()
    for service in _SERVICES:
        export(service.__name__, code.address(service.__name__))
    return code
