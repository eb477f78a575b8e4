"""The planner's graph as a sparse matrix, built from the rules and not from its tables."""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra


def reversed_graph(blocked, vehicle=None):
    """An edge from each (heading, y, x) to every state that can move there."""
    height, width = blocked.shape
    free = np.pad(~blocked, 1)
    states = 8 if vehicle else 1
    sources, targets, weights = [], [], []
    for heading in range(8):
        angle = heading * math.pi / 4
        dx, dy = round(math.cos(angle)), round(math.sin(angle))
        clear = free & np.roll(free, -dx, 1) & np.roll(free, -dy, 0)
        cells = np.flatnonzero((clear & np.roll(free, (-dy, -dx), (0, 1)))[1:-1, 1:-1])
        for state in range(states):
            turns = abs((heading - state + 4) % 8 - 4)
            if vehicle and 45 * turns > vehicle.max_turn:
                continue
            sources.append(state * height * width + cells)
            targets.append(heading % states * height * width + cells + dy * width + dx)
            price = math.hypot(dx, dy) + (turns * vehicle.turn_cost if vehicle else 0)
            weights.append(np.full(len(cells), price))
    ends = np.concatenate(targets, dtype=np.int32), np.concatenate(sources, dtype=np.int32)
    return csr_array((np.concatenate(weights), ends), shape=(states * blocked.size,) * 2)


def dijkstra_costs(graph, shape, goal):
    """The cost to the cell `goal` by [heading, y, x]."""
    ends = np.arange(goal[1] * shape[1] + goal[0], graph.shape[0], math.prod(shape))
    return dijkstra(graph, indices=ends, min_only=True).reshape(-1, *shape)
