"""macOS, Windows and bare containers each lack something that Linux has."""

import subprocess
import sys

import pytest

WITHOUT = {
    "sysfs": """
import pathlib
def hidden(method, instead):
    def patched(path, *args, **kwargs):
        is_system = str(path.joinpath(*args[:1] * (method is glob))).startswith(("/sys", "/proc"))
        return instead(path) if is_system else method(path, *args, **kwargs)
    return patched
def absent(path):
    raise FileNotFoundError(path)
glob = pathlib.Path.glob
pathlib.Path.glob = hidden(glob, lambda path: iter(()))
pathlib.Path.read_text = hidden(pathlib.Path.read_text, absent)
""",
    "affinity": "import os\nfor name in ('sched_getaffinity', 'sched_setaffinity'):\n"
    "    vars(os).pop(name, None)",
    # The standard library decides by the platform, so it is loaded first.
    "fork": "import concurrent.futures.thread, logging, os, random, threading\n"
    "for name in ('fork', 'register_at_fork'):\n    vars(os).pop(name, None)",
    "drivers": "import sys\nsys.modules['pyopencl'] = sys.modules['cuda.bindings'] = None",
}
PROGRAM = """
import numpy as np
import tornado_py as tp
from tornado_py.cli import app

@tp.task
def double(a):
    for i in tp.prange(len(a)):
        a[i] *= 2

a = np.ones(10**6)
double(a)
schedule = tp.TaskSchedule().task(double, a)
with tp.Runtime(tp.Platform.detect(clusters={"big": [0], "little": [0]}), tp.BigLittle()):
    with tp.measure() as cost:
        schedule.submit().result()
schedule.execute(tp.PowerBudget(1000, window=1))
assert schedule.execute(tp.Energy(), "odroid-xu3").joules > 0 and cost.joules > 0
assert a.tolist() == [16] * len(a)
app(["devices", "--json"])
"""


@pytest.mark.parametrize("feature", WITHOUT)
def test_tasks_policies_and_meters_work_without(feature, tmp_path):
    script = tmp_path / "program.py"
    script.write_text(WITHOUT[feature] + PROGRAM, encoding="utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert '"cpu"' in done.stdout
