"""The format of a board file."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from tornado_py.core.errors import unknown_name
from tornado_py.core.hardware import CPU
from tornado_py.core.power import Domain, OperatingPoint, PowerModel


def _not_a_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _in_unit(unit: str, least: float, most: float) -> AfterValidator:
    def check(value: float) -> float:
        if not least <= value <= most:
            raise ValueError(f"should be in {unit}, from {least:,} to {most:,}")
        return value

    return AfterValidator(check)


_Number = Annotated[float, BeforeValidator(_not_a_truth_value)]
Positive = Annotated[_Number, Field(ge=1e-12, le=1e15)]
Amount = Annotated[_Number, Field(ge=0, le=1e15)]
Count = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=1, le=2**40)]
Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
Mhz = Annotated[_Number, _in_unit("MHz", 10, 20_000)]  # less is surely in GHz
Volts = Annotated[_Number, _in_unit("volts", 0.1, 5)]


def _pairs(points: object) -> object:
    rows = points if isinstance(points, list | tuple) else [None]
    if not all(isinstance(row, list | tuple) and len(row) == 2 for row in rows):
        raise ValueError("should be [[MHz, volts], ...], such as [[600, 0.8], [1500, 1.0]]")
    return points


def _ascending(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if any(a[0] >= b[0] for a, b in pairwise(points)):
        raise ValueError("frequencies should rise from one point to the next")
    return points


def _with_cores(clusters: Any) -> Any:
    """Leaves out the clusters that have `cores: 0`."""
    if not isinstance(clusters, dict):
        return clusters
    return {n: c for n, c in clusters.items() if not isinstance(c, dict) or c.get("cores") != 0}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        """Pydantic's own refusal does not list the valid ones."""
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("key", key, cls.model_fields))
        return given


class Unit(Section):
    """What every kind of processor has."""

    name: str
    points: Annotated[
        list[tuple[Mhz, Volts]],
        Field(min_length=1),
        BeforeValidator(_pairs),
        AfterValidator(_ascending),
    ]
    idle_watts: Amount
    shared_coefficient: Amount = 0
    coefficient: Amount
    gb_per_second: Positive
    launch_seconds: Amount
    switch_seconds: Amount = 0

    def domain(self, id: str) -> Domain:
        points = tuple(OperatingPoint(*point) for point in self.points)
        cores = getattr(self, "cores", 1)
        power = self.idle_watts, self.shared_coefficient, self.coefficient
        return Domain(id, cores, points, *power, self.switch_seconds)


class Cluster(Unit):
    cores: Annotated[Count, Field(le=1024)]
    ops_per_cycle: Positive
    vector_bits_per_cycle: Positive
    cache_kib: Count


class Coprocessor(Unit):
    """A unit that a board can have several copies of."""

    count: Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=0, le=64)] = 1


class Gpu(Coprocessor):
    lanes: Count
    warp: Count
    ops_per_cycle: Positive
    float64_rate: Annotated[Amount, Field(le=1)]
    cache_kib: Count


class Dsp(Coprocessor):
    alu_slots: Count
    multiply_slots: Count
    memory_slots: Count
    float_cycles: Positive
    scratchpad_kib: Count
    dma_seconds: Amount
    miss_cycles: Amount


class Fpga(Coprocessor):
    luts: Count
    dsps: Count
    brams: Count
    hard_float: bool = False
    regions: Count
    ports: Count
    port_bits: Count
    most_unroll: Count
    miss_cycles: Amount
    bitstream_mb: Amount
    reconfigure_mb_per_second: Positive


class Accelerator(Coprocessor):
    elements_per_cycle: Positive


class Memory(Section):
    gb_per_second: Positive
    idle_watts: Amount
    joules_per_gb: Amount


class Thermal(Section):
    ambient_celsius: _Number
    kelvin_per_watt: Positive
    time_constant_seconds: Positive
    throttle_celsius: _Number
    limit_celsius: _Number

    @model_validator(mode="after")
    def _in_order(self) -> Thermal:
        if self.limit_celsius <= self.throttle_celsius:
            raise ValueError("limit_celsius should be above throttle_celsius")
        return self


class Battery(Section):
    watt_hours: Positive
    charge: Annotated[Amount, Field(le=1)] = 1


class ModelError(Section):
    """How the board differs from what planners are told."""

    time: Positive = 1
    power: Positive = 1
    spread: Annotated[Amount, Field(le=2)] = 0
    seed: int = 0


class Measured(Section):
    """A whole call, on all of a device's cores."""

    seconds: Positive
    watts: Amount | None = None
    mhz: Mhz | None = None


class Board(Section):
    version: Literal[1]
    name: str
    extends: None = None  # reading the file resolves it; here to be listed as a key
    base_watts: Amount = 0
    host_seconds: Amount
    clusters: Annotated[dict[Name, Cluster], Field(min_length=1), BeforeValidator(_with_cores)]
    gpu: Gpu | None = None
    dsp: Dsp | None = None
    fpga: Fpga | None = None
    fft: Accelerator | None = None
    memory: Memory
    thermal: Thermal | None = None
    battery: Battery | None = None
    error: ModelError = ModelError()
    tasks: dict[str, dict[str, Measured]] = {}

    @property
    def units(self) -> dict[str, Unit]:
        """By device id. A lone cluster is `cpu`."""
        alone = len(self.clusters) == 1
        clusters = {CPU if alone else f"{CPU}:{name}": c for name, c in self.clusters.items()}
        others = {"gpu": self.gpu, "dsp": self.dsp, "fpga": self.fpga, "fft": self.fft}
        copies = {
            f"{kind}:{n}" if n else kind: unit
            for kind, unit in others.items()
            if unit
            for n in range(unit.count)
        }
        return {**clusters, **copies}

    @property
    def idle_watts(self) -> float:
        units = sum(unit.idle_watts for unit in self.units.values())
        return self.base_watts + self.memory.idle_watts + units

    @property
    def devices(self) -> dict[str, dict[str, Unit]]:
        """The units of each device. `cpu` has all clusters."""
        units = self.units
        clusters = {id: unit for id, unit in units.items() if isinstance(unit, Cluster)}
        return {CPU: dict(clusters), **{id: {id: unit} for id, unit in units.items()}}

    def bandwidth(self, units: Iterable[Unit]) -> float:
        """Bytes a second, when nothing else uses the DRAM."""
        return 1e9 * min(sum(unit.gb_per_second for unit in units), self.memory.gb_per_second)

    @property
    def power_models(self) -> dict[str, PowerModel]:
        """By device id."""
        return {
            id: PowerModel(
                tuple(unit.domain(name) for name, unit in units.items()),
                tuple(sorted({mhz for unit in units.values() for mhz, _ in unit.points})),
                self.bandwidth(units.values()) * self.memory.joules_per_gb / 1e9,
            )
            for id, units in self.devices.items()
        }

    @field_validator("gpu", "dsp", "fpga", "fft", "thermal", "battery", mode="before")
    @classmethod
    def _section_or_null(cls, given: object) -> object:
        if isinstance(given, str | int):
            raise ValueError("should be a mapping of keys to values, or `null` to leave it out")
        return given

    @model_validator(mode="after")
    def _tasks_name_devices(self) -> Board:
        devices = list(self.devices)
        for task, costs in self.tasks.items():
            for device in costs.keys() - devices:
                raise ValueError(f"`tasks.{task}.{device}`: the devices are {', '.join(devices)}")
        return self
