"""Shortest paths on occupancy grids, for a point or a vehicle that has a heading."""

from tornado_py.apps.planner.maps import GridMap, read_map
from tornado_py.apps.planner.planning import NoPathError, Planner, Route
from tornado_py.apps.planner.vehicle import Vehicle

__all__ = ["GridMap", "NoPathError", "Planner", "Route", "Vehicle", "read_map"]
