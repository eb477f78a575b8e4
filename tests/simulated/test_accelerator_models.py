import re

import numpy as np
import pytest
from board_kernels import blur, churn, copy, event, floats, once, sparse_exp
from pytest import approx

import tornado_py as tp


@tp.task
def decay(x, y):
    state = np.float32(0)
    for i in range(x.shape[0]):
        state = state * np.float32(0.5) + x[i]
        y[i] = state


def explain(task, *args, board="zcu102", **fpga):
    with tp.Runtime(tp.Platform.load(board, fpga=fpga)):
        return task.explain(*args)


def images(dtype):
    return np.ones((240, 640), dtype), np.zeros((240, 640), dtype)


def test_a_stencil_streams_through_line_buffers():
    text = explain(blur, *images(np.float32))
    assert re.search(r"pipelined, depth \d+, II 1, 2 line buffers", text)
    assert "2 of 228 BRAMs" in text


@pytest.mark.parametrize(
    ("fpga", "expected"),
    [
        ({"ports": 64}, "unrolled 16 times at 300 MHz, limited by most_unroll"),
        ({"ports": 64, "dsps": 4 * 25}, "unrolled 4 times at 300 MHz, limited by DSPs"),
        ({"ports": 64, "luts": 4 * 7000}, "unrolled 2 times at 300 MHz, limited by LUTs"),
        ({"ports": 2}, "unrolled 4 times at 300 MHz, limited by ports"),
    ],
)
def test_unrolling_is_bounded(fpga, expected):
    assert expected in explain(blur, *images(np.float32), **fpga)


def test_a_recurrence_sets_the_initiation_interval():
    slow_clock = {"points": [[100, 0.85]]}
    x, y = floats()
    assert "II 7 (set by a dependence between iterations)" in explain(decay, x, y, **slow_clock)
    seconds = event("zcu102", decay, "fpga", x, y, fpga=slow_clock).seconds
    assert seconds == approx(7 * len(x) / 100e6, rel=0.05)


def test_a_kernel_that_does_not_fit_is_refused():
    with pytest.raises(tp.DeviceError, match="does not fit: it needs 7 DSPs, and a region has 2"):
        event("zcu102", sparse_exp, "fpga", *floats(), fpga={"dsps": 8})


def test_kernels_stay_resident_until_their_region_is_needed():
    platform = tp.Platform.load("zcu102", fpga={"regions": 2})
    order = copy, decay, copy, decay, sparse_exp, decay, copy
    reports = [once(platform, task, "fpga", *floats()) for task in order]
    loading = [sum(e.seconds for e in r.events if e.kind == "reconfigure") for r in reports]
    assert loading == approx(np.array([1, 1, 0, 0, 1, 0, 1]) * 26.5 / 2 / 800)
    assert reports[0].bytes_moved == 2 * floats()[0].nbytes


def test_a_fixed_point_dsp_is_quick_with_integers_and_slow_with_floats():
    whole, real = (event("omap4", blur, "dsp", *images(t)) for t in (np.int32, np.float32))
    native = event("omap4", blur, "dsp", *images(np.float32), dsp={"float_cycles": 1})
    assert real.seconds > 20 * whole.seconds and native.seconds < 2 * whole.seconds
    cpu = event("omap4", blur, "cpu", *images(np.int32))
    assert whole.watts * whole.seconds < cpu.watts * cpu.seconds


def test_dsp_time_follows_issue_slots_and_scratchpad():
    def seconds(**dsp):
        quick = {"gb_per_second": 100, "launch_seconds": 0} | dsp
        memory = {"gb_per_second": 100}
        return event("omap4", blur, "dsp", *images(np.int32), dsp=quick, memory=memory).seconds

    assert seconds(memory_slots=1) > 1.5 * seconds()
    assert seconds(scratchpad_kib=4) > 2 * seconds()


def test_a_gpu_pays_for_its_launch_and_wins_on_large_work():
    def gain(size, rounds):
        cpu, gpu = (event("jetson-orin", churn, d, *floats(size), rounds) for d in ("cpu", "gpu"))
        return cpu.seconds / gpu.seconds

    assert gain(16, 2) < 1 < gain(2**16, 200)


def test_a_gpu_without_float64_refuses_it():
    with pytest.raises(tp.DeviceError, match="no float64, which argument `x` is"):
        event("rk3588", copy, "gpu", np.ones(9), np.ones(9))


def test_the_fft_unit_runs_only_tasks_with_a_variant():
    def spectrum(x, y):
        for k in tp.prange(y.shape[0]):
            re = im = 0.0
            for n in range(x.shape[0]):
                re += x[n] * np.cos(2 * np.pi * k * n / x.shape[0])
                im += x[n] * np.sin(2 * np.pi * k * n / x.shape[0])
            y[k] = np.hypot(re, im)

    task, x, y = tp.task(spectrum), np.random.default_rng(0).random(512), np.zeros(512)
    with pytest.raises(tp.DeviceError, match="only tasks that have a variant for `fft`"):
        once("zcu102", task, "fft", x, y)
    task.variant("fft")(tp.host(lambda x, y: np.abs(np.fft.fft(x), out=y), writes="y"))
    report = once("zcu102", task, None, x, y)
    assert report.placement == {"spectrum": ("fft",)}
    assert np.allclose(y, np.abs(np.fft.fft(x)))
    assert report.events[-1].seconds == approx(12e-6 + 512 / 300e6, rel=0.01)
