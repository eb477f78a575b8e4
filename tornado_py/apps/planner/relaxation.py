"""Tasks that compute the cost to the goal from every state of every cell.

Maps here are whole tiles with a rim of one blocked cell. Tiles that do not touch relax in parallel,
and within a tile so do the cells of a row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tornado_py as tp
from tornado_py.apps.planner.vehicle import STEP_X, STEP_Y, Ints

Bytes = NDArray[np.uint8]

TILE = 32
SPAN = TILE + 2  # of a tile with its rim
UNREACHED = 2**30
# Headings along a row go first, so that the others carry their gains on to the next row.
STATE_ORDER = (0, 4, 1, 3, 2, 5, 7, 6)


class Field(NamedTuple):
    """The arrays that relaxation writes."""

    costs: Any
    """By [state, y, x]."""
    changed: Any
    """The step at which each tile last changed, with a rim of one tile."""
    visited: Any
    """The step at which each tile was last settled."""
    due: Any
    """Room for the (row, column) of the tiles that one step settles."""
    copies: Any
    """Room for their costs, in which they settle."""


@tp.task
def find_exits(free: NDArray[np.bool], exits: Bytes) -> None:
    """Set a bit for each heading on which a cell can be left without cutting a corner."""
    for y in tp.prange(1, free.shape[0] - 1):
        for x in tp.prange(1, free.shape[1] - 1):
            bits = 0
            for heading in range(8):
                to_y, to_x = y + STEP_Y[heading], x + STEP_X[heading]
                is_open = free[y, x] & free[to_y, x] & free[y, to_x] & free[to_y, to_x]
                bits |= int(is_open) << heading
            exits[y, x] = bits


@tp.task
def reset_costs(costs: Ints, goal_y: int, goal_x: int) -> None:
    for state in tp.prange(costs.shape[0]):
        for y in tp.prange(costs.shape[1]):
            for x in tp.prange(costs.shape[2]):
                costs[state, y, x] = 0 if y == goal_y and x == goal_x else UNREACHED


def relax_row(costs: Ints, exits: Bytes, move: Ints, y: int, slack: int) -> bool:
    """Try one move from each cell in a row of a tile. Returns whether it lowered a cost."""
    state, following, heading, dy, dx, price = move
    bit = np.uint8(1 << heading)
    gains = np.empty(TILE, np.int32)
    any_gain = np.int32(0)
    for i in tp.prange(TILE):
        gain = costs[state, y, 1 + i] - (costs[following, y + dy, 1 + i + dx] + price)
        gains[i] = gain if (exits[y, 1 + i] & bit != 0) & (gain > slack) else 0
        any_gain |= gains[i]
    if not any_gain:
        return False
    for i in tp.prange(TILE):
        costs[state, y, 1 + i] -= gains[i]
    if dy == 0 and state == following:
        # Carry the gains along the row, against the direction of travel.
        x = TILE if dx > 0 else 1
        cost = costs[state, y, x]
        for _ in range(TILE - 1):
            x -= dx
            old = costs[state, y, x]
            cost = cost + price if (exits[y, x] & bit != 0) & (old - cost - price > slack) else old
            costs[state, y, x] = cost
    return True


def settle_tile(costs: Ints, exits: Bytes, arrivals: Ints, slack: int) -> bool:
    """Sweep a tile, which has a rim, down and up until no move helps. Returns whether any did."""
    news = np.zeros(8, np.int64)  # by state, a bit for each row that has costs to pass on
    news[: len(costs)] = 2**SPAN - 1
    changed = upwards = False
    while news.any():
        for k in range(SPAN):
            y = SPAN - 1 - k if upwards else k
            for state in STATE_ORDER:
                if news[state] >> y & 1:
                    if len(costs) > 1 and arrivals[state, 0, 3] == (-1 if upwards else 1):
                        continue  # its costs flow against this sweep
                    news[state] ^= 1 << y
                    for move in arrivals[state]:
                        row = y - int(move[3])
                        if 1 <= row <= TILE and relax_row(costs, exits, move, row, slack):
                            news[move[0]] |= 1 << row
                            changed = True
        upwards = not upwards
    return changed


def copy_tile(source: Ints, target: Ints, skip: int) -> None:
    for state in range(len(source)):
        for y in range(skip, SPAN - skip):
            for x in tp.prange(skip, SPAN - skip):
                target[state, y, x] = source[state, y, x]


@tp.task(boundscheck=False)  # the rims keep every move inside the arrays
def relax_tiles(
    field: Field, exits: Bytes, arrivals: Ints, slack: int, tiles: Ints, now: int
) -> None:
    """Settle those of `tiles`, of which none may touch, whose surroundings have changed.

    A move must gain more than `slack` to count. If none does, then by induction along an optimal
    path, a cost exceeds the optimum by at most `slack` for each move of that path.
    """
    costs, changed, visited, due, copies = field
    count = 0
    for row, column in tiles:
        latest = 0
        for heading in range(8):
            latest = max(latest, changed[row + STEP_Y[heading], column + STEP_X[heading]])
        if max(latest, changed[row, column]) > visited[row, column]:
            visited[row, column] = now
            due[count, 0], due[count, 1] = row, column
            count += 1
    for n in tp.prange(count):
        row, column = due[n, 0], due[n, 1]
        top, left = (row - 1) * TILE, (column - 1) * TILE
        tile, copy = costs[:, top : top + SPAN, left : left + SPAN], copies[n]
        copy_tile(tile, copy, 0)
        if settle_tile(copy, exits[top:, left:], arrivals, slack):
            changed[row, column] = now
            copy_tile(copy, tile, 1)


@tp.task
def descend(costs: Ints, exits: Bytes, moves: Ints, state: int, path: Ints) -> tuple[int, int]:
    """Follow the best moves from `path[0]` to the goal. Returns the path's cells and its cost."""
    cells, total = 1, 0
    x, y = path[0, 0], path[0, 1]
    while costs[state, y, x] > 0:
        best, choice = UNREACHED, 0
        for m in range(len(moves)):
            source, following, heading, dy, dx, price = moves[m]
            if source == state and exits[y, x] >> heading & 1:
                offer = costs[following, y + dy, x + dx] + price
                if offer < best:
                    best, choice = offer, m
        _, state, _, dy, dx, price = moves[choice]
        x, y = x + dx, y + dy
        path[cells, 0], path[cells, 1] = x, y
        cells += 1
        total += int(price)
    return cells, total
