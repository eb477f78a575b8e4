"""Compiles and loads the native parts of the runtime, once."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path

from tornado_py.devices.cpu.native_entry import tornado_enter
from tornado_py.devices.cpu.native_pool import (
    tornado_fail,
    tornado_launch,
    tornado_poll,
    tornado_request,
    tornado_work,
)
from tornado_py.jit import cache as disk
from tornado_py.jit.codegen.machine_code import MachineCode, export
from tornado_py.jit.codegen.target import Target, host_target
from tornado_py.jit.machine import native_module

_SERVICES = (tornado_fail, tornado_launch, tornado_poll, tornado_request)


def native_text(target: Target) -> str:
    return native_module([*_SERVICES, tornado_work, tornado_enter], target)


def _cached_text(target: Target) -> str:
    """Translating takes longer than the rest of a warm start, so it is keyed on the source."""
    files = [*Path(__file__).parent.glob("native*.py"), *Path(disk.__file__).parent.rglob("*.py")]
    key = disk.key(sys.version, repr(target), *(path.read_text("utf-8") for path in sorted(files)))
    text = disk.read(key)
    if text is None:
        text = native_text(target).encode()
        disk.write(key, text)
    return text.decode()


@cache
def native_code() -> MachineCode:
    code = MachineCode(_cached_text(host_target()))
    code.keep_forever()
    for service in _SERVICES:
        export(service.__name__, code.address(service.__name__))
    return code
