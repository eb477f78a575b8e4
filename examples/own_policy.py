"""A policy of your own: the GPU while the battery is over half full, then slow little cores."""

import numpy as np

import tornado_py as tp


class BatterySaver(tp.Policy):
    def plan(self, graph, platform, costs, state):
        if state.conditions.battery > 0.5:
            return {node.name: "cpu" if node.host_only else "gpu" for node in graph.nodes}
        slowest = platform.power("cpu:little").frequencies[0]
        return {node.name: tp.Choice("cpu:little", frequency=slowest) for node in graph.nodes}


@tp.task
def square(x):
    for i in tp.prange(x.shape[0]):
        x[i] *= x[i]


for charge in (0.9, 0.2):
    board = tp.Platform.load("odroid-xu3", battery={"watt_hours": 20, "charge": charge})
    print(tp.TaskSchedule().task(square, np.ones(10**6)).execute(BatterySaver(), board))
