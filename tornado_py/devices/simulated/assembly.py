"""Makes the devices of a board."""

from __future__ import annotations

from collections.abc import Hashable

from tornado_py.core.hardware import DeviceInfo, Speeds
from tornado_py.devices.cpu.device import CpuDevice
from tornado_py.devices.device import Device
from tornado_py.devices.simulated.board import Board
from tornado_py.devices.simulated.device import SimulatedDevice
from tornado_py.devices.simulated.fpga_device import FpgaDevice
from tornado_py.devices.simulated.profile import Profile
from tornado_py.devices.simulated.simulation import Simulation


def assemble(board: Board, host: CpuDevice) -> tuple[list[Device], Simulation]:
    """`cpu` comes first. All devices work in the board's one DRAM."""
    simulation, profiles = Simulation(board), dict[Hashable, Profile]()
    devices: list[Device] = []
    for id, units in board.devices.items():
        domains = [unit.domain(name) for name, unit in units.items()]
        rate = domains[0].point().mhz * 1e6
        cores, launch = sum(d.cores for d in domains), next(iter(units.values())).launch_seconds
        kind = id.partition(":")[0]
        info = DeviceInfo(
            id,
            kind,
            " + ".join(unit.name for unit in units.values()) + " (simulated)",
            cores,
            Speeds(rate * cores, rate, board.bandwidth(units.values()), launch, 0),
            hardware=frozenset(units),
            is_gpu=kind == "gpu",
            regions=board.fpga.regions if board.fpga and kind == "fpga" else 0,
        )
        make = FpgaDevice if kind == "fpga" else SimulatedDevice
        devices.append(make(info, simulation, host, profiles))
    return devices, simulation
