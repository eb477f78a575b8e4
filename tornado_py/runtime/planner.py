"""Asks a policy for plans, checks them, and keeps them for as long as they hold."""

from __future__ import annotations

import heapq
import math
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.graph import Choices, Graph
from tornado_py.core.hardware import CPU
from tornado_py.core.limits import Limit
from tornado_py.core.plan import Plan, State
from tornado_py.devices.platform import Platform
from tornado_py.policies.policy import Policy
from tornado_py.runtime.estimates import Estimates
from tornado_py.runtime.graphs import Recording, Step
from tornado_py.runtime.runtime import Runtime

_PATIENCE = 8  # frames between two plans for which only the costs differ
_THRIFT = 100  # planning that is not urgent may take one part in this many of the time
_MOST_UNFORESEEN = 1000
_PLANNING_SECONDS = 4e-4  # typical, for each task


def checked(step: Step, choices: Choices, platform: Platform) -> Choices:
    """The choices under their devices' own ids, if they can be followed."""
    node = step.node

    def reject(reason: str) -> DeviceError:
        return DeviceError(f"cannot place task `{node.name}`: {reason}")

    found = []
    for choice in choices:
        device = platform.device(choice.device)
        if reason := step.code.refusal(device):
            raise reject(f"`{device.id}` cannot run it, because {reason}")
        limit = device.info.cores if device.info.kind == CPU else 0
        if choice.cores is not None and (
            type(choice.cores) is not int or not 1 <= choice.cores <= limit
        ):
            raise reject(f"`{device.id}` has {limit} cores to choose from, not {choice.cores}")
        if choice.frequency is not None:
            steps, mhz = platform.power(device.id).frequencies, choice.frequency
            if not steps:
                raise reject(
                    f"the frequency of `{device.id}` cannot be set. "
                    "Where the system allows it, tp.Platform.detect(set_frequencies=True) does"
                )
            if mhz not in steps and not (isinstance(mhz, Real) and steps[0] <= mhz <= steps[-1]):
                raise reject(
                    f"`{device.id}` runs at {steps[0]:g} to {steps[-1]:g} MHz, not {mhz!r}"
                )
        found.append(choice if choice.device == device.id else replace(choice, device=device.id))
    if len(found) == 1 and found[0].share is None:
        return (found[0],)
    if len({choice.device for choice in found}) < len(found):
        raise reject("a device is named twice")
    shares = [choice.share for choice in found if choice.share is not None]
    valid = len(shares) == len(found) and all(
        isinstance(share, Real) and share > 0 for share in shares
    )
    if shares and not (valid and math.isclose(sum(shares), 1, abs_tol=1e-3)):
        raise reject(f"shares must be above 0 and add up to 1, not {[c.share for c in found]}")
    if len(found) > 1 and not (node.splittable or node.pinned):
        raise reject("it cannot be split, since its iterations are not proven to write apart")
    return tuple(found)


def _roughly(limit: Limit) -> Hashable:
    """A budget that drifts must not buy a plan each frame. Each task still meets the exact one."""
    percent = round(100 * math.log(min(max(limit.watts, 1e-9), 1e9)))
    return limit if limit.strict else (percent, limit.window)


def _in_order(graph: Graph, wishes: Mapping[str, Choices]) -> list[str]:
    """As near to the plan's order as the dependences allow."""
    if list(wishes) == (names := [node.name for node in graph.nodes]):
        return names
    priority = {name: k for k, name in enumerate(wishes)}
    waiting = {node.name: len(node.after) for node in graph.nodes}
    followers: dict[str, list[str]] = {name: [] for name in waiting}
    for node in graph.nodes:
        for name in node.after:
            followers[name].append(node.name)
    ready = sorted((priority.get(name, -1), name) for name, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for name in followers[order[-1]]:
            waiting[name] -= 1
            if not waiting[name]:
                heapq.heappush(ready, (priority.get(name, -1), name))
    return order


@dataclass(frozen=True)
class Agreement:
    """A plan, with what its tasks were like when it was made."""

    plan: Plan = field(default_factory=lambda: Plan({}))
    signatures: Mapping[str, Hashable] = field(default_factory=dict)
    unforeseen: dict[Hashable, Choices] = field(default_factory=dict)
    """What a stable policy chose for other calls since, by name and signature."""

    def covers(self, step: Step) -> bool:
        return self.signatures.get(step.node.name) == step.signature


class Planner:
    """The memory of one schedule from frame to frame."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.frames = 0
        self.busy_seconds = 0.0
        self.agreement = Agreement()
        self.limits: tuple[Limit, ...] = ()  # as the latest run began
        self._policy: Policy | None = None
        self._conditions: Hashable = None
        self._costs_version = self._major_version = self._planned_at = 0
        self._affordable_at = 0.0  # in busy seconds

    @property
    def plan(self) -> Plan:
        return self.agreement.plan

    def _current_conditions(self, policy: Policy, runtime: Runtime) -> Hashable:
        platform = runtime.platform
        age = policy.adaptive and int(self.busy_seconds).bit_length()
        limits = (runtime.power_scale.value, *map(_roughly, self.limits)) if self.limits else None
        return platform, platform.version, age, limits, policy.revision

    def state(self, runtime: Runtime, previous: Mapping[str, Choices] | None = None) -> State:
        return State(
            runtime.now,
            self.frames,
            self.busy_seconds,
            previous or {},
            runtime.idle_seconds,
            runtime.platform,
            self.limits,
            runtime.power_scale.value,
        )

    def fits(self, recording: Recording) -> bool:
        """Whether the plan is for these tasks, and its order keeps their dependences."""
        position = {name: k for k, name in enumerate(self.plan)}
        steps = recording.steps
        return position.keys() == steps.keys() and all(
            self.agreement.covers(step)
            and all(position[other] < position[name] for other in step.node.after)
            for name, step in steps.items()
        )

    def forget(self) -> None:
        self.agreement, self._conditions = Agreement(), None

    def can_afford_a_plan(self) -> bool:
        return self.busy_seconds >= self._affordable_at

    def is_led_by(self, policy: Policy) -> bool:
        """Whether the plan is this policy's, or one that it takes over."""
        if policy is not self._policy and policy.takes_over(self._policy):
            self._policy = policy
        return policy is self._policy

    def is_fresh(self, policy: Policy, runtime: Runtime) -> bool:
        """Whether asking again would be pointless. Noisy costs must not buy a plan each frame."""
        if not (self.is_led_by(policy) and policy.stable):
            return False
        if self._conditions != self._current_conditions(policy, runtime):
            return False
        return (
            not policy.adaptive
            or self._costs_version == runtime.costs.version
            or self.frames - self._planned_at < min(_PATIENCE, self._planned_at)
            or (self._major_version == runtime.costs.major_version and not self.can_afford_a_plan())
            or (len(runtime.platform.ready_devices) == 1 and not policy.tunes_pinned)
        )

    def replan(self, recording: Recording, policy: Policy, runtime: Runtime) -> None:
        conditions, start = self._current_conditions(policy, runtime), runtime.now
        versions = runtime.costs.version, runtime.costs.major_version
        plan = self._ask(recording.graph(), recording.steps, policy, runtime, whole=True)
        signatures = {name: step.signature for name, step in recording.steps.items()}
        self.agreement, self._policy = Agreement(plan, signatures), policy
        self._conditions, self._planned_at = conditions, self.frames
        self._costs_version, self._major_version = versions
        # A virtual clock stands still meanwhile, and the host's would make runs unrepeatable.
        spent = (runtime.now - start) or _PLANNING_SECONDS * len(plan)
        self._affordable_at = self.busy_seconds + _THRIFT * spent

    def place_unforeseen(
        self, graph: Graph, step: Step, agreement: Agreement, policy: Policy, runtime: Runtime
    ) -> Choices:
        """For the only call in the graph, which the agreement does not cover."""
        name = step.node.name
        if step.node.pinned and not policy.tunes_pinned:
            choices = checked(step, step.node.pinned, runtime.platform)
        else:
            choices = self._ask(graph, {name: step}, policy, runtime, whole=False)[name]
        if policy.stable and agreement.plan and len(agreement.unforeseen) < _MOST_UNFORESEEN:
            agreement.unforeseen[name, step.signature] = choices
        return choices

    def _ask(
        self, graph: Graph, steps: Mapping[str, Step], policy: Policy, runtime: Runtime, whole: bool
    ) -> Plan:
        platform, names = runtime.platform, [node.name for node in graph.nodes]
        old = self.agreement if type(self._policy) is type(policy) else Agreement()
        previous = {name: old.plan[name] for name in names if old.covers(steps[name])}
        state = self.state(runtime, previous)
        answer = policy.plan(graph, platform, Estimates(steps, platform, runtime.costs), state)
        if not isinstance(answer, Mapping):
            raise DeviceError(
                f"{policy} must return a mapping from task names to devices, not {answer!r}"
            )
        wishes = answer if isinstance(answer, Plan) else Plan(answer)
        for name in wishes if whole else ():  # the answer for one call may name the body's others
            if name not in steps:
                raise unknown_name(f"task in the graph for {policy}'s", name, names)
        plan = {}
        for name in _in_order(graph, wishes):
            choices = wishes.get(name)
            if pinned := steps[name].node.pinned:
                choices = choices if policy.tunes_pinned and choices else pinned
            if not choices:
                raise DeviceError(f"{policy} gave task `{name}` no device")
            plan[name] = checked(steps[name], choices, platform)
        return Plan.of(plan, wishes.prepare)
