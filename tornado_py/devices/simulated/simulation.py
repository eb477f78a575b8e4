"""The virtual clock of a board, and its power, temperature and battery as that advances."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tornado_py.core.hardware import DeviceInfo, Overheads
from tornado_py.core.power import Conditions, Domain, Energy, PowerModel
from tornado_py.core.report import Event
from tornado_py.devices.environment import Environment, joules_by_task
from tornado_py.devices.ledger import Ledger
from tornado_py.devices.simulated.board import Board
from tornado_py.devices.simulated.envelope import Envelope
from tornado_py.jit.evaluate import Evaluator
from tornado_py.power.trace import Stretch, Trace


@dataclass(frozen=True)
class Booking:
    start: float
    end: float
    watts: float  # above idle
    bandwidth: float = 0  # bytes a second


class Simulation(Environment):
    """Devices book their work ahead of the clock, which moves only when the host waits.

    No booking starts before the clock, so all that lies behind it is final.
    """

    time_source = "simulated"
    threaded = False

    def __init__(self, board: Board) -> None:
        self.board = board
        self.lock = threading.RLock()
        self.idle_watts = board.idle_watts
        self.overheads = Overheads(board.host_seconds, handover=0)
        self._true_idle_watts = board.idle_watts * board.error.power
        self._models = board.power_models
        self._domains = [unit.domain(id) for id, unit in board.units.items()]
        self._trace = Trace(0.0)
        self._bookings: list[Booking] = []
        self.ledger = Ledger()
        # For each program, the counts and the share of its latest split call so far.
        self.parts: dict[object, tuple[list[int], float]] = {}
        self.recounts: Counter[str] = Counter()  # how often a call did other work than before
        self.envelopes: WeakKeyDictionary[Evaluator, Envelope] = WeakKeyDictionary()
        self.free_at = dict.fromkeys(board.units, 0.0)
        self.frequencies = {domain.name: domain.point().mhz for domain in self._domains}
        thermal = board.thermal
        self._celsius = self._settled_celsius(self._true_idle_watts) if thermal else 0.0
        self._caps = self._caps_at(self._celsius)

    def clock(self) -> float:
        return self._trace.end

    def power(self, device: DeviceInfo) -> PowerModel:
        return self._models[device.id]

    def revision(self, task: str) -> int:
        return self.recounts[task]

    def describe(self) -> list[str]:
        return [f"Power is simulated: {self.board.name} idles at {self.idle_watts:.3g} W."]

    def book(self, booking: Booking) -> None:
        self._bookings.append(booking)

    def _stretches(self, start: float, end: float) -> Iterator[tuple[float, float, float, float]]:
        """Start, end, the board's watts and its DRAM traffic, while those stay the same."""
        edges = {t for b in self._bookings for t in (b.start, b.end) if start < t < end}
        for edge in sorted({*edges, end}):
            active = [b for b in self._bookings if b.start <= start < b.end]
            watts = self._true_idle_watts + sum(b.watts for b in active)
            yield start, edge, watts, sum(b.bandwidth for b in active)
            start = edge

    def wait_until(self, moment: float) -> None:
        with self.lock:
            if moment <= self.clock():
                return
            for start, end, watts, _ in self._stretches(self.clock(), moment):
                self._trace.extend(end, watts)
                self._celsius = self._heated(self._celsius, watts, end - start)
            self._bookings = [booking for booking in self._bookings if booking.end > moment]
            caps = self._caps_at(self._celsius)
            self.version += caps != self._caps
            self._caps = caps

    def transfer_seconds(self, start: float, size: float, bandwidth: float) -> float:
        """With what earlier bookings leave of the DRAM's bandwidth."""
        total = self.board.memory.gb_per_second * 1e9
        for begin, end, _, taken in self._stretches(start, math.inf):
            rate = min(bandwidth, total - taken)
            if rate > 0 and size <= rate * (end - begin):
                return begin - start + size / rate
            size -= max(rate, 0) * (end - begin)
        raise AssertionError("the last stretch is endless")

    def _settled_celsius(self, watts: float) -> float:
        thermal = self.board.thermal
        assert thermal
        return thermal.ambient_celsius + thermal.kelvin_per_watt * watts

    def _heated(self, celsius: float, watts: float, seconds: float) -> float:
        if not self.board.thermal:
            return celsius
        settled = self._settled_celsius(watts)
        decay = math.exp(-seconds / self.board.thermal.time_constant_seconds)
        return settled + (celsius - settled) * decay

    def _caps_at(self, celsius: float) -> dict[str, float]:
        """Between the two trip points, every domain steps down from its fastest to its slowest."""
        thermal = self.board.thermal
        if not thermal or celsius <= thermal.throttle_celsius:
            return {}
        span = thermal.limit_celsius - thermal.throttle_celsius
        room = max(thermal.limit_celsius - celsius, 0) / span

        def cap(domain: Domain) -> float:
            return float(domain.points[int(room * (len(domain.points) - 1))].mhz)

        return {domain.name: cap(domain) for domain in self._domains}

    def caps(self, moment: float) -> dict[str, float]:
        """The frequency limits for a task that starts at a moment that is still ahead."""
        if moment <= self.clock() or not self.board.thermal:
            return self._caps
        celsius = self._celsius
        for start, end, watts, _ in self._stretches(self.clock(), moment):
            celsius = self._heated(celsius, watts, end - start)
        return self._caps_at(celsius)

    def conditions(self) -> Conditions:
        with self.lock:
            battery, used = self.board.battery, self._trace.joules / 3600
            charge = max(battery.charge - used / battery.watt_hours, 0) if battery else None
            return Conditions(self._celsius if self.board.thermal else None, charge, self._caps)

    def energy(self, start: float, end: float, events: Sequence[Event], scale: float = 1) -> Energy:
        reading = self._trace.over(start, min(end, self.clock())) or (0.0, self._true_idle_watts)
        working = (event for event in events if event.watts)
        return Energy(
            end - start, *reading, "simulated", joules_by_task(working, lambda e: e.watts or 0)
        )

    def worst_mean(self, window: float, start: float, end: float, scale: float) -> float:
        stretch, idle = Stretch(window, start, end, self.ledger.since), self._true_idle_watts
        return self._trace.worst_mean(stretch, idle) or idle

    def stopwatch(self) -> Callable[[], Energy]:
        start = self.clock()
        return lambda: self.energy(start, self.clock(), ())
