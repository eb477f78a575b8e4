"""Looks for the shortest plan under a peak of power: greedily, then by search if that is small."""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Iterator
from itertools import chain, product
from operator import attrgetter, itemgetter

from tornado_py.policies.menus import BY_SECONDS, Menu
from tornado_py.policies.offers import Option
from tornado_py.policies.packing import Packing, Problem, pack, switch_seconds

_SEARCHED = 8  # tasks in the largest graph whose orders and overlaps are searched
_FEW_OPTIONS = 16
_SHARES = (1, 0.75, 0.5, 0.25)  # of the power, tried where a menu is longer
_BEAM = 128
# Of running what is left in turn, against overlapping it perfectly. Below 0, a beam favours plans
# that begin slowly, which may leave more power for overlaps.
_WEIGHTS = (1, 0.1, -0.1)
_FAIR_PART = 0.2  # of the time at the most wanted clock
_THERE_AND_BACK = 2  # a clock that is changed has to be changed back before the next run


def fastest(problem: Problem) -> Packing:
    """A task that nothing fits takes its option of least power."""
    best = _greedy(problem)
    if not 1 < len(problem.menus) <= _SEARCHED:
        return best
    best = pack(problem, list(best.chosen.items()))
    options = [_shortlist(menu, best, task) for task, menu in enumerate(problem.menus)]
    for weight in _WEIGHTS:
        best = _polish(options, _search(options, weight, best))
    return best


def _sharing(favourites: list[Option]) -> list[float]:
    """For each task, its part in the time of the coming tasks that like the same clocks best."""
    parts, coming = [], dict[object, float]()
    for option in reversed(favourites):
        seconds = coming[option.clocks] = coming.get(option.clocks, 0) + option.seconds
        if option.seconds > _THERE_AND_BACK * option.clocks[0][2]:  # it will have its own way
            coming = {option.clocks: seconds}
        parts.append(option.seconds / seconds)
    return parts[::-1]


def _usual_clocks(favourites: list[Option]) -> dict[str, float]:
    """For each domain, the highest clock that is wanted for a fair part of its time.

    Tasks that wait for memory like lower ones, but lose nothing at this.
    """
    wanted: dict[str, dict[float, float]] = {}
    for option in favourites:
        for domain, mhz, _ in option.clocks:
            times = wanted.setdefault(domain, {})
            times[mhz] = times.get(mhz, 0) + option.seconds
    return {
        domain: max(mhz for mhz in times if times[mhz] >= _FAIR_PART * max(times.values()))
        for domain, times in wanted.items()
    }


def _greedy(problem: Problem) -> Packing:
    """In program order, each task takes what ends first, counting its part of a change of clock."""
    peak = problem.allowance.peak
    offered = {menu: menu.fastest(peak) or [menu.least_power] for menu in set(problem.menus)}
    favourites = [offered[menu][0] for menu in problem.menus]
    packing = Packing(problem, _usual_clocks(favourites) if problem.graph.whole else problem.clocks)
    for task, (menu, part) in enumerate(zip(problem.menus, _sharing(favourites), strict=True)):
        ready = packing.ready(task)
        best, first, least = favourites[task], 0.0, math.inf
        for option in offered[menu]:
            if ready + option.seconds >= least:
                break
            if packing.vacant(option, ready) + option.seconds >= least:
                continue
            start, switch = packing.start(option, ready), switch_seconds(option, packing.clocks)
            switch *= _THERE_AND_BACK * (part if option is favourites[task] else 1)
            if start + switch + option.seconds < least:
                best, first, least = option, start, start + switch + option.seconds
            if switch and (steady := option.offer.fastest_at(packing.clocks, peak)):
                start, switch = packing.start(steady, ready), switch_seconds(steady, packing.clocks)
                if (end := start + _THERE_AND_BACK * switch + steady.seconds) < least:
                    best, first, least = steady, start, end
        packing.add(task, best, first)
    return packing


def _shortlist(menu: Menu, greedy: Packing, task: int) -> list[Option]:
    """The options of a task that are searched, fastest first."""
    peak = greedy.peak
    if len(menu.prices.watts) <= _FEW_OPTIONS:
        found = [
            o for row in range(len(menu.prices.watts)) if (o := menu.option(row)).watts <= peak
        ]
    else:
        found = [option for share in _SHARES for option in menu.fastest(share * peak)]
        found += filter(None, (offer.fastest_at(greedy.clocks, peak) for offer in menu.offers))
    return sorted(dict.fromkeys([*found, greedy.chosen[task]]), key=BY_SECONDS)


def _polish(options: list[list[Option]], best: Packing) -> Packing:
    """Changes one task's option and turn at a time, for as long as that helps."""
    problem = best.problem
    for own, task in enumerate(best.chosen):
        others = [item for item in best.chosen.items() if item[0] != task]
        needed = (k for k, (other, _) in enumerate(others, 1) if other in problem.before[task])
        needing = (k for k, (other, _) in enumerate(others) if task in problem.before[other])
        turns = range(max(needed, default=0), min(needing, default=len(others)) + 1)
        for turn, option in product([own] if problem.graph.in_order else turns, options[task]):
            trial = pack(problem, [*others[:turn], (task, option), *others[turn:]], best.finish)
            if trial.finish < best.finish:
                return _polish(options, trial)
    return best


def _search(options: list[list[Option]], weight: float, best: Packing) -> Packing:
    """A beam over orders and options, for a plan that beats `best`."""
    problem, prospects = best.problem, _Prospects(best.problem, options, weight, best.finish)
    beam = [(0.0, Packing(problem, {}))]
    for _ in options:
        children = dict(child for bound, parent in beam for child in prospects.after(parent, bound))
        beam = []
        for _, bound, parent, move in heapq.nsmallest(_BEAM, children.values(), itemgetter(0)):
            beam.append((bound, parent.copy()))
            beam[-1][1].add(*move)
    repeated = (pack(problem, list(packing.chosen.items())) for _, packing in beam)
    return min([best, *repeated], key=attrgetter("finish"))


_Move = tuple[int, Option, float]  # a task, its option and its start
_Child = tuple[float, float, Packing, _Move]  # a guess of the time, a bound, and the way there


class _Prospects:
    """Rates the ways to add one task to a plan, if they may end before `limit`."""

    def __init__(
        self, problem: Problem, options: list[list[Option]], weight: float, limit: float
    ) -> None:
        self._problem, self._options, self._weight, self._limit = problem, options, weight, limit
        self._least = [offered[0].seconds for offered in options]
        self._areas = [min(o.seconds * o.watts for o in offered) for offered in options]
        self._tails = tails = [0.0] * len(options)
        for task in reversed(range(len(options))):
            for other in problem.before[task]:
                tails[other] = max(tails[other], self._least[task] + tails[task])

    def _moves(self, packing: Packing, task: int) -> list[_Move]:
        ready, latest = packing.ready(task), self._limit - self._tails[task]
        timely = (option for option in self._options[task] if ready + option.seconds < latest)
        return [(task, option, packing.start(option, ready)) for option in timely]

    def after(self, packing: Packing, bound: float) -> Iterator[tuple[Hashable, _Child]]:
        """Plans that come to the same have the same key."""
        done, before, tails = packing.chosen, self._problem.before, self._tails
        left = [task for task in range(len(before)) if task not in done]
        ready = [task for task in left if all(other in done for other in before[task])]
        moves = [
            self._moves(packing, task)
            for task in ready[: 1 if self._problem.graph.in_order else None]
        ]
        for own in moves:  # whichever comes next, the others can only start later
            ends = (start + option.seconds + tails[task] for task, option, start in own)
            bound = max(bound, min(ends, default=math.inf))
        serial = sum(self._least[task] for task in left)
        area = sum(o.seconds * o.watts for o in done.values()) + sum(self._areas[k] for k in left)
        spans = frozenset((task, id(option), packing.ends[task]) for task, option in done.items())
        for move in chain(*moves) if bound < self._limit else ():
            task, option, start = move
            end = start + switch_seconds(option, packing.clocks) + option.seconds
            # No plan is shorter than its watt-seconds at the full peak.
            filled = (area - self._areas[task] + option.seconds * option.watts) / max(
                packing.peak, 1e-9
            )
            lowest = max(bound, end + tails[task], filled)
            if lowest < self._limit:
                in_turn = max(packing.finish, end) + serial - self._least[task]
                guess = lowest + self._weight * in_turn
                yield spans | {(task, id(option), end)}, (guess, lowest, packing, move)
