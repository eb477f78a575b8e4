"""Carries out one call: whole, split or in batches, and elsewhere if a device fails."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from typing import Any

from tornado_py.core.errors import DeviceError, TornadoWarning
from tornado_py.core.graph import HOST, Choice, Choices
from tornado_py.core.report import Event
from tornado_py.devices.device import Device
from tornado_py.devices.memory import (
    DataLostError,
    DeviceFaultError,
    Journal,
    Use,
    claim_for_host,
    span,
)
from tornado_py.runtime import threads
from tornado_py.runtime.estimates import Estimates
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.runtime import Runtime


class Execution:
    """Without `failover`, a device's fault is an error. `ran` is where the call ended up."""

    def __init__(
        self, job: Job, step: Step, runtime: Runtime, journal: Journal, failover: bool
    ) -> None:
        self._job, self._step, self._journal = job, step, journal
        self._runtime, self._platform = runtime, runtime.platform
        self._failover = failover
        self.ran: dict[Choice, None] = {}

    def run(self, choices: Choices) -> Any:
        try:
            if len(choices) > 1 and self._can_split(choices):
                return self._split(choices)
            return self._job.arguments.result(
                self._somewhere(
                    replace(choices[0], share=None) if choices[0].share else choices[0], self._whole
                )
            )
        except DataLostError as error:
            self._platform.faults.setdefault(error.device, str(error))
            raise

    def _can_split(self, choices: Choices) -> bool:
        if self._job.division is None:
            message = f"task `{self._journal.task}` runs whole on `{choices[0].device}`: it cannot be split, because {self._job.indivisible}"
            warnings.warn(message, TornadoWarning, stacklevel=2)
        return self._job.division is not None

    def _somewhere(self, choice: Choice, action: Callable[[Device, Choice], Any]) -> Any:
        journal, faults = self._journal, self._platform.faults
        if not (self._failover and choice.device in faults):
            try:
                result = action(self._platform.device(choice.device), choice)
            except DeviceFaultError as fault:
                if not self._failover:
                    raise
                faults[choice.device] = str(fault)
                warnings.warn(
                    f"{fault}. Its tasks run elsewhere from now on", TornadoWarning, stacklevel=2
                )
            else:
                self.ran[choice] = None
                return result
        detail = f"task `{journal.task}` ran elsewhere, because {faults[choice.device]}"
        journal.events.append(
            Event("fault", journal.task, choice.device, journal.now(), journal.now(), 0, detail)
        )
        return self._somewhere(Choice(self._platform.cpu.id, choice.share), action)

    def _learning(
        self, device: Device, choice: Choice, share: float, action: Callable[[Journal], Any]
    ) -> Any:
        own = replace(self._journal, events=[])
        try:
            result = action(own)
        finally:
            self._journal.events += own.events
        if not any(event.kind == "compile" for event in own.events):  # a first run is not typical
            seconds = sum(event.seconds for event in own.events if event.kind == "task")
            size = max(self._step.node.work.size * share, 1)
            self._runtime.costs.record(
                self._job.code.on(device).key, device.info, choice.cores, size, seconds
            )
        return result

    def _whole(self, device: Device, choice: Choice) -> Any:
        job = self._job
        if _fits(device, job.uses):
            return self._learning(
                device, choice, 1, lambda journal: job.run(device, choice, journal)
            )
        if job.division is None:
            raise self._too_large(
                device, job.uses, f"and it cannot run in batches, because {job.indivisible}"
            )
        claim_for_host(job.uses, self._journal)
        return self._range(choice, 0, job.division.trips)

    def _too_large(self, device: Device, uses: list[Use], detail: str) -> DeviceError:
        size = sum(span(use) for use in uses)
        return DeviceError(
            f"`{device.id}` cannot hold the {size:,} bytes of task `{self._journal.task}`, {detail}"
        )

    def _split(self, choices: Choices) -> None:
        job = self._job
        assert job.division
        if choices[0].share is None:
            estimates = Estimates(
                {self._step.node.name: self._step}, self._platform, self._runtime.costs
            )
            speeds = [
                1 / estimates.seconds(self._step.node, c.device, c.cores) + 1e-9 for c in choices
            ]
            choices = tuple(
                replace(c, share=speed / sum(speeds))
                for c, speed in zip(choices, speeds, strict=True)
            )
        trips, count = job.division.trips, len(choices)
        least = int(trips >= count)  # a device that gets nothing would never be measured
        reach = itertools.accumulate(choice.share or 0 for choice in choices[:-1])
        cuts = [
            0,
            *(
                round(share * (trips - least * count)) + least * k
                for k, share in enumerate(reach, 1)
            ),
            trips,
        ]
        claim_for_host(job.uses, self._journal)
        parts = [
            (choice, *limits)
            for choice, limits in zip(choices, itertools.pairwise(cuts), strict=True)
        ]
        others = [threads.crew("part").submit(self._range, *part) for part in parts[1:]]
        try:
            self._range(*parts[0])
            for other in others:
                other.result()
        except BaseException:
            self._journal.cancelled.set()
            raise
        finally:
            wait(others)
        order = [choice.device for choice in choices]
        shares: dict[Choice, float] = {}
        for choice in sorted(self.ran, key=lambda c: (*order, c.device).index(c.device)):
            key = replace(choice, share=None)
            shares[key] = shares.get(key, 0) + (choice.share or 0)
        self.ran = {
            replace(key, share=share if len(shares) > 1 else None): None
            for key, share in shares.items()
        }

    def _range(self, choice: Choice, first: int, last: int) -> None:
        """Runs some iterations, in as many batches as the device's memory needs."""
        job, device = self._job, self._platform.device(choice.device)
        assert job.division
        trips, size = max(job.division.trips, 1), max(last - first, 1)
        while not _fits(device, job.part_uses(first, first + size)) or not _fits(
            device, job.part_uses(max(last - size, first), max(last, first + 1))
        ):
            if size == 1:
                raise self._too_large(
                    device, job.part_uses(first, first + 1), "even one iteration at a time"
                )
            size = (size + 1) // 2
        for start in range(first, max(last, first + 1), size):
            stop = min(start + size, last)

            def batch(device: Device, choice: Choice, start: int = start, stop: int = stop) -> None:
                self._learning(
                    device,
                    choice,
                    (stop - start) / trips,
                    lambda journal: job.run_part(device, choice, journal, start, stop),
                )

            self._somewhere(choice, batch)


def _fits(device: Device, uses: list[Use]) -> bool:
    return device.info.memory == HOST or device.fits([span(use) for use in uses])
