"""How a vehicle may move from cell to cell, as an automaton."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]

# Headings go round from +x towards +y.
STEP_X = (1, 1, 0, -1, -1, -1, 0, 1)
STEP_Y = (0, 1, 1, 1, 0, -1, -1, -1)

# Costs are whole numbers, so every device gets the same ones. 1393 / 985 is sqrt(2) to 4e-7.
STRAIGHT, DIAGONAL = 985, 1393
MAX_TURN_COST = 1000


@dataclass(frozen=True)
class Vehicle:
    """A vehicle with 8 headings, which turns and then advances one cell in each move."""

    max_turn: int = 45
    """The sharpest turn of one move, in degrees."""
    turn_cost: float = 0.5
    """The cost of turning by 45 degrees, in cells of travel."""

    def __post_init__(self) -> None:
        if self.max_turn not in range(0, 181, 45):
            raise ValueError(f"max_turn must be 0, 45, 90, 135 or 180, not {self.max_turn!r}")
        if not 0 <= self.turn_cost <= MAX_TURN_COST:
            raise ValueError(f"turn_cost must be from 0 to {MAX_TURN_COST}, not {self.turn_cost!r}")


def move_table(vehicle: Vehicle | None) -> Ints:
    """Rows of (state, next state, heading, dy, dx, cost), by next state.

    With no vehicle there is one state.
    """
    rows = []
    for heading, (dy, dx) in enumerate(zip(STEP_Y, STEP_X, strict=True)):
        cost = DIAGONAL if dy and dx else STRAIGHT
        if vehicle is None:
            rows.append((0, 0, heading, dy, dx, cost))
            continue
        for state in range(8):
            turns = min((heading - state) % 8, (state - heading) % 8)
            if 45 * turns <= vehicle.max_turn:
                turning = round(turns * vehicle.turn_cost * STRAIGHT)
                rows.append((state, heading, heading, dy, dx, cost + turning))
    return np.array(sorted(rows, key=lambda row: row[1]), np.int32)
