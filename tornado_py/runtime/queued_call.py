"""Repeats a call that has run on an accelerator, without waiting for the calls before it."""

from __future__ import annotations

from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.devices.accelerator.device import Accelerator
from tornado_py.devices.accelerator.generated import Script
from tornado_py.devices.memory import DeviceFaultError, Journal, Use, span
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.frame import Frame
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.shortcuts import LONG_TASK

_TIMED_EVERY = 32  # runs; only a task that runs alone can be timed


class QueuedCall:
    """A call under its name in a schedule, and the choices that it ran with."""

    def __init__(self, name: str, job: CompiledJob, choices: Choices, device: Accelerator) -> None:
        self.name, self._choices, self._device = name, choices, device
        self.version = job.version
        self._code = job.version.built(device, Journal())
        self._seconds = 1.0
        self._runs = self._learnt_at = 0

    @staticmethod
    def after(name: str, job: Job, choices: Choices, frame: Frame) -> QueuedCall | None:
        """If the job has just run in the frame, whole and on an accelerator."""
        platform = frame.runtime.platform
        if len(choices) > 1 or name not in frame.report.values or not frame.is_clear:
            return None
        device = platform.device(choices[0].device)
        if not (isinstance(job, CompiledJob) and isinstance(device, Accelerator)):
            return None
        is_plain = frame.report.plan[name] == choices and not platform.power(device.id).frequencies
        fits = device.fits([span(use) for use in job.uses])
        return QueuedCall(name, job, choices, device) if is_plain and fits else None

    def new_script(self) -> Script:
        return Script(self._code)

    def run(
        self,
        values: tuple[Any, ...],
        uses: list[Use],
        frame: Frame,
        deferred: bool,
        script: Script | None,
    ) -> Any:
        """NotImplemented if it has to go the long way. A deferred call's error waits.

        A script must always come with the very same values.
        """
        name, device, alone = self.name, self._device, self._runs % _TIMED_EVERY == 0
        if alone:
            frame.settle()
        backlog = frame.backlog_on(device)
        if not frame.is_clear or device.id in frame.runtime.platform.faults:
            return NotImplemented
        frame.report.plan[name] = self._choices
        wait, journal = alone or self.version.returns or not deferred, frame.journal(name)
        alone |= wait and self._seconds > LONG_TASK and not backlog.entries
        code = script or self._code
        try:
            with Claim.of(uses, False):
                value = device.submit(code, values, uses, journal, backlog, self._seconds, wait)
        except DeviceFaultError:
            return NotImplemented
        except Exception as error:
            return frame.fail(error, name, deferred)
        self._runs += 1
        if alone:
            self._learn(values, frame)
        frame.report.values[name] = value
        return value

    def _learn(self, values: tuple[Any, ...], frame: Frame) -> None:
        event = next(event for event in reversed(frame.events) if event.kind == "task")
        self._seconds, (work, _) = max(event.seconds, 1e-7), self.version.measure(values)
        runs, self._learnt_at = self._runs - self._learnt_at, self._runs
        frame.runtime.costs.record(
            self.version.key, self._device.info, None, max(work.size, 1), self._seconds, runs=runs
        )
