"""The planner, against SciPy's Dijkstra and published optimal lengths."""

import numpy as np
import pytest
from planner_graph import dijkstra_costs, reversed_graph

from tornado_py.apps.planner import NoPathError, Planner, Vehicle, read_map

GOAL = (32, 31)  # at a corner where four tiles meet
VEHICLES = [None, Vehicle(), Vehicle(90, 2.0), Vehicle(180, 0.0)]


def clutter(density, seed):
    blocked = np.random.default_rng(seed).random((70, 100)) < density
    blocked[29:34, 30:35] = False
    return blocked


def assert_drivable(route, blocked, start, goal, vehicle=None):
    x, y = route.path.T
    assert (tuple(route.path[0]), tuple(route.path[-1])) == (start, goal)
    assert not (blocked[y, x].any() or blocked[y[1:], x[:-1]].any() or blocked[y[:-1], x[1:]].any())
    assert (np.maximum(abs(np.diff(x)), abs(np.diff(y))) == 1).all()
    if vehicle:
        turns = abs(np.diff(np.unwrap(np.degrees(np.arctan2(np.diff(y), np.diff(x))), period=360)))
        assert (turns.round() <= vehicle.max_turn).all()
        turning = turns.sum() / 45 * vehicle.turn_cost
        assert route.cost == pytest.approx(route.length + turning, rel=1e-3)


@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
@pytest.mark.parametrize(("mode", "tolerance"), [("exact", 0), ("profile", 0.05)])
def test_replanning_matches_dijkstra(on_device, vehicle, mode, tolerance):
    static = clutter(0.05, 0)
    planner = Planner(static, GOAL, vehicle, mode)
    for seed, density in enumerate((0.2, 0, 0.1), 1):
        obstacles = clutter(density, seed)
        blocked = static | obstacles
        planner.replan(obstacles)
        expected = dijkstra_costs(reversed_graph(blocked, vehicle), blocked.shape, GOAL)
        np.testing.assert_allclose(planner.costs(), expected, rtol=tolerance + 4e-4)
        best = expected.min(axis=0)
        starts = np.argwhere(np.isfinite(best))
        assert len(starts) > 2000
        for y, x in starts[::900]:
            route = planner.route((x, y))
            assert_drivable(route, blocked, (x, y), GOAL, vehicle)
            assert route.excess <= tolerance
            assert route.cost <= best[y, x] * (1 + route.excess + 4e-4)


def test_a_heading_away_from_the_goal_needs_room_to_turn():
    corridor = Planner(np.zeros((1, 9)), (8, 0), Vehicle())
    assert corridor.route((2, 0), heading=0).length == 6
    with pytest.raises(NoPathError, match="turn limit"):
        corridor.route((2, 0), heading=4)


@pytest.mark.parametrize("mode", ["exact", "profile"])
def test_new_obstacles_can_end_every_route(mode):
    planner = Planner(np.zeros((5, 5)), (4, 0), mode=mode)
    assert planner.route((4, 0)).path.tolist() == [[4, 0]]
    for obstacles, message in ((np.eye(5), "unreachable"), (np.eye(5, k=4), "goal is inside")):
        planner.replan(obstacles)
        with pytest.raises(NoPathError, match=message):
            planner.route((0, 4))


@pytest.mark.parametrize(("name", "every"), [("arena", 4), ("rmtst01", 12), ("maze512-32-9", 2000)])
def test_published_optimal_lengths(on_device, real_data, name, every):
    blocked = read_map(real_data / "maps" / f"{name}.map").blocked
    queries = np.loadtxt(real_data / "maps" / f"{name}.map.scen", skiprows=1, usecols=range(4, 9))
    for x0, y0, x1, y1, length in [*queries[::every], *queries[queries[:, 4] == 0]]:
        planner = Planner(blocked, (x1, y1))
        if length == 0:
            with pytest.raises(NoPathError, match="unreachable"):
                planner.route((x0, y0))
        else:
            route = planner.route((x0, y0))
            assert route.length == pytest.approx(length, abs=0.005)
            assert_drivable(route, blocked, (x0, y0), (x1, y1))
