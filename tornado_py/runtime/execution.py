"""Carries out one call: whole, split or in batches, and elsewhere if a device fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import Any

from tornado_py.core.errors import DeviceError, warn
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
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.estimates import Estimates
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.permit import Permit
from tornado_py.runtime.runtime import Runtime


class _TooLargeError(DeviceError):
    """The device is sound, but this call does not fit in its memory."""


class Execution:
    """Without `failover`, a device's fault is an error."""

    def __init__(
        self,
        job: Job,
        step: Step,
        runtime: Runtime,
        journal: Journal,
        failover: bool,
        permit: Permit | None = None,
    ) -> None:
        self._job, self._step, self._journal = job, step, journal
        self._runtime, self._platform = runtime, runtime.platform
        self._failover, self._permit = failover, permit
        self._done: list[tuple[Choice, float]] = []  # with the share of the iterations

    def run(self, choices: Choices) -> Any:
        first = choices[0]
        device = self._platform.device(first.device)
        on_host = len(choices) == 1 and device.info.memory == HOST
        try:
            with Claim.of(self._job.uses, on_host):
                if on_host and device is self._platform.cpu:  # which has nowhere to fail over to
                    whole_run = partial(self._job.run, device, first)
                    return self._job.arguments.result(self._measured(device, first, 1, whole_run))
                if len(choices) > 1 and self._can_split(choices):
                    return self._in_host_memory(partial(self._split, choices))
                whole = replace(first, share=None) if first.share else first
                return self._job.arguments.result(self._somewhere(whole, self._whole))
        except DataLostError as error:
            self._platform.faults.setdefault(error.device, str(error))
            raise

    def _can_split(self, choices: Choices) -> bool:
        division = self._job.division
        if division is None and self._step.node.pinned:
            message = (
                f"task `{self._journal.task}` runs whole on `{choices[0].device}`: "
                f"it cannot be split, because {self._job.indivisible}"
            )
            warn(message)
        return division is not None and division.trips > 0

    def _somewhere(self, choice: Choice, action: Callable[[Device, Choice], Any]) -> Any:
        journal, faults = self._journal, self._platform.faults
        reason = faults.get(choice.device) if self._failover else None
        if reason is None:
            try:
                return action(self._platform.device(choice.device), choice)
            except _TooLargeError as error:
                if not self._failover or self._step.node.pinned:
                    raise DeviceError(str(error)) from None
                reason = str(error)
            except DeviceFaultError as fault:
                # A host task may pass on the fault of a device that it used itself.
                if not self._failover or fault.device != choice.device:
                    raise
                reason = faults[choice.device] = str(fault)
                message = f"{fault}. Its tasks run elsewhere from now on"
                warn(message)
        detail, now = f"task `{journal.task}` ran elsewhere, because {reason}", journal.now()
        journal.events.append(Event("fault", journal.task, choice.device, now, now, 0, detail))
        cpu = self._platform.cpu
        return action(cpu, self._permit.fallback() if self._permit else Choice(cpu.id))

    def _measured(
        self, device: Device, choice: Choice, share: float, action: Callable[[Journal], Any]
    ) -> Any:
        """Runs a share of the iterations, and tells the cost table how long that took."""
        shared = self._journal
        own, environment = shared.apart(), self._platform.environment
        try:
            if self._permit:
                own.draw = self._permit.draw(choice, share)
                with environment.admitted(own.draw, own.events):
                    environment.tune(device.info, choice)
                    result = action(own)
            else:
                environment.tune(device.info, choice)
                result = action(own)
        finally:
            if choice.cores or choice.frequency:
                own.events = [_with_setting(event, choice) for event in own.events]
            shared.events.extend(own.events)
        self._done.append((choice, share))
        seconds, compiled = 0.0, False
        for event in own.events:
            seconds += event.seconds if event.kind == "task" else 0
            compiled |= event.kind == "compile"
        key, size = self._job.code.on(device).key, max(self._step.node.work.size * share, 1)
        if choice.frequency:  # the table is for the fastest clock
            seconds /= self._platform.power(device.id).slowdown(choice.frequency)
        self._runtime.costs.record(key, device.info, choice.cores, size, seconds, compiled)
        return result

    def _whole(self, device: Device, choice: Choice) -> Any:
        job = self._job
        if _fits(device, job.uses):
            return self._measured(device, choice, 1, partial(job.run, device, choice))
        if job.division is None:
            detail = f"and it cannot run in batches, because {job.indivisible}"
            raise self._too_large(device, job.uses, detail)
        return self._in_host_memory(partial(self._batches, 0, job.division.trips, device, choice))

    def _too_large(self, device: Device, uses: list[Use], detail: str) -> _TooLargeError:
        size = sum(span(use) for use in uses)
        return _TooLargeError(
            f"`{device.id}` cannot hold the {size:,} bytes of task `{self._journal.task}`, {detail}"
        )

    def _in_host_memory(self, parts: Callable[[], None]) -> None:
        claim_for_host(self._job.uses, self._journal)
        try:
            parts()
        finally:  # a device may have copied a buffer for one view while another was being written
            claim_for_host(self._job.uses, self._journal)

    def _weights(self, choices: Choices) -> list[float]:
        if choices[0].share:
            return [choice.share or 0 for choice in choices]
        node = self._step.node
        estimates = Estimates({node.name: self._step}, self._platform, self._runtime.costs)
        return [1 / estimates.seconds(node, c.device, c.cores, c.frequency) + 1e-9 for c in choices]

    def _split(self, choices: Choices) -> None:
        assert self._job.division
        cuts = _cuts(self._job.division.trips, self._weights(choices))
        own, *rest = (
            partial(self._somewhere, choice, partial(self._batches, first, last))
            for choice, (first, last) in zip(choices, itertools.pairwise(cuts), strict=True)
            if first < last
        )
        crew = threads.crew("part") if self._platform.environment.threaded else threads.IN_TURN
        others = [crew.submit(part) for part in rest]
        try:
            try:
                own()
            except Exception:
                wait(others)
                raise
            wait(others)
        except KeyboardInterrupt:
            self._journal.cancelled.set()
            wait(others)
            raise
        for other in others:
            other.result()
        order = [choice.device for choice in choices]
        self._done.sort(key=lambda done: [*order, done[0].device].index(done[0].device))

    def _batches(self, first: int, last: int, device: Device, choice: Choice) -> None:
        """Runs some iterations, in as many batches as the device's memory needs."""
        job = self._job
        assert job.division
        size = max(last - first, 1)
        while True:
            ranges = [(start, min(start + size, last)) for start in range(first, last, size)]
            if all(_fits(device, job.part_uses(*limits)) for limits in ranges):
                break
            if size == 1:
                uses = job.part_uses(first, first + 1)
                raise self._too_large(device, uses, "even one iteration at a time")
            size = (size + 1) // 2
        for start, stop in ranges:
            self._somewhere(choice, partial(self._batch, start, stop))

    def _batch(self, first: int, last: int, device: Device, choice: Choice) -> None:
        assert self._job.division
        share = (last - first) / self._job.division.trips
        part = partial(
            self._job.run_part, device, replace(choice, share=share), first=first, last=last
        )
        self._measured(device, choice, share, part)

    @property
    def ran(self) -> Choices:
        """Where the call ended up, with the share that each device really took."""
        if len(self._done) == 1 and self._done[0][0].share is None:
            return (self._done[0][0],)
        shares: dict[str, float] = {}
        chosen = {choice.device: choice for choice, _ in self._done}
        for choice, share in self._done:
            shares[choice.device] = shares.get(choice.device, 0) + share
        return tuple(
            replace(chosen[device], share=share if len(shares) > 1 else None)
            for device, share in shares.items()
        ) or (Choice(self._platform.cpu.id),)


def _with_setting(event: Event, choice: Choice) -> Event:
    """Unless the device has said what it really used."""
    if event.kind != "task" or event.cores:
        return event
    return event._replace(cores=choice.cores, frequency=choice.frequency)


def _cuts(trips: int, weights: list[float]) -> list[int]:
    """Where the parts of a split begin and end."""
    least = int(trips >= len(weights))  # a device that gets nothing would never be measured
    spare = trips - least * len(weights)
    reaches = list(itertools.accumulate(weights))
    return [0, *(round(r / reaches[-1] * spare) + least * k for k, r in enumerate(reaches, 1))]


def _fits(device: Device, uses: list[Use]) -> bool:
    return device.info.memory == HOST or device.fits([span(use) for use in uses])
