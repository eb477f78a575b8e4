"""Replanning a whole cost field beside SciPy's Dijkstra: python benchmarks/planner.py"""

import argparse

import numpy as np
from planner_graph import dijkstra_costs, reversed_graph
from timing import best_times

import tornado_py as tp
from tornado_py.apps.planner import Planner, Vehicle

SIZE = 256
DEADLINE = 0.05  # seconds in which a drone at 20 m/s crosses a cell of 1 m


def compare(goal, density, seed):
    static, vehicle = np.zeros((SIZE, SIZE), bool), Vehicle()
    obstacles = np.random.default_rng(seed).random(static.shape) < density
    # A walled-in goal would leave nothing to compute.
    obstacles[goal[1] - 3 : goal[1] + 4, goal[0] - 3 : goal[0] + 4] = False
    exact, profile = (Planner(static, goal, vehicle, mode) for mode in ("exact", "profile"))
    graph = reversed_graph(obstacles, vehicle)  # not timed, which favours SciPy
    actions = {
        "scipy": lambda: dijkstra_costs(graph, static.shape, goal),
        "exact": lambda: exact.replan(obstacles),
        "profile": lambda: profile.replan(obstacles),
    }
    optimum, _, _ = (action() for action in actions.values())
    np.testing.assert_allclose(exact.costs(), optimum, rtol=1e-3)
    np.testing.assert_allclose(profile.costs(), optimum, rtol=0.05)
    reached = np.isfinite(optimum) & (optimum > 0)
    excess = (profile.costs()[reached] / exact.costs()[reached]).max() - 1
    print(f"goal {goal}: {reached.sum():,} states reach it; profile's worst excess {excess:.2%}")
    times = best_times(actions, rounds=7, burst=0.1)
    for name, seconds in times.items():
        print(
            f"  {name:<8}{1000 * seconds:7.1f} ms (measured){times['scipy'] / seconds:6.1f}x"
            f"{seconds / DEADLINE:7.0%} of the {1000 * DEADLINE:.0f} ms deadline"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--density", type=float, default=0.2, help="share of new obstacles")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tp.Runtime(policy=tp.Fixed(options.device)):
        for goal in ((8, 8), (SIZE // 2, SIZE // 2)):
            compare(goal, options.density, options.seed)


if __name__ == "__main__":
    main()
