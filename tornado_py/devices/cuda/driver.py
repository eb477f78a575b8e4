"""One CUDA device's context, streams and memory. Other libraries share that context."""

from __future__ import annotations

import ctypes
import struct
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from cuda.bindings import driver as cu

from tornado_py.devices.accelerator.driver import Buffer, Driver, Limits, Shape
from tornado_py.devices.cuda.compiler import NvrtcError, compile_kernel
from tornado_py.devices.memory import DeviceFaultError, address_of
from tornado_py.jit.codegen.c_dialects import CUDA, LARGEST_GROUP
from tornado_py.jit.codegen.c_kernel import KERNEL_NAME
from tornado_py.jit.codegen.frame import WORD
from tornado_py.jit.program import NDArray

_ONES = 1, 1


def attribute(device: Any, name: str) -> int:
    """Zero if the driver does not know it."""
    which = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(cu.cuDeviceGetAttribute(which, device)[1] or 0)


class _Function:
    """A kernel, and the memory that its parameters are passed in."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.layout: struct.Struct | None = None

    def lay_out(self, buffers: int, size: int) -> struct.Struct:
        self.layout = struct.Struct(f"={buffers}Q{size}s")
        self.values = ctypes.create_string_buffer(self.layout.size)
        start = ctypes.addressof(self.values)
        places = range(start, start + WORD * buffers + 1, WORD)
        self._places = (ctypes.c_void_p * len(places))(*places)
        self.parameters = ctypes.addressof(self._places)
        return self.layout


class _Pin:
    """Keeps host memory alive while it is locked."""

    def __init__(self, driver: CudaDriver, data: NDArray) -> None:
        self._driver, self._data = driver, data

    def __del__(self) -> None:
        self._driver.release(cu.cuMemHostUnregister, address_of(self._data))


class CudaDriver(Driver):
    name = "CUDA"
    dialect = CUDA

    def __init__(self, id: str, device: Any) -> None:
        super().__init__(id, device)
        major, minor = (attribute(device, f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        self.capability = 10 * major + minor
        self.limits = Limits(
            attribute(device, "MULTIPROCESSOR_COUNT"),
            [attribute(device, f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"],
            attribute(device, "MAX_SHARED_MEMORY_PER_BLOCK"),
        )

    @cached_property
    def _context(self) -> Any:
        """Made at first use, since it takes time and memory."""
        status, context = cu.cuDevicePrimaryCtxRetain(self.device)
        if status:
            raise DeviceFaultError(self.id, f"could not start: {status.name}")
        return context

    def call(self, what: str, function: Callable[..., Any], *args: Any) -> Any:
        """Leaves the thread's current context as it was, since other libraries rely on it."""
        if self.is_inherited:
            raise self.after_a_fork()
        cu.cuCtxPushCurrent(self._context)
        try:
            outcome = function(*args)
        finally:
            cu.cuCtxPopCurrent()
        if outcome[0]:
            raise DeviceFaultError(self.id, f"could not {what}: {outcome[0].name}")
        return outcome[-1]

    def release(self, function: Callable[..., Any], handle: Any) -> None:
        with suppress(DeviceFaultError):
            self.call("free memory", function, handle)

    @cached_property
    def _streams(self) -> tuple[Any, Any]:
        """For kernels and for transfers."""
        with self.lock:
            if "_streams" not in vars(self):
                flags = cu.CUstream_flags.CU_STREAM_NON_BLOCKING
                first, second = (self.call("start", cu.cuStreamCreate, flags) for _ in range(2))
                vars(self)["_streams"] = first, second
            return self._streams

    def compile(self, text: str, fastmath: bool) -> _Function:
        try:
            code = compile_kernel(text, self.capability, fastmath)
        except NvrtcError as error:
            raise DeviceFaultError(self.id, f"could not compile: {error}") from None
        module = self.call("compile", cu.cuModuleLoadData, code)
        function = _Function(
            self.call("compile", cu.cuModuleGetFunction, module, KERNEL_NAME.encode())
        )
        weakref.finalize(function, self.release, cu.cuModuleUnload, module).atexit = False
        return function

    def group_limit(self, kernel: _Function) -> int:
        return LARGEST_GROUP  # which the kernel's text asks for

    def _allocate(self, size: int) -> int:
        return int(self.call(f"allocate {size:,} bytes", cu.cuMemAlloc, size))

    def _free(self, handle: int) -> None:
        self.release(cu.cuMemFree, handle)

    def mailbox(self, size: int) -> Buffer:
        """In the host's memory, so that reading it needs no transfer."""
        flags = cu.CU_MEMHOSTALLOC_DEVICEMAP
        return Buffer(int(self.call("allocate", cu.cuMemHostAlloc, size, flags)), size)

    def pin(self, data: NDArray) -> object:
        try:
            self.call("pin memory", cu.cuMemHostRegister, address_of(data), data.nbytes, 0)
        except DeviceFaultError:  # the system limits how much, and some boards allow none
            return None
        return _Pin(self, data)

    def _copy(self, what: str, target: int, source: int, size: int) -> None:
        stream = self._streams[1]
        self.call(what, cu.cuMemcpyAsync, target, source, size, stream)
        self.call(what, cu.cuStreamSynchronize, stream)

    def _upload(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        self._copy("receive data", buffer.handle + offset, address_of(data), data.nbytes)

    def _download(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        self._copy("return data", address_of(data), buffer.handle + offset, data.nbytes)

    def clear(self, buffer: Buffer) -> None:
        stream = self._streams[0]
        self.call("clear memory", cu.cuMemsetD8Async, buffer.handle, 0, buffer.size, stream)

    def launch(self, kernel: _Function, buffers: list[Buffer], words: bytes, shape: Shape) -> None:
        stream, counts, group = self._streams[0], shape.counts + _ONES, shape.group + _ONES
        with self.lock:
            layout = kernel.layout or kernel.lay_out(len(buffers), len(words))
            layout.pack_into(kernel.values, 0, *[buffer.handle for buffer in buffers], words)
            self.call(
                "launch a kernel",
                cu.cuLaunchKernel,
                kernel.handle,
                *counts[:3],
                *group[:3],
                shape.shared_bytes,
                stream,
                kernel.parameters,
                0,
            )

    def finish(self) -> None:
        self.call("finish a kernel", cu.cuStreamSynchronize, self._streams[0])

    def collect(self, mailbox: Buffer, size: int) -> bytes:
        self.finish()
        return ctypes.string_at(mailbox.handle, size)

    def await_others(self) -> None:
        self.call("finish a kernel", cu.cuCtxSynchronize)
