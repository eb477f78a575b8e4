"""Jobs that hand over to other jobs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from tornado_py.core.graph import Choice, Work
from tornado_py.devices.device import Device
from tornado_py.devices.memory import Journal, claim_for_host
from tornado_py.jit.frontend.inputs import is_addressable
from tornado_py.jit.program import NDArray
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.jobs import Code, Job, map_arrays

T = TypeVar("T")


OPENCL_GPU = "gpu, in OpenCL C"  # the kind of a variant that a CUDA device cannot take


def variant_for(device: Device, variants: Mapping[str, T], default: T) -> T:
    gpu_kinds = ["gpu"] if device.info.kind == "cuda" else ["gpu", OPENCL_GPU]
    kinds = (device.id, *gpu_kinds * device.info.is_gpu, device.info.kind)
    return next((variants[kind] for kind in kinds if kind in variants), default)


class _VariantCode(Code):
    def __init__(self, default: Code, variants: dict[str, Code]) -> None:
        self.key = default.key
        self.host_only = all(code.host_only for code in (default, *variants.values()))
        self._default, self._variants = default, variants

    def refusal(self, device: Device) -> str:
        chosen = self.on(device)
        return chosen.refusal(device) if chosen is self._default else chosen.obstacle(device)

    def obstacle(self, device: Device) -> str:
        return self.on(device).obstacle(device)

    def is_ready(self, device: Device) -> bool:
        return self.on(device).is_ready(device)

    def prepare(self, device: Device, ranged: bool = False) -> None:
        self.on(device).prepare(device)

    def on(self, device: Device) -> Code:
        return variant_for(device, self._variants, self._default)


class VariantJob(Job):
    """Has another implementation for some kinds of device."""

    indivisible = "it has variants"

    def __init__(self, default: Job, variants: dict[str, Job]) -> None:
        self._default, self._variants = default, variants
        self.code = _VariantCode(default.code, {kind: job.code for kind, job in variants.items()})
        self.arguments, self.returns = default.arguments, default.returns
        self.opaque = any(job.opaque for job in (default, *variants.values()))

    def measure(self) -> tuple[Work, bool]:
        return self._default.measure()[0], False

    def is_current(self) -> bool:
        return all(job.is_current() for job in (self._default, *self._variants.values()))

    def run(self, device: Device, choice: Choice, journal: Journal) -> Any:
        return variant_for(device, self._variants, self._default).run(device, choice, journal)


class StagedJob(Job):
    """Works on copies of arrays that are byte-swapped or not aligned."""

    indivisible = "an array is byte-swapped or not aligned"

    def __init__(self, arguments: Arguments, bind: Callable[[Arguments], Job]) -> None:
        self.arguments = arguments
        self._copies: dict[int, NDArray] = {}
        self._inner = bind(Arguments(map_arrays(self._stand_in, arguments.values)))
        self.code, self.returns = self._inner.code, self._inner.returns
        originals = {id(copy): arguments.uses[key].array for key, copy in self._copies.items()}
        for key, use in self._inner.arguments.uses.items():
            arguments.use(originals.get(key, use.array), use.written)
        for key in self._copies:
            staged = arguments.uses[key]
            if staged.written and not staged.array.flags.writeable:
                raise ValueError("the task writes to an array that is read-only")
            for other in self.uses:
                if (
                    other is not staged
                    and (staged.written or other.written)
                    and np.shares_memory(staged.array, other.array)
                ):
                    raise ValueError(
                        "a byte-swapped or unaligned array overlaps another argument; pass a copy"
                    )

    def _stand_in(self, array: NDArray) -> NDArray:
        if is_addressable(array):
            return array
        return self._copies.setdefault(
            id(array), np.empty(array.shape, array.dtype.newbyteorder("=").name)
        )

    def measure(self) -> tuple[Work, bool]:
        return self._inner.measure()[0], False

    def is_current(self) -> bool:
        return self._inner.is_current()

    def run(self, device: Device, choice: Choice, journal: Journal) -> Any:
        uses = self.arguments.uses
        claim_for_host(self.uses, journal)
        for key, copy in self._copies.items():
            copy[...] = uses[key].array
        result = self._inner.run(device, choice, journal)
        for key, copy in self._copies.items():
            if uses[key].written:
                uses[key].array[...] = copy
        originals = {id(copy): uses[key].array for key, copy in self._copies.items()}
        return map_arrays(lambda array: originals.get(id(array), array), result)
