"""One OpenCL device's context, queues and memory."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyopencl as cl

from tornado_py.devices.accelerator.driver import Buffer, Driver, Limits, Shape
from tornado_py.devices.memory import DeviceFaultError
from tornado_py.jit.codegen.c_dialects import OPENCL
from tornado_py.jit.program import NDArray


class OpenCLDriver(Driver):
    name = "OpenCL"

    def __init__(self, id: str, device: Any) -> None:
        super().__init__(id, device)
        self.dialect = replace(OPENCL, parameter_bytes=device.max_parameter_size)
        self.limits = Limits(
            device.max_compute_units,
            device.max_work_item_sizes,
            device.local_mem_size,
            bool(device.type & cl.device_type.CPU),
        )

    def call(self, what: str, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        if self.is_inherited:
            raise self.after_a_fork()
        try:
            return function(*args, **options)
        except cl.Error as error:
            raise DeviceFaultError(self.id, f"could not {what}: {error}") from None

    @cached_property
    def _queues(self) -> tuple[Any, Any]:
        """For kernels and for transfers."""
        with self.lock:
            if "_queues" not in vars(self):
                context = self.call("start", cl.Context, [self.device])
                first, second = (self.call("start", cl.CommandQueue, context) for _ in range(2))
                vars(self)["_queues"] = first, second
            return self._queues

    def compile(self, text: str, fastmath: bool, *options: str) -> Any:
        """The first kernel in the text."""
        exact = self.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        flags = ["-cl-std=CL1.2", "-w", *options]
        flags += ["-cl-fp32-correctly-rounded-divide-sqrt"] * bool(exact)
        flags += ["-cl-mad-enable", "-cl-no-signed-zeros"] * fastmath
        context = self._queues[0].context

        def build() -> Any:
            # Drivers have caches of their own, and pyopencl's can leave a stale lock behind.
            return cl.Program(context, text).build(flags, cache_dir=False).all_kernels()[0]

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            return self.call("compile", build)

    def group_limit(self, kernel: Any) -> int:
        size = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return int(self.call("describe a kernel", kernel.get_work_group_info, size, self.device))

    def _allocate(self, size: int) -> Any:
        context, flags = self._queues[0].context, cl.mem_flags.READ_WRITE
        return self.call(f"allocate {size:,} bytes", cl.Buffer, context, flags, size)

    def _free(self, handle: Any) -> None:
        self.call("free memory", handle.release)

    def _upload(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        def copy() -> None:  # a blocking write may return before other queues can see it
            cl.enqueue_copy(self._queues[1], buffer.handle, data, dst_offset=offset).wait()

        self.call("receive data", copy)

    def _download(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        queue = self._queues[1]
        self.call("return data", cl.enqueue_copy, queue, data, buffer.handle, src_offset=offset)

    def clear(self, buffer: Buffer) -> None:
        fill, queue = cl.enqueue_fill_buffer, self._queues[0]
        self.call("clear memory", fill, queue, buffer.handle, bytes(8), 0, buffer.size)

    def launch(self, kernel: Any, buffers: list[Buffer], words: bytes, shape: Shape) -> None:
        arguments = [buffer.handle for buffer in buffers] + [words] * bool(words)
        if shape.shared_bytes:
            arguments.append(cl.LocalMemory(shape.shared_bytes))
        grid = tuple(map(operator.mul, shape.counts, shape.group))
        self.enqueue(kernel, arguments, grid, shape.group)

    def enqueue(
        self,
        kernel: Any,
        arguments: list[Any],
        grid: tuple[int, ...],
        group: tuple[int, ...] | None,
    ) -> None:
        def start() -> None:
            kernel.set_args(*arguments)
            cl.enqueue_nd_range_kernel(queue, kernel, grid, group)

        queue = self._queues[0]
        with self.lock:
            self.call("launch a kernel", start)

    def finish(self) -> None:
        self.call("finish a kernel", self._queues[0].finish)

    def collect(self, mailbox: Buffer, size: int) -> bytes:
        mail = bytearray(size)
        self.call("finish a kernel", cl.enqueue_copy, self._queues[0], mail, mailbox.handle)
        return bytes(mail)
