"""The processor that machine code is made for."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM spells them: "+avx2,-avx512f"

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def vector_bits(self) -> int:
        return 512 if self.has_mask_registers else 256 if self.has("avx2") else 128

    @property
    def has_mask_registers(self) -> bool:
        return self.has("avx512bw")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def has_fma(self) -> bool:
        return self.has("fma") or not self.is_x86


@cache
def host_target() -> Target:
    """This machine, or what Numba's own variables say to compile for."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu == "generic" else None)
    if features is None:
        try:
            features = llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot tell on some ARM systems
            features = ""
    return Target(llvm.get_process_triple(), cpu, features)
