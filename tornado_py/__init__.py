"""A managed heterogeneous runtime for Python: plain functions on SIMD cores and GPUs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tornado_py.core.errors import (
    BudgetError,
    CompileError,
    DeviceError,
    TornadoError,
    TornadoWarning,
)
from tornado_py.core.loops import prange

if TYPE_CHECKING:
    from tornado_py.api.compiler_options import compiler_options
    from tornado_py.api.fixed import Fixed
    from tornado_py.api.measure import Measurement, measure
    from tornado_py.api.schedule import Schedule, TaskSchedule, schedule
    from tornado_py.api.task import Task, host, task
    from tornado_py.core.graph import Choice
    from tornado_py.core.plan import Plan
    from tornado_py.core.report import Report
    from tornado_py.devices.platform import Platform
    from tornado_py.policies.baselines import Eft, Etf, Met, Ondemand
    from tornado_py.policies.big_little import BigLittle
    from tornado_py.policies.budget import Dvfs, PowerBudget
    from tornado_py.policies.energy import Deadline, Energy
    from tornado_py.policies.performance import Latency, Performance
    from tornado_py.policies.policy import Policy
    from tornado_py.power.frequency import FrequencyControl
    from tornado_py.power.meter import Meter
    from tornado_py.runtime.array import Array, zeros
    from tornado_py.runtime.runtime import Runtime

__version__ = "0.1.0"

# Loaded on first use, so that the command starts without NumPy and LLVM.
_HOMES = {
    "api.compiler_options": ("compiler_options",),
    "api.fixed": ("Fixed",),
    "api.measure": ("Measurement", "measure"),
    "api.schedule": ("Schedule", "TaskSchedule", "schedule"),
    "api.task": ("Task", "host", "task"),
    "core.graph": ("Choice",),
    "core.plan": ("Plan",),
    "core.report": ("Report",),
    "devices.platform": ("Platform",),
    "policies.baselines": ("Eft", "Etf", "Met", "Ondemand"),
    "policies.big_little": ("BigLittle",),
    "policies.budget": ("Dvfs", "PowerBudget"),
    "policies.energy": ("Deadline", "Energy"),
    "policies.performance": ("Latency", "Performance"),
    "policies.policy": ("Policy",),
    "power.frequency": ("FrequencyControl",),
    "power.meter": ("Meter",),
    "runtime.array": ("Array", "zeros"),
    "runtime.runtime": ("Runtime",),
}

__all__ = [
    "Array",
    "BigLittle",
    "BudgetError",
    "Choice",
    "CompileError",
    "Deadline",
    "DeviceError",
    "Dvfs",
    "Eft",
    "Energy",
    "Etf",
    "Fixed",
    "FrequencyControl",
    "Latency",
    "Measurement",
    "Met",
    "Meter",
    "Ondemand",
    "Performance",
    "Plan",
    "Platform",
    "Policy",
    "PowerBudget",
    "Report",
    "Runtime",
    "Schedule",
    "Task",
    "TaskSchedule",
    "TornadoError",
    "TornadoWarning",
    "compiler_options",
    "host",
    "measure",
    "prange",
    "schedule",
    "task",
    "zeros",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
