"""One OpenCL device's context, queue and memory. Turns driver errors into faults."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyopencl as cl

from tornado_py.devices.memory import DeviceFaultError
from tornado_py.jit.program import NDArray

_MOST_IN_FLIGHT = 64  # so that a long loop of launches can be interrupted


class Driver:
    def __init__(self, id: str, device: Any) -> None:
        self.id = id
        self.device = device
        self.lock = threading.RLock()  # a kernel's arguments are shared state
        self._process = os.getpid()
        self._launched = threading.local()  # each thread's unfinished kernels

    @cached_property
    def context(self) -> Any:
        return cl.Context([self.device])

    @cached_property
    def queue(self) -> Any:
        return cl.CommandQueue(self.context)

    @cached_property
    def _transfer_queue(self) -> Any:
        """A queue of their own lets transfers pass other threads' kernels."""
        return cl.CommandQueue(self.context)

    def _copy(self, target: Any, source: Any, **offset: int) -> None:
        with self.lock:
            queue = self._transfer_queue
        self._await_own_kernels()
        cl.enqueue_copy(queue, target, source, **offset).wait()

    def _await_own_kernels(self) -> None:
        events, self._launched.events = getattr(self._launched, "events", []), []
        if events:
            cl.wait_for_events(events)

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        if os.getpid() != self._process:
            raise DeviceFaultError(
                self.id, 'OpenCL cannot be used after a fork; use the "spawn" start method'
            )
        try:
            yield
        except cl.Error as error:
            raise DeviceFaultError(self.id, f"could not {what}: {error}") from None

    def compile(self, text: str, *options: str) -> Any:
        """The first kernel in the text."""
        exact = self.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        flags = [
            "-cl-std=CL1.2",
            "-w",
            *options,
            *["-cl-fp32-correctly-rounded-divide-sqrt"] * bool(exact),
        ]
        with self.doing("compile"), warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            with self.lock:
                context = self.context
            # Drivers have caches of their own, and pyopencl's can leave a stale lock behind.
            return cl.Program(context, text).build(flags, cache_dir=False).all_kernels()[0]

    def allocate(self, size: int) -> Any:
        with self.doing(f"allocate {size:,} bytes"), self.lock:
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def small_buffer(self, data: Any) -> Any:
        with self.doing("allocate"):
            return cl.Buffer(
                self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=data
            )

    def upload(self, buffer: Any, offset: int, data: NDArray) -> None:
        with self.doing("receive data"):
            self._copy(buffer, data, dst_offset=offset)

    def download(self, buffer: Any, offset: int, data: NDArray) -> None:
        with self.doing("return data"):
            self._copy(data, buffer, src_offset=offset)

    def launch(
        self,
        kernel: Any,
        arguments: list[Any],
        grid: tuple[int, ...],
        group: tuple[int, ...] | None,
    ) -> None:
        with self.doing("launch a kernel"), self.lock:
            kernel.set_args(*arguments)
            event = cl.enqueue_nd_range_kernel(self.queue, kernel, grid, group)
        events = vars(self._launched).setdefault("events", [])
        events.append(event)
        if len(events) >= _MOST_IN_FLIGHT:
            self.finish()

    def finish(self) -> None:
        with self.doing("finish a kernel"):
            self._await_own_kernels()

    def group_limit(self, kernel: Any) -> int:
        with self.doing("describe a kernel"):
            return int(
                kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
            )
