"""Runs a program whose host part is machine code that asks for each kernel in turn."""

from __future__ import annotations

import ctypes
import math
import operator
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pyopencl as cl

from tornado_py.devices.executable import Executable, Host
from tornado_py.devices.memory import Journal, Storage, Use, address_of
from tornado_py.devices.opencl.driver import Driver
from tornado_py.jit.codegen.frame import WORD
from tornado_py.jit.codegen.llvm_module import Sites
from tornado_py.jit.codegen.opencl_c import STATUS_HEADER, Grid, KernelText
from tornado_py.jit.ir import WRITE_OPS, Node
from tornado_py.jit.ops import OPS
from tornado_py.jit.program import NDArray, Program

_GROUP_SHAPES = {1: (256,), 2: (64, 4), 3: (64, 4, 1)}
_GROUPS_PER_CORE = 8  # for reductions, whose work items each take many iterations
_WORTH_AN_EXACT_GRID = 2**16  # work items, since it is another kernel to compile
_REMEMBERED_LAUNCHES = 32
_LONGEST_AXIS = 65535  # in work-groups, on the second and third axes of some GPUs


def _usual_grid(node: Node) -> Grid:
    return Grid.STRIDED if node.attr.reductions else Grid.COVERING


def kernel_texts(program: Program) -> list[KernelText]:
    sites = Sites(program)
    nodes = (node for node in program.body.walk() if node.op == "offload")
    return [KernelText(node, sites.number, _usual_grid(node)) for node in nodes]


class _Kernel:
    def __init__(self, node: Node, sites: Sites, driver: Driver, options: list[str]) -> None:
        self.node = node
        self._sites, self._driver, self._options = sites, driver, options
        self._built: dict[Grid, tuple[Any, int]] = {}
        # Most launches repeat an earlier frame's.
        self.shape = lru_cache(_REMEMBERED_LAUNCHES)(self._shape)
        self.constants = lru_cache(_REMEMBERED_LAUNCHES)(self._constants)
        body = node.blocks[0]
        self.pointers = [
            (k, value) for k, value in enumerate(body.captures()) if value.type.element
        ]
        written = {n.args[0] for n in body.walk() if n.op in WRITE_OPS}
        chosen = any(pointer.op != "alloc" and body.defines(pointer) for pointer in written)
        self.written = {value for _, value in self.pointers if chosen or value in written}
        self.has_checks = any(n.op == "check" and n.attr.error for n in body.walk())
        if not node.attr.is_rare:
            self.built(_usual_grid(node))

    def built(self, grid: Grid) -> tuple[Any, int]:
        """The driver's kernel, and the largest work-group that it can have."""
        if grid not in self._built:
            kernel = self._driver.compile(
                KernelText(self.node, self._sites.number, grid).text, *self._options
            )
            room = self._driver.device.local_mem_size // (WORD * len(self.node.results) + 1)
            self._built[grid] = kernel, max(min(self._driver.group_limit(kernel), room), 1)
        return self._built[grid]

    def _constants(self, *words: int) -> Any:
        return self._driver.small_buffer(np.array([*words, 0], np.int64))

    def _shape(self, independent: bool, *sizes: int) -> tuple[Any, tuple[int, ...], list[int]]:
        """The kernel, the shape of a work-group and the number of groups on each axis."""
        device, reduces = self._driver.device, bool(self.node.attr.reductions)
        if not (sizes and independent):
            return self.built(Grid.STRIDED if sizes else Grid.COVERING)[0], (1,), [1]
        kernel, limit = self.built(_usual_grid(self.node))
        group = list(map(min, _GROUP_SHAPES[len(sizes)], device.max_work_item_sizes))
        while math.prod(group) > limit:
            group[max(axis for axis, size in enumerate(group) if size > 1)] //= 2
        counts = [max(1, -(-size // width)) for size, width in zip(sizes, group, strict=True)]
        most = _GROUPS_PER_CORE * device.max_compute_units
        if reduces or max(counts[1:], default=0) > _LONGEST_AXIS or counts[0] * group[0] >= 2**30:
            kernel, strided_limit = self.built(Grid.STRIDED)
            group = group if math.prod(group) <= strided_limit else [1] * len(group)
            for axis in reversed(range(len(counts))):
                counts[axis] = min(counts[axis], most)
                most = max(most // counts[axis], 1)
        elif device.type & cl.device_type.CPU and math.prod(sizes) >= _WORTH_AN_EXACT_GRID:
            if all(
                size > 0 and size % width == 0 for size, width in zip(sizes, group, strict=True)
            ):
                kernel = self.built(Grid.EXACT)[0]
        return kernel, tuple(group), counts


class GeneratedCode:
    def __init__(self, program: Program, driver: Driver) -> None:
        self.executable = Executable(program)
        module = self.executable.module
        options = ["-cl-mad-enable", "-cl-no-signed-zeros"] * program.options.fastmath
        self.kernels = {
            number: _Kernel(request.node, module.sites, driver, options)
            for number, request in enumerate(module.requests)
            if request.node.op == "offload"
        }

    def run(
        self,
        driver: Driver,
        args: tuple[Any, ...],
        uses: list[Use],
        touched: list[Use],
        journal: Journal,
    ) -> Any:
        return self.executable.run(args, _Launcher(self, driver, uses, touched, journal))


class _Launcher(Host):
    def __init__(
        self,
        code: GeneratedCode,
        driver: Driver,
        uses: list[Use],
        touched: list[Use],
        journal: Journal,
    ) -> None:
        super().__init__(code.executable, journal)
        self._code, self._driver, self._touched = code, driver, touched
        self._uses: dict[int, list[Use]] = {}
        for use in sorted(uses, key=lambda use: not use.array.size):
            address = address_of(use.array) if use.address is None else use.address
            self._uses.setdefault(address, []).append(use)

    def release(self, address: int) -> None:
        super().release(address)
        del self._uses[address]

    def collect(self, address: int) -> None:
        super().collect(address)
        storage = self._uses[address][0].storage
        assert storage
        storage.to_host(self.journal)

    def serve(self, number: int, words: ctypes.Array[ctypes.c_int64]) -> None:
        if number in self._code.kernels:
            self._launch(self._code.kernels[number], words)
        else:
            super().serve(number, words)
            array = self.allocations[words[0]][1]
            self._uses[words[0]] = [Use(array, True, Storage([array], blank=True))]

    def _launch(self, kernel: _Kernel, words: ctypes.Array[ctypes.c_int64]) -> None:
        driver, node, executable = self._driver, kernel.node, self._code.executable
        independent, *sizes = words[: len(node.args)]
        captured = words[len(node.args) :]
        buffers, written = [], []
        for word, pointer in kernel.pointers:
            address = captured[word]
            uses = self._uses.get(address) or [Use(np.empty(0), False, Storage([np.empty(0)]))]
            storage = uses[0].storage
            assert storage and pointer.type.element
            buffers.append(storage.on(driver, self.journal))
            captured[word] = (address - storage.base) // pointer.type.element.dtype.itemsize
            if pointer in kernel.written:
                written += [(address, use) for use in uses if use.written]
        built, group, counts = kernel.shape(bool(independent & 1), *sizes)
        status = np.zeros(STATUS_HEADER + len(executable.module.sites.all), np.int64)
        partials = np.zeros((math.prod(counts), len(node.results)), np.int64)
        on_status = driver.small_buffer(status) if kernel.has_checks else None
        on_partials = driver.small_buffer(partials) if node.results else None
        buffers += [kernel.constants(*captured), on_status, on_partials]
        if node.attr.reductions:
            buffers.append(cl.LocalMemory(WORD * len(node.results) * math.prod(group)))
        driver.launch(built, buffers, tuple(map(operator.mul, counts, group)), group)
        for address, use in written:
            if address in self.allocations and use.storage:
                use.storage.written(driver.id, use.array)
            elif not any(use is other for other in self._touched):
                self._touched.append(use)
        if on_status:
            driver.download(on_status, 0, status)
            self._report(status)
        if on_partials:
            driver.download(on_partials, 0, partials)
            self._combine(node, partials, np.frombuffer(memoryview(words), np.int64))

    def _report(self, status: NDArray) -> None:
        executable = self._code.executable
        sites = executable.module.sites.all
        for number in np.flatnonzero(status[STATUS_HEADER:]):
            executable.report(sites[number])
        if status[0]:
            executable.report(sites[status[0] - 1], *status[1:STATUS_HEADER].tolist())

    @staticmethod
    def _combine(node: Node, partials: NDArray, words: NDArray) -> None:
        for k, result in enumerate(node.results):
            dtype = result.type.dtype
            step = WORD // dtype.itemsize
            column = partials.view(dtype)[:, k * step]
            op = node.attr.reductions[k] if len(column) > 1 else None
            with np.errstate(all="ignore"):
                if op == "add":
                    total = column.sum(dtype=np.float64 if result.type.is_float else dtype)
                else:
                    total = reduce(OPS[op].evaluate, column) if op else column[0]
                words.view(dtype)[k * step] = total
