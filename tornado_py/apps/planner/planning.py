"""Planning, and planning again as obstacles appear."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

import tornado_py as tp
from tornado_py.apps.planner import relaxation
from tornado_py.apps.planner.relaxation import SPAN, TILE, UNREACHED
from tornado_py.apps.planner.vehicle import STRAIGHT, Ints, Vehicle, move_table
from tornado_py.apps.poses import Doubles

Cell = tuple[int, int]
Mode = Literal["exact", "profile"]

MAX_CELLS = 2**24
PROFILE_TOLERANCE = 0.05


class NoPathError(tp.TornadoError):
    """The goal cannot be reached, or an end of the path is blocked or off the map."""


@dataclass(frozen=True)
class Route:
    """A way to the goal. Lengths and costs are in cells."""

    path: Ints
    """The (N, 2) cells x, y from the start to the goal."""
    length: float
    cost: float
    """The length and the cost of the turns."""
    excess: float
    """A proven bound on how far `cost` is above the optimum, as a fraction. 0 in exact mode."""


class Planner:
    """Finds the cheapest ways to `goal`, a cell (x, y), on a map that is true where blocked."""

    def __init__(
        self, blocked: ArrayLike, goal: Cell, vehicle: Vehicle | None = None, mode: Mode = "exact"
    ) -> None:
        if np.ndim(blocked) != 2 or not 0 < np.size(blocked) <= MAX_CELLS:
            raise ValueError(
                f"a map is a 2-D array of 1 to {MAX_CELLS:,} cells, not of {np.shape(blocked)}"
            )
        if mode not in ("exact", "profile"):
            raise ValueError(f"mode must be 'exact' or 'profile', not {mode!r}")
        self._static = self._blocked = np.array(blocked, bool)
        self._goal = self._free_cell("goal", goal)
        self._vehicle = vehicle
        height, width = self._static.shape
        rows, columns = -(-height // TILE), -(-width // TILE)
        self._inside = np.s_[..., 1 : height + 1, 1 : width + 1]
        self._exits = tp.zeros((rows * TILE + 2, columns * TILE + 2), np.uint8)
        self._moves = move_table(vehicle)
        self._slack = 0
        # Four colours, so that no two tiles of one colour touch.
        tiles = 1 + np.argwhere(np.ones((rows, columns)))
        colour = tiles % 2 @ (2, 1)
        self._colours = [tp.Array(tiles[colour == c], np.int32) for c in np.unique(colour)]
        states, most_due = 8 if vehicle else 1, max(map(len, self._colours))
        self._arrivals = tp.Array(self._moves.reshape(states, -1, self._moves.shape[1]))
        self._field = relaxation.Field(
            costs=tp.zeros((states, *self._exits.shape), np.int32),
            changed=tp.zeros((rows + 2, columns + 2), np.int32),
            visited=tp.zeros((rows + 2, columns + 2), np.int32),
            due=tp.zeros((most_due, 2), np.int32),
            copies=tp.zeros((most_due, states, SPAN, SPAN), np.int32),
        )
        self._frontiers: list[tp.Array] = []
        self._static_costs: Ints | None = None
        self._is_current = False
        if mode == "profile":
            self._record_profile()

    @tp.schedule
    def replan(self, obstacles: ArrayLike | None = None) -> None:
        """Compute the whole cost field, with `obstacles` in place of any earlier ones.

        They are a mask of the map's shape, and add to the map's own.
        """
        if obstacles is not None and np.shape(obstacles) != self._static.shape:
            raise ValueError(
                f"obstacles must have the map's shape {self._static.shape}, "
                f"not {np.shape(obstacles)}"
            )
        extra = False if obstacles is None else np.asarray(obstacles, bool)
        self._blocked = self._static | extra
        for _ in self._explore():
            pass

    def costs(self) -> Doubles:
        """The cost to the goal by [heading, y, x], or inf. With no vehicle there is one heading."""
        field = self._current()[self._inside].numpy()
        return np.where((field < UNREACHED) & ~self._blocked, field / STRAIGHT, np.inf)

    def route(self, start: Cell, heading: int | None = None) -> Route:
        """The way from the cell (x, y), facing `heading` or else whichever way is best.

        Headings 0 to 7 count steps of 45 degrees from +x towards +y.
        """
        if heading is not None and (self._vehicle is None or heading not in range(8)):
            raise ValueError(f"a heading needs a vehicle and is from 0 to 7, not {heading!r}")
        x, y = self._free_cell("start", start)
        self._free_cell("goal", self._goal)
        here = self._current()[:, y + 1, x + 1].numpy()
        state = int(here.argmin() if heading is None else heading)
        if here[state] == UNREACHED:
            raise NoPathError(self._why_unreachable())
        path = np.full((here[state] // STRAIGHT + 1, 2), (x + 1, y + 1), np.int32)
        cells, cost = relaxation.descend(self._field.costs, self._exits, self._moves, state, path)
        excess = 0.0
        if self._static_costs is not None and cost:
            # New obstacles can only raise the optimum.
            static = self._static_costs[:, y + 1, x + 1]
            floor = int(static.min() if heading is None else static[state])
            excess = min(cost / floor - 1, PROFILE_TOLERANCE)
        length = np.hypot(*np.diff(path[:cells], axis=0).T).sum()
        return Route(path[:cells] - 1, float(length), cost / STRAIGHT, excess)

    def _explore(self) -> Iterator[int]:
        """Relax until nothing changes, yielding the time of each step."""
        self._is_current = False
        free = np.zeros(self._exits.shape, bool)
        free[self._inside] = ~self._blocked
        x, y = self._goal
        relaxation.find_exits(free, self._exits)
        relaxation.reset_costs(self._field.costs, y + 1, x + 1)
        self._field.changed[...] = self._field.visited[...] = 0
        self._field.changed[y // TILE + 1, x // TILE + 1] = now = 1
        # The profile's frontiers need no decisions. The colours then revisit what was deferred.
        batches = self._frontiers + self._colours
        while not self._is_current:
            for tiles in batches:
                now += 1
                relaxation.relax_tiles(
                    self._field, self._exits, self._arrivals, self._slack, tiles, now
                )
                yield now
            batches = self._colours
            self._is_current = self._field.changed.numpy().max() <= now - len(batches)

    def _record_profile(self) -> None:
        """Note which tiles improve at each step on the static map."""
        steps = [np.argwhere(self._field.changed.numpy() == now) for now in self._explore()]
        self._frontiers = [tp.Array(tiles, np.int32) for tiles in steps if len(tiles)]
        self._static_costs = self._field.costs.numpy()
        self._slack = int(PROFILE_TOLERANCE * STRAIGHT)

    def _current(self) -> Any:
        if not self._is_current:
            self.replan(self._blocked)
        return self._field.costs

    def _free_cell(self, role: str, cell: Cell) -> Cell:
        if len(cell) != 2 or not all(float(value).is_integer() for value in cell):
            raise ValueError(f"the {role} must be a cell, two whole numbers x, y, not {cell!r}")
        x, y = map(int, cell)
        height, width = self._blocked.shape
        if not (0 <= x < width and 0 <= y < height):
            raise NoPathError(f"the {role} is outside the map, which has {width}x{height} cells")
        if self._blocked[y, x]:
            raise NoPathError(f"the {role} is inside a wall or another blocked cell ({x},{y})")
        return x, y

    def _why_unreachable(self) -> str:
        field = self._current().numpy()
        if field[field < UNREACHED].max() + self._moves[:, 5].max() * 2 >= UNREACHED:
            return f"the goal is unreachable at a cost below {UNREACHED // STRAIGHT:,} cells"
        limits = " within the vehicle's turn limit" if self._vehicle else ""
        return f"the goal is unreachable: no path leads to it from the start{limits}"
