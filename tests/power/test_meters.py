import pynvml
import pytest
from pytest import approx
from sysfs_trees import write

from tornado_py.power import meter as meters
from tornado_py.power.discovery import find_meters
from tornado_py.power.meter import Utilisation
from tornado_py.power.nvml import nvidia_gpus
from tornado_py.power.sampler import Sampler
from tornado_py.power.trace import Trace


@pytest.fixture
def clock(monkeypatch):
    """A list whose one item is the time."""
    now = [0.0]
    monkeypatch.setattr(meters.time, "perf_counter", lambda: now[0])
    return now


def survey(root):
    return find_meters(root, Utilisation(1, 1))


def watts(meter, clock):
    before = meter.joules()
    clock[0] += 2
    return (meter.joules() - before) / 2


def zone(root, id, name, microjoules=0):
    folder = f"sys/class/powercap/{id}"
    return write(root, folder, name=name, energy_uj=microjoules, max_energy_range_uj=10**8)


def hwmon(root, number, name, **files):
    return write(root, f"sys/class/hwmon/hwmon{number}", name=name, **files)


def ina3221(root, number, *rails):
    for k, (label, milliamps) in enumerate(rails, 1):
        files = {f"in{k}_label": label, f"in{k}_input": 5000, f"curr{k}_input": milliamps}
        hwmon(root, number, "ina3221", **files, curr4_input=9999)


def test_rapl_counts_packages_and_dram_once_and_survives_a_wrap(tmp_path):
    names = {
        ":0": "psys",
        ":1": "package-0",
        ":1:0": "core",
        ":1:1": "dram",
        "-mmio:0": "package-0",
    }
    for id, name in names.items():
        zone(tmp_path, f"intel-rapl{id}", name, 99_000_000)
    meter = survey(tmp_path).meter
    before = meter.joules()
    for id, name in names.items():
        zone(tmp_path, f"intel-rapl{id}", name, 2_000_000)
    assert meter.name == "RAPL package-0 + RAPL dram"
    assert meter.joules() - before == approx(2 * 3)


def test_amd_dies_that_mirror_a_socket_count_once(tmp_path):
    write(tmp_path, "proc", cpuinfo="vendor_id : AuthenticAMD")
    for die in range(2):
        zone(tmp_path, f"intel-rapl:{die}", f"package-0-die-{die}", 5_000_000)
    assert survey(tmp_path).meter.joules() == approx(5)


def test_an_unreadable_rail_rules_out_its_whole_meter(tmp_path):
    zone(tmp_path, "intel-rapl:0:0", "dram")
    (zone(tmp_path, "intel-rapl:0", "package-0") / "energy_uj").unlink()
    found = survey(tmp_path)
    assert found.meter is None and "RAPL package-0" in found.problems[0]


def test_jetson_rails_do_not_overlap(tmp_path, clock):
    ina3221(tmp_path, 3, ("VDD_GPU_SOC", 1000), ("VDD_CPU_CV", 200), ("VIN_SYS_5V0", 400))
    ina3221(tmp_path, 1, ("NC", 50), ("VDDQ_VDD2_1V8AO", 100))
    assert watts(survey(tmp_path).meter, clock) == approx(8)
    ina3221(tmp_path, 1, ("VDD_IN", 2000))
    assert watts(survey(tmp_path).meter, clock) == approx(10)


def test_odroid_rails_under_both_kernels(tmp_path, clock):
    for k in range(4):
        hwmon(tmp_path, k, "ina231", power1_input=250_000)
    assert watts(survey(tmp_path).meter, clock) == approx(1)
    vendor = "sys/bus/i2c/drivers/INA231/3-0040"
    write(tmp_path, vendor, sensor_W="0.000000", enable=0)
    assert survey(tmp_path).meter is None and "write 1 to" in survey(tmp_path).problems[0]
    write(tmp_path, vendor, sensor_W="2.5", enable=1)
    assert watts(survey(tmp_path).meter, clock) == approx(2.5)


def test_an_integrated_gpu_is_not_added_to_its_package(tmp_path):
    hwmon(tmp_path, 0, "amdgpu", power1_input=9_000_000, in1_label="vddnb")
    hwmon(tmp_path, 1, "amdgpu", power1_average=50_000_000)
    assert survey(tmp_path).meter.name == "amdgpu hwmon0 + amdgpu hwmon1"
    zone(tmp_path, "intel-rapl:0", "package-0")
    assert survey(tmp_path).meter.name == "RAPL package-0 + amdgpu hwmon1"


def test_a_gpu_meter_alone_does_not_make_the_total_measured(tmp_path):
    hwmon(tmp_path, 1, "amdgpu", power1_average=50_000_000)
    assert survey(tmp_path).meter.source == "modelled"


def test_a_battery_measures_only_while_it_discharges(tmp_path, clock):
    folder = "sys/class/power_supply/BAT0"
    files = {"type": "Battery", "current_now": -1_500_000, "voltage_now": 12_000_000}
    write(tmp_path, folder, status="Charging", **files)
    assert survey(tmp_path).meter is None
    write(tmp_path, folder, status="Discharging")
    assert watts(survey(tmp_path).meter, clock) == approx(18)


@pytest.mark.parametrize("has_counter", [True, False])
def test_nvml_uses_its_counter_where_there_is_one(monkeypatch, clock, has_counter):
    def millijoules(_):
        if not has_counter:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return 70_000 * clock[0]

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 1)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", int)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", millijoules)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetPowerUsage", lambda _: 60_000)
    assert watts(nvidia_gpus()[0], clock) == approx(70 if has_counter else 60)


class Ticking(meters.Meter):
    """Counts 10 W in steps, and cannot be read from 500 to 600 s."""

    period = 100

    def __init__(self, clock):
        self.clock = clock

    def joules(self):
        if 500 <= self.clock[0] < 600:
            raise OSError("unplugged")
        return self.clock[0] // self.period * self.period * 10


def test_slow_counters_and_gaps_never_read_as_zero_watts(clock):
    sampler = Sampler(Ticking(clock))
    with sampler:
        for clock[0] in range(25, 1001, 25):
            with sampler:  # takes a sample
                pass
    assert sampler.over(110, 390) == approx((2800, 10))
    assert sampler.over(700, 1000) == approx((3000, 10))
    assert sampler.over(110, 120) is None
    assert sampler.over(400, 800) is None


def test_a_long_trace_keeps_its_totals(monkeypatch):
    monkeypatch.setattr("tornado_py.power.trace._MOST_STEPS", 16)
    trace = Trace(0)
    for second in range(1, 101):
        trace.extend(second, 9 if second == 3 else 2)
    assert trace.over(0, 100) == approx((207, 9)) and len(trace._steps) <= 16
