"""`PowerBudget` against every order and configuration of small graphs, judged by simulated runs.

The search shares no code with the planner. It takes each task's times from runs on the board.
"""

import random
from typing import NamedTuple

import numpy as np
from budgets_checks import lowest_budget, mix, most_watts, random_schedule, running_sum

import tornado_py as tp
from tornado_py.devices.simulated.board_file import read_board

CONFIGURATIONS = 8
BETTER = 0.999  # what the search must gain, or it would go through every tie
FINALISTS = 4  # of the search, which are then run


@tp.task
def whole_mix(x, y, out, rounds):
    """Its result keeps it from being split, which would add configurations."""
    mix(x, y, out, rounds)
    return rounds


def reduced(name):
    """The board with so few cores and clocks that a task has eight configurations."""
    board = read_board(name)

    def points(unit, count):
        return [unit.points[round(k)] for k in np.linspace(len(unit.points) - 1, 0, count)[::-1]]

    if len(board.clusters) == 1:  # one or two cores at three clocks, and an accelerator at two
        cores, cluster_clocks, other_clocks = 2, [3], 2
    else:  # big at two clocks with or without little, little alone, and the GPU at three
        cores, cluster_clocks, other_clocks = 1, [2, 1], 3
    clusters = {
        id: {"cores": cores, "points": points(cluster, count)}
        for (id, cluster), count in zip(board.clusters.items(), cluster_clocks, strict=True)
    }
    others = {
        id: {"points": points(unit, other_clocks)}
        for id in ("gpu", "dsp", "fpga")
        if (unit := getattr(board, id))
    }
    return tp.Platform.load(name, clusters=clusters, fft=None, **others)


def configurations(platform):
    """Each distinct choice, by the cores and clocks that it sets."""
    found = {}
    for device in reversed(platform.devices):
        power = platform.power(device.id)
        counts = tuple(range(1, device.cores + 1)) if device.kind == "cpu" else (None,)
        settings = power.settings(counts, power.frequencies)
        for (cores, mhz), clocks in zip(settings.pairs, settings.clocks, strict=True):
            found.setdefault((cores, clocks), tp.Choice(device.id, None, cores, mhz))
    assert len(found) == CONFIGURATIONS
    return {choice: clocks for (_, clocks), choice in found.items()}


class Way(NamedTuple):
    """To run one task."""

    seconds: float
    watts: float  # what a budget reserves
    clocks: tuple
    choice: tp.Choice


class InOrder(tp.Policy):
    """Follows a list of tasks and choices, and keeps what it was shown."""

    def __init__(self, turns):
        self.turns = turns

    def plan(self, graph, platform, costs, state):
        self.nodes, self.costs = graph.nodes, costs
        return {graph.nodes[task].name: choice for task, choice in self.turns}


def survey(schedule, count, platform, peak):
    """The ways of each task that fit, and the tasks that it must wait for."""
    ways = [[] for _ in range(count)]
    for choice, clocks in configurations(platform).items():
        policy = InOrder([(task, choice) for task in range(count)])
        events = schedule.execute(policy, platform).events
        times = {event.name: event.seconds for event in events if event.kind == "task"}
        for node, own in zip(policy.nodes, ways, strict=True):
            watts = policy.costs.most_watts(node, choice.device, choice.cores, choice.frequency)
            own += [Way(times[node.name], watts, clocks, choice)] * (watts <= peak)
    names = [node.name for node in policy.nodes]
    return ways, [[names.index(name) for name in node.after] for node in policy.nodes]


class Search:
    """Depth first. It leaves out only what cannot beat the best time so far."""

    def __init__(self, ways, before, peak, call_seconds, best):
        self.ways, self.before, self.peak, self.call_seconds = ways, before, peak, call_seconds
        self.best, self.found, self.seen = best, [], set()
        self.areas = [min(way.seconds * way.watts for way in own) for own in ways]
        self.tails = [0.0] * len(ways)
        for task in reversed(range(len(ways))):
            tail = self.tails[task] + min(way.seconds for way in ways[task])
            for other in before[task]:
                self.tails[other] = max(self.tails[other], tail)
        # Tasks that nothing tells apart need only be tried in one order.
        looks = [
            (own, before[task], [task in others for others in before])
            for task, own in enumerate(
                [[(round(w.seconds, 12), *w[1:]) for w in own] for own in ways]
            )
        ]
        self.follows = [
            [*before[task], *(other for other in range(task) if looks[other] == looks[task])]
            for task in range(len(ways))
        ]
        self.extend({}, {})

    def span(self, spans, clocks, task, way):
        """It starts after all that it needs or competes with, once its power is free for good."""
        domains = {domain for domain, _, _ in way.clocks}
        start = (len(spans) + 1) * self.call_seconds
        for other, (_, end, own) in spans.items():
            if end > start and (
                other in self.before[task] or any(c[0] in domains for c in own.clocks)
            ):
                start = end
        for _, edge, _ in spans.values():
            if edge > start:
                drawn = sum(own.watts for begin, end, own in spans.values() if begin < edge <= end)
                start = edge if drawn + way.watts > self.peak else start
        switches = [
            seconds for domain, mhz, seconds in way.clocks if clocks.get(domain, mhz) != mhz
        ]
        return start, start + max(switches, default=0) + way.seconds, way

    def extend(self, spans, clocks):
        left = [task for task in range(len(self.ways)) if task not in spans]
        if not left:
            return self.conclude(spans, clocks)
        area = sum(way.seconds * way.watts for _, _, way in spans.values())
        finish = max((end for _, end, _ in spans.values()), default=0)
        if max(finish, (area + sum(self.areas[task] for task in left)) / self.peak) >= self.best:
            return None
        moves = []
        for task in (task for task in left if all(k in spans for k in self.follows[task])):
            tried = [self.span(spans, clocks, task, way) for way in self.ways[task]]
            # It can only start later, but another task may yet set its clock.
            if min(start + way.seconds for start, _, way in tried) + self.tails[task] >= self.best:
                return None
            moves += [(task, span) for span in tried]
        for task, span in sorted(moves, key=lambda move: move[1][1]):
            child = {**spans, task: span}
            if span[1] + self.tails[task] < self.best:
                key = frozenset((k, end, id(way)) for k, (_, end, way) in child.items())
                if key not in self.seen:
                    self.seen.add(key)
                    self.extend(child, clocks | {domain: mhz for domain, mhz, _ in span[2].clocks})
        return None

    def conclude(self, spans, clocks):
        """A run begins with the clocks that the last one left."""
        again = {}
        for task, (_, _, way) in spans.items():
            again[task] = self.span(again, clocks, task, way)
            clocks = clocks | {domain: mhz for domain, mhz, _ in way.clocks}
        if (finish := max(end for _, end, _ in again.values())) < self.best:
            self.best = finish * BETTER
            self.found.append([(task, way.choice) for task, (_, _, way) in spans.items()])


def settled_seconds(schedule, platform, watts, policy=None):
    with tp.Runtime(platform, tp.PowerBudget(watts)):
        reports = [schedule.execute(policy) for _ in range(2)]
    assert not reports[-1].over_budget
    return reports[-1].seconds


def gaps_to_exhaustive(graphs, boards, seed, most_tasks=6):
    """How much longer each graph runs under `PowerBudget` than under the best plan found."""
    dice, gaps, kernels = random.Random(seed), [], (whole_mix, running_sum)
    for platform in map(reduced, boards):
        for _ in range(graphs // len(boards)):
            count = dice.randint(2, most_tasks)
            schedule = random_schedule(dice, count, 2**16, kernels)
            low = lowest_budget(lambda policy, s=schedule, on=platform: s.warmup(policy, on))
            watts = low * (most_watts(platform) / low) ** dice.uniform(0.01, 1)
            peak = watts - platform.idle_watts
            ways, before = survey(schedule, count, platform, peak)
            ours = settled_seconds(schedule, platform, watts)
            found = Search(ways, before, peak, platform.overheads.call, ours * BETTER).found
            theirs = [
                settled_seconds(schedule, platform, watts, InOrder(t)) for t in found[-FINALISTS:]
            ]
            gaps.append(ours / min([ours, *theirs]) - 1)
    return gaps
