"""All that a worker needs to know of one trial."""

from __future__ import annotations

import inspect
import numbers
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tornado_py as tp
from tornado_py.explore import user_code
from tornado_py.explore.built_in import BUILT_IN
from tornado_py.explore.configuration import CompilerOptions, Configuration
from tornado_py.explore.schema import HOST, Arrivals

Metric = float | int | bool | str | None
Metrics = dict[str, Metric]
PROVIDED = ("data", "seed", "runtime")
"""The parameters that a workload gets by naming them."""


def seed_globally(seed: int) -> None:
    """For code that draws from the generators that Python and NumPy share."""
    random.seed(seed)
    np.random.seed(seed)


@dataclass(frozen=True)
class Workload:
    """What is computed, on whichever board. Equal ones share a recording."""

    source: str | user_code.Reference
    data: Path | None
    parameters: dict[str, Any]
    compiler: CompilerOptions
    seed: int
    warmup: int
    count: int | None  # of the frames after those

    def function(self) -> Any:
        """Loaded afresh, if it is the user's."""
        return (
            BUILT_IN[self.source] if isinstance(self.source, str) else user_code.load(self.source)
        )

    def frames(self, function: Any, runtime: tp.Runtime, metrics: Metrics) -> Iterator[None]:
        """Runs one more frame at each step, and starts again if it runs out before `count`."""
        wanted = inspect.signature(function).parameters
        provided = dict(zip(PROVIDED, (self.data, self.seed, runtime), strict=True))
        given = {name: v for name, v in provided.items() if name in wanted and v is not None}
        least, done = self.warmup + (self.count or 1), 0
        while done < least:
            before = done
            for _ in _one_run(function(**given, **self.parameters), metrics):
                yield
                done += 1
                if self.count and done == least:
                    return
            if done == before:
                raise ValueError("the workload ended without yielding a frame")


def _one_run(result: Any, metrics: Metrics) -> Iterator[None]:
    """A plain function has run its one frame by now."""
    is_stepped = isinstance(result, (Iterator, *BUILT_IN.values()))
    steps = iter(result if is_stepped else [result])
    while True:
        try:
            metrics |= _checked(next(steps))
        except StopIteration as end:
            metrics |= _checked(end.value)
            return
        yield


def _checked(given: Any) -> Metrics:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise TypeError(f"a workload gives a dict of metrics or None, not {type(given).__name__}")
    metrics: Metrics = {}
    for name, value in given.items():
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, numbers.Real | str | None):
            raise TypeError(
                f"metric `{name}` should be a number or text, not {type(value).__name__}"
            )
        if isinstance(value, numbers.Real) and not isinstance(value, int):
            value = float(value) if np.isfinite(float(value)) else None
        metrics[str(name)] = value
    return metrics


@dataclass(frozen=True)
class Application:
    """A workload, and when its frames are due. Without `arrivals` they run back to back."""

    name: str
    workload: Workload
    arrivals: Arrivals | None
    trace: tuple[float, ...]
    deadline: float | None


@dataclass(frozen=True)
class Trial:
    """Applications that share the board of a configuration."""

    applications: tuple[Application, ...]
    configuration: Configuration
    seed: int

    @property
    def is_real(self) -> bool:
        """Whether it times real hardware."""
        return self.configuration.board == HOST
