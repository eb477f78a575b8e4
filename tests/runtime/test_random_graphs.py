"""Whatever the placement and the faults, a schedule gives what plain Python gives in order."""

import random

import numpy as np
import pytest
from workloads import SIZE, blend, break_driver, mix, numbers, total, twin

import tornado_py as tp

pytestmark = pytest.mark.filterwarnings("ignore::tornado_py.TornadoWarning")
DEVICES = ["cpu", "opencl", "opencl:1"]


def _negate(values):
    values[...] = -values


negate = tp.host(_negate, writes="values")


class Random(tp.Policy):
    def __init__(self, rng):
        self.rng = rng

    def plan(self, graph, platform, costs, state):
        nodes = self.rng.sample(graph.nodes, len(graph.nodes))
        return {node.name: self.place(node) for node in nodes}

    def place(self, node):
        if node.host_only:
            return "cpu"
        team = self.rng.sample(DEVICES, self.rng.choice([1, 1, 2, 3]) if node.splittable else 1)
        weights = [self.rng.random() + 1e-3 for _ in team]
        if self.rng.random() < 0.5:
            return team
        return {name: weight / sum(weights) for name, weight in zip(team, weights, strict=True)}


def random_calls(rng):
    def view(step=1):
        start = rng.choice([0, 1, SIZE, SIZE + 1, rng.randrange(SIZE)])
        return rng.randrange(4), slice(start, start + step * SIZE, step)

    def call():
        step = rng.choice([1, 1, 2])
        source = view()
        return rng.choice(
            [
                *[(mix, [view(step), view(step)], [rng.randrange(9)])] * 4,
                (blend, [source, rng.choice([source, view()]), (4, slice(0, SIZE))], []),
                (mix, [(4, slice(0, SIZE)), view()], [1]),
                (total, [view()], []),
                (negate, [view(step)], []),
            ]
        )

    return [call() for _ in range(rng.randint(2, 8))]


@pytest.fixture(scope="module")
def accelerators(opencl):
    """The second is a CUDA device under another name, where there is one."""
    platform = tp.Platform.detect()
    has_cuda = any(device.id == "cuda" for device in platform.devices)
    second = platform.device("cuda" if has_cuda else opencl)
    return [platform.device(opencl), twin(second, "opencl:1")]


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_equal_the_sequential_result(seed, accelerators, monkeypatch):
    rng = random.Random(seed)
    fault = rng.choice([None, None, None, "compile", "allocate", "receive", "launch", "finish"])
    devices = list(accelerators)
    if fault:
        k = rng.randrange(2)
        if fault == "compile":
            devices[k] = twin(devices[k], devices[k].id)
        break_driver(monkeypatch, devices[k], fault, 0 if fault == "compile" else rng.randrange(9))
    if rng.random() < 0.2:
        monkeypatch.setattr(devices[0], "largest_buffer", 100)
    platform = tp.Platform([tp.Platform.detect().cpu], devices)
    expected = [numbers(100 * k, 3 * SIZE + 1) for k in range(5)]
    arrays = [rng.choice([np.copy, tp.Array])(array) for array in expected]
    calls = random_calls(rng)

    def arguments(among, views, scalars):
        return [among[k][part] for k, part in views] + scalars

    @tp.schedule
    def body():
        return [task(*arguments(arrays, *rest)) for task, *rest in calls]

    listed = tp.TaskSchedule()
    for task, *rest in calls:
        listed.task(task, *arguments(arrays, *rest))
    run = rng.choice([body, lambda: list(map(listed.execute().values.get, listed.report.plan))])

    with tp.Runtime(platform, Random(rng)):
        try:
            for _ in range(3):
                assert run() == [task.py_func(*arguments(expected, *rest)) for task, *rest in calls]
                k, position = rng.randrange(5), rng.randrange(SIZE)
                arrays[k][position] = expected[k][position] = seed
            np.testing.assert_array_equal([np.asarray(array) for array in arrays], expected)
        except tp.DeviceError as error:
            # Only a kernel that was running when its device failed can have destroyed data.
            assert fault == "finish"
            assert "only copy" in str(error)
