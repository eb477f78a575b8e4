import subprocess
import sys
import time

import numpy as np
import pytest
from pytest import approx
from sysfs_trees import write

import tornado_py as tp


class Steady(tp.Meter):
    period = 0.001

    def watts(self):
        return 7.0


class Broken(tp.Meter):
    period = 0.001

    def watts(self):
        raise OSError("unplugged")


def naps():
    nap = tp.host(time.sleep)
    return tp.TaskSchedule().task(nap, 0.01, name="short").task(nap, 0.03, name="long")


def test_a_meter_of_ones_own_measures_any_code():
    with tp.measure(meter=Steady()) as m:
        time.sleep(0.05)
        with pytest.raises(tp.TornadoError, match="has ended"):
            m.joules  # noqa: B018
    assert m.energy_source == "measured" and "(measured)" in str(m)
    assert m.joules == approx(7 * m.energy.seconds, rel=0.3)


@pytest.mark.parametrize("meter", [Broken(), type("Zero", (Steady,), {"watts": lambda _: 0})()])
def test_a_meter_that_fails_gives_way_to_the_model(meter):
    with tp.measure(meter=meter) as m:
        time.sleep(0.01)
    assert m.energy_source == "modelled" and m.joules > 0


def test_a_measurement_survives_an_exception(tmp_path):
    with pytest.raises(KeyError), tp.measure(tp.Platform.detect(root=tmp_path)) as m:
        raise KeyError
    assert m.energy_source == "modelled" and m.seconds > 0 and m.joules > 0


def test_reports_share_measured_energy_among_tasks():
    with tp.Runtime(tp.Platform.detect(meter=Steady())) as runtime:
        report = naps().execute()
    seconds = {event.name: event.seconds for event in report.events}
    assert report.energy_source == runtime.report.energy_source == "measured"
    assert report.joules == approx(7 * report.seconds, rel=0.3)
    assert sum(report.task_joules.values()) < report.joules
    assert report.task_joules["long"] / report.task_joules["short"] == approx(
        seconds["long"] / seconds["short"]
    )


def test_a_board_can_model_this_machine(tmp_path):
    platform = tp.Platform.detect("omap4", root=tmp_path)
    report = naps().execute(platform=platform)
    busy = sum(event.seconds for event in report.events) * platform.power("cpu").watts()
    assert platform.idle_watts == approx(0.38)
    assert (report.time_source, report.energy_source) == ("measured", "modelled")
    assert report.joules == approx(0.38 * report.seconds + busy)
    assert "(modelled)" in str(report) and report.to_dict()["energy_source"] == "modelled"


def test_replayed_runs_have_energy_too():
    @tp.task
    def double(x):
        for i in range(x.shape[0]):
            x[i] *= 2

    schedule = tp.TaskSchedule().task(double, np.zeros(99), device="cpu")
    report = [schedule.execute() for _ in range(4)][-1]
    assert report.joules > report.task_joules["double"] > 0


def test_conditions_give_the_hottest_zone(tmp_path):
    for k, temp in enumerate((41000, 67500)):
        write(tmp_path, f"sys/class/thermal/thermal_zone{k}", temp=temp)
    assert tp.Platform.detect(root=tmp_path).conditions.celsius == 67.5


def test_a_first_call_loads_no_library_for_boards_or_meters(tmp_path):
    script = tmp_path / "first.py"
    script.write_text(
        "import sys, tornado_py as tp\n"
        "tp.host(abs)(1)\n"
        "print(*{'pydantic', 'yaml', 'scipy', 'pynvml', 'psutil'} & set(sys.modules))\n"
    )
    assert subprocess.check_output([sys.executable, script]).strip() == b""
