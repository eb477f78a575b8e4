"""Tasks that the runtime's tests share, since each one takes a while to compile for OpenCL."""

import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np

import tornado_py as tp
from tornado_py.devices.memory import DeviceFaultError

SIZE = 24


@tp.task
def mix(src, dst, k):
    for i in tp.prange(dst.shape[0]):
        dst[i] = (3 * dst[i] + src[i] + k) % 1009


@tp.task
def blend(left, right, dst):
    for i in tp.prange(dst.shape[0] - 4):
        dst[i] = left[i] + 2 * right[i + 4]


@tp.task
def total(src):
    result = 0
    for i in tp.prange(src.shape[0]):
        result += src[i]
    return result


def numbers(start=0, size=SIZE):
    return np.arange(start, start + size, dtype=np.int64)


def mixed(src, dst, *ks):
    """What plain Python makes of `dst`."""
    dst = dst.copy()
    for k in ks:
        mix.py_func(src, dst, k)
    return dst


def two_steps(a, b, c, name="pipeline"):
    return tp.TaskSchedule(name).task(mix, a, b, 1, name="t0").task(mix, b, c, 2, name="t1")


def break_driver(monkeypatch, device, action, after=0):
    """Makes every driver call of one sort fail, once `after` of them have succeeded."""
    call, left = device.driver.call, [after]

    def failing(what, *args, **options):
        if what.startswith(action):
            left[0] -= 1
            if left[0] < 0:
                raise DeviceFaultError(device.id, f"could not {what}")
        return call(what, *args, **options)

    monkeypatch.setitem(vars(device.driver), "call", failing)
    monkeypatch.setattr(device.driver, "_spares", [])


def twin(device, id):
    """The same hardware as a new device, with memory of its own and nothing compiled."""
    return type(device)(replace(device.info, id=id, memory=id), device.driver.device)


def run_script(folder, source):
    """Runs a program in a process of its own, and gives what it printed."""
    script = folder / "script.py"
    head = f"import sys\nsys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    script.write_text(head + textwrap.dedent(source))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout
