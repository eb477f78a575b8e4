"""Runs OpenCL C that the user wrote as a variant of a task."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyopencl as cl

from tornado_py.core.errors import CompileError, DeviceError
from tornado_py.devices.accelerator.backlog import Backlog, Entry
from tornado_py.devices.device import ForeignSource
from tornado_py.devices.memory import DeviceFaultError, Journal, Use, address_of
from tornado_py.devices.opencl.driver import OpenCLDriver
from tornado_py.jit.program import ArraySlot, FixedSlot, Program

_DTYPES = {"float": "f4", "double": "f8", "char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_DTYPES |= {f"u{name}": f"u{code[1]}" for name, code in _DTYPES.items() if code[0] == "i"}
_SIZE_PARAMETER = re.compile(r"(\w+)_shape(\d+)")


class HandwrittenCode:
    executable = None
    on_host = ()

    def __init__(self, program: Program, source: ForeignSource, driver: OpenCLDriver) -> None:
        self._program, self._source, self._driver = program, source, driver
        try:
            self._kernel = driver.compile(source.text, False, "-cl-kernel-arg-info")
        except (DeviceFaultError, IndexError) as error:
            raise CompileError(
                f"the OpenCL C variant of `{program.name}` has no valid kernel: {error}"
            ) from None
        self._parameters = [
            (
                self._kernel.get_arg_info(k, cl.kernel_arg_info.NAME),
                self._kernel.get_arg_info(k, cl.kernel_arg_info.TYPE_NAME),
            )
            for k in range(self._kernel.num_args)
        ]

    def fitted(self, uses: list[Use]) -> HandwrittenCode:
        return self

    def run(self, args: tuple[Any, ...], uses: list[Use], backlog: Backlog, entry: Entry) -> None:
        leaves = [leaf for leaf in self._program.leaves(args) if not isinstance(leaf[0], FixedSlot)]
        given = [obj for _, obj in leaves[: len(leaves) - len(self._program.global_arrays)]]
        shapes = {slot.name: obj.shape for slot, obj in leaves if isinstance(slot, ArraySlot)}
        for name, _ in self._parameters[len(given) :]:
            match = _SIZE_PARAMETER.fullmatch(name)
            if not match or int(match[2]) >= len(shapes.get(match[1], ())):
                raise self._mismatch(
                    f"`{name}` is neither an argument nor a size such as `src_shape0`"
                )
            given.append(shapes[match[1]][int(match[2])])
        if len(given) != len(self._parameters):
            raise self._mismatch(f"it takes {len(self._parameters)} arguments, not {len(given)}")
        arguments = [
            self._argument(*parameter, obj, uses, entry.journal)
            for parameter, obj in zip(self._parameters, given, strict=True)
        ]
        written = [use for use in uses if use.written]
        if self._source.global_size:
            grid = tuple(np.atleast_1d(self._source.global_size(*args)).tolist())
        else:
            grid = written[0].array.shape[::-1] or (1,) if written else ()
        if grid and all(grid):
            entry.written.update({id(u): (u.storage, u.array) for u in written if u.storage})
            self._driver.enqueue(self._kernel, arguments, grid, None)
            backlog.wait()

    def _mismatch(self, problem: str) -> DeviceError:
        return DeviceError(
            f"the OpenCL C variant of `{self._program.name}` does not fit the call: {problem}"
        )

    def _argument(self, name: str, type: str, obj: Any, uses: list[Use], journal: Journal) -> Any:
        dtype = np.dtype(_DTYPES.get(type.rstrip("* ").replace("unsigned ", "u"), "V1"))
        is_array = isinstance(obj, np.ndarray)
        if is_array != type.endswith("*") or dtype.kind == "V":
            raise self._mismatch(f"`{name}` is declared as {type}")
        if not is_array:
            return dtype.type(obj)
        if dtype != (np.uint8 if obj.dtype == bool else obj.dtype):
            raise self._mismatch(f"`{name}` is declared as {type}, but holds {obj.dtype}")
        storage = next(use.storage for use in uses if use.array is obj)
        assert storage
        if obj.size and (not obj.flags.c_contiguous or address_of(obj) != storage.base):
            raise self._mismatch(f"`{name}` is a view; pass a whole C-contiguous array")
        return storage.on(self._driver, journal).handle
