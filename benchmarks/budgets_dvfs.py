"""The workloads on which `PowerBudget` meets `Dvfs`, and the least time that they could take."""

import itertools
import math

import kernels
import numpy as np
import polybench
from budgets_checks import most_watts
from inputs import Inputs

import tornado_py as tp
from tornado_py.apps.kfusion import KinectFusion
from tornado_py.apps.rgbd import synthetic_room

POLYBENCH_SIZE = 160
SETTLED, MOST_RUNS = 4, 20  # runs in a row with one plan, and runs to wait for that
FUSION_ROUNDS = 6
SPACINGS = {
    "even": np.linspace,
    "middles": lambda low, high, count: np.linspace(low, high, 2 * count + 1)[1::2],
    "geometric": np.geomspace,
}


class Kernel:
    """A workload: calling it gives the reports of its last round, once the policy has settled."""

    def __init__(self, function, args):
        self.task, self.args = tp.task(function), args

    def __call__(self, platform, policy):
        args, plans = [a.copy() if isinstance(a, np.ndarray) else a for a in self.args], []
        schedule = tp.TaskSchedule().task(self.task, *args)
        with tp.Runtime(platform, policy):
            while len(plans) < MOST_RUNS:
                for arg, original in zip(args, self.args, strict=True):
                    if isinstance(arg, np.ndarray):
                        arg[...] = original
                report = schedule.execute()
                plans.append(report.plan)
                if plans[-SETTLED:] == [report.plan] * SETTLED:
                    break
        return [report]


class Fusion:
    """Tracks the built-in room back and forth. One of a round's two frames is fused."""

    def __init__(self):
        room = synthetic_room(2)
        self.images = [frame.read() for frame in room.frames]
        self.fusion = KinectFusion(room.camera, room.shape)

    def __call__(self, platform, policy):
        with tp.Runtime(platform, policy):
            for _ in range(FUSION_ROUNDS):
                reports = [self.process(image) for image in self.images]
        return reports

    def process(self, image):
        if problem := self.fusion.process(image).problem:
            raise RuntimeError(f"tracking was lost: {problem}")
        return self.fusion.process.report


def workloads():
    inputs, rng = Inputs(1), np.random.default_rng(0)
    yield "KinectFusion", Fusion()
    for function in (kernels.fir, kernels.sobel, kernels.histogram):
        yield "DSP", Kernel(function, getattr(inputs, function.__name__)())
    for function, arguments in polybench.CASES.values():
        yield "PolyBench", Kernel(function, arguments(POLYBENCH_SIZE, rng))


def budget_range(platform, count, spacing="even"):
    """From the least that lets `Dvfs` run any code, to all units flat out."""
    cluster = next((d.id for d in platform.devices if d.id.startswith("cpu:")), "cpu")
    power = platform.power(cluster)
    low = platform.idle_watts + power.watts(frequency=power.frequencies[0])
    return SPACINGS[spacing](low, most_watts(platform), count).tolist()


def mean_seconds(reports):
    assert not any(report.over_budget for report in reports)
    return sum(report.seconds for report in reports) / len(reports)


def least_seconds(node, platform, costs, rooms, reserving):
    """Of one task under each of the `rooms` for power, over every setting and every ideal split."""
    alone = {}
    for device in platform.devices:
        power = platform.power(device.id)
        counts = tuple(range(1, device.cores + 1)) if device.kind == "cpu" else (None,)
        demand = costs.demand(node, device.id, power.settings(counts, power.frequencies))
        if np.max(demand.seconds) < math.inf:
            watts = demand.most_watts if reserving else demand.watts
            alone[device] = np.atleast_1d(demand.seconds - demand.loading, watts)
    least = np.full(len(rooms), math.inf)
    for size in range(1, len(alone) + 1 if node.splittable else 2):
        for team in itertools.combinations(alone, size):
            if any(a.competes_with(b) for a, b in itertools.combinations(team, 2)):
                continue
            launches = [device.speeds.launch_seconds * (size > 1) for device in team]
            wholes, watts = (
                np.ix_(*columns) for columns in zip(*map(alone.get, team), strict=True)
            )
            rates = [
                1 / np.maximum(t - fixed, 1e-12) for t, fixed in zip(wholes, launches, strict=True)
            ]
            times = (1 + sum(map(np.multiply, rates, launches))) / sum(rates)
            times, watts = np.maximum(times, max(launches)), sum(watts)
            least = np.minimum(
                least, [times[watts <= room].min(initial=math.inf) for room in rooms]
            )
    return least


class Ceiling(tp.Policy):
    """Runs on the CPU, and works out times that no plan could beat, for each of some budgets.

    Every task has the whole budget and board to itself, and only its dependences and Python hold it
    up. Splits are perfect, of iterations that are alike. Changing a clock or loading the FPGA is
    free. `times` are for a policy that reserves power for any data, and for one that knows what
    each task will draw.
    """

    def __init__(self, platform, budgets):
        self.platform, self.rooms = platform, np.array(budgets) - platform.idle_watts + 1e-9
        self.nodes, self.costs, self.times = {}, {}, {}

    def plan(self, graph, platform, costs, state):
        for node in graph.nodes:
            self.nodes[node.name], self.costs[node.name] = node, costs
        return {node.name: "cpu" for node in graph.nodes}

    def observe(self, report):
        self.times[report.start] = [self.longest_path(report, r) for r in (True, False)]

    def longest_path(self, report, reserving):
        call = self.platform.overheads.call
        clock, ends, latest = np.zeros(len(self.rooms)), {}, report.start
        for name in report.plan:
            events = [
                event for event in report.events if event.name == name and event.watts is not None
            ]
            if math.isclose(events[0].start - latest, call):  # Python waited for all before it
                clock = np.max([clock, *ends.values()], axis=0)
            clock, latest, node = clock + call, events[-1].end, self.nodes[name]
            ready = np.max([clock, *(ends[other] for other in node.after if other in ends)], axis=0)
            ends[name] = ready + least_seconds(
                node, self.platform, self.costs[name], self.rooms, reserving
            )
        return np.max(list(ends.values()), axis=0)


def sweep(board, workload, budgets):
    """Seconds at each budget: of `Dvfs`, of `PowerBudget`, and the two ceilings."""
    platform = tp.Platform.load(board)
    ceiling = Ceiling(platform, budgets)
    least = np.mean([ceiling.times[report.start] for report in workload(platform, ceiling)], axis=0)
    times = [
        [mean_seconds(workload(platform, kind(watts))) for watts in budgets]
        for kind in (tp.Dvfs, tp.PowerBudget)
    ]
    return np.array([*times, *least])
