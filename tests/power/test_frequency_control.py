import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sysfs_trees import clocks, limits, write

import tornado_py as tp

ORIGINAL = (200000, 800000)


@pytest.fixture(autouse=True)
def keep_signal_handler():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def test_clocks_are_set_in_their_own_units_and_restored_after_an_exception(tmp_path):
    cpu, gpu = clocks(tmp_path)
    with pytest.raises(KeyError), tp.FrequencyControl(tmp_path) as control:
        assert limits(cpu) == ORIGINAL
        assert control.set("policy0", 1000) == 800 and control.set("fb000000.gpu", 600) == 600
        assert limits(cpu) == (800000,) * 2 and limits(gpu) == (600000000,) * 2
        raise KeyError
    assert limits(cpu) == ORIGINAL and limits(gpu) == (300000000, 600000000)


def test_the_lower_limit_never_passes_the_upper(tmp_path, monkeypatch):
    cpu, _ = clocks(tmp_path)
    seen, write_text = [], Path.write_text
    monkeypatch.setattr(Path, "write_text", lambda *a: (write_text(*a), seen.append(limits(cpu))))
    with tp.FrequencyControl(tmp_path) as control:
        for mhz in (1400, 200, 1400):
            control.set("policy0", mhz)
    assert len(seen) == 8 and all(low <= high for low, high in seen)


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM")
@pytest.mark.parametrize(
    ("ending", "status"),
    [("pass", 0), ("1 / 0", 1), ("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM)],
)
def test_limits_are_restored_however_the_process_ends(tmp_path, ending, status):
    cpu, _ = clocks(tmp_path)
    script = (
        "import signal, sys, tornado_py as tp\n"
        "print(tp.FrequencyControl(sys.argv[1]).set('policy0', 1400), flush=True)\n" + ending
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip(), limits(cpu)) == (status, "1400.0", ORIGINAL)


def test_a_driver_without_a_list_offers_steps_over_its_range(tmp_path):
    files = {"affected_cpus": 0, "cpuinfo_min_freq": 400000, "cpuinfo_max_freq": 3600000}
    write(tmp_path, "sys/devices/system/cpu/cpufreq/policy0", **files)
    control = tp.FrequencyControl(tmp_path)
    assert control.scalers["policy0"].frequencies == tuple(range(400, 3601, 400))
    with pytest.raises(tp.DeviceError, match="cannot set clock `policy0`"):
        control.set("policy0", 800)


def test_plans_set_frequencies_only_when_asked_to(tmp_path):
    cpu, _ = clocks(tmp_path)
    look = tp.host(lambda: limits(cpu))
    slowly = look.on(tp.Choice("cpu", frequency=200))
    refused = pytest.raises(tp.DeviceError, match="set_frequencies=True")
    with tp.Runtime(tp.Platform.detect(root=tmp_path)), refused:
        slowly()
    with tp.Runtime(tp.Platform.detect(root=tmp_path, set_frequencies=True)) as runtime:
        assert runtime.platform.power("cpu").frequencies == (200, 800, 1400)
        assert [slowly(), look.on("cpu")(), slowly()] == [(200000,) * 2, ORIGINAL, (200000,) * 2]
    assert limits(cpu) == ORIGINAL and runtime.report.events[-1].frequency == 200


def test_a_machine_without_cpufreq_says_so(tmp_path):
    with pytest.raises(tp.DeviceError, match="no cpufreq or devfreq"):
        tp.Platform.detect(root=tmp_path, set_frequencies=True)
