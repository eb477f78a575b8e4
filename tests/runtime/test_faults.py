"""Devices that fail, lack a type or are absent, and processes that fork or are interrupted."""

import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workloads import break_driver, mix, mixed, numbers, run_script, twin, two_steps

import tornado_py as tp


@pytest.mark.parametrize("action", ["compile", "allocate", "receive", "launch", "finish"])
def test_a_failed_device_is_set_aside_and_reported(accelerator, runtime, monkeypatch, action):
    device = twin(accelerator, accelerator.id) if action == "compile" else accelerator
    platform = tp.Platform([runtime.platform.cpu], [device])
    break_driver(monkeypatch, device, action)
    a, b, c = numbers(), tp.Array(numbers(1)), numbers(2)
    schedule = two_steps(a, b, c).warmup(tp.Fixed(accelerator.id), platform)
    with pytest.warns(tp.TornadoWarning, match=f"could not {action}") as told:
        report = schedule.execute(tp.Fixed(accelerator.id), platform)
    assert len(told) == 1
    assert report.placement == {"t0": ("cpu",), "t1": ("cpu",)}
    assert f"device `{accelerator.id}` failed: could not {action}" in report.faults[0]
    assert [info.id for info in platform.devices] == ["cpu"]
    assert_array_equal(c, mixed(mixed(a, numbers(1), 1), numbers(2), 2))


@pytest.mark.filterwarnings("ignore::tornado_py.TornadoWarning")
@pytest.mark.parametrize("action", ["finish", "return"])
def test_losing_the_only_copy_is_an_error_until_it_is_replaced(accelerator, monkeypatch, action):
    b = tp.Array(numbers())
    schedule = tp.TaskSchedule().task(mix, numbers(), b, 1, device=accelerator.id)
    schedule.execute()
    break_driver(monkeypatch, accelerator, action)
    for use in (lambda: (schedule.execute(), b.numpy()), b.numpy, lambda: mix(numbers(), b, 1)):
        with pytest.raises(tp.DeviceError, match="only copy"):
            use()
    b[...] = 4
    assert set(b.numpy()) == {4}


def test_a_lone_pinned_call_does_not_move_and_a_host_task_is_not_repeated(accelerator, monkeypatch):
    break_driver(monkeypatch, accelerator, "launch")
    calls = []

    def inner():
        calls.append(1)
        mix.on(accelerator.id)(numbers(), numbers(), 1)

    with pytest.raises(tp.DeviceError, match="could not launch"):
        tp.TaskSchedule().task(tp.host(inner)).execute()
    assert calls == [1]


def test_float64_stays_off_a_device_without_it(opencl, runtime):
    device = twin(runtime.platform.device(opencl), opencl)
    device.extensions.discard("cl_khr_fp64")
    src, dst = np.full(8, 0.1), np.zeros(8)
    with tp.Runtime(tp.Platform([runtime.platform.cpu], [device])):
        with pytest.raises(tp.DeviceError, match="no float64, which argument `src` is"):
            mix.on("opencl")(src, dst, 1)
        with pytest.warns(tp.TornadoWarning, match="kept off `opencl`"):
            assert tp.TaskSchedule().task(mix, src, dst, 1).execute().placement["mix"] == ("cpu",)
    assert_array_equal(dst, src + 1)


def test_small_schedules_load_no_driver_and_none_is_needed(tmp_path):
    printed = run_script(
        tmp_path,
        """
        from workloads import *
        for policy in (None, tp.Latency()):
            schedule = two_steps(numbers(), numbers(), numbers())
            for _ in range(50):
                schedule.execute(policy)
        print("pyopencl" in sys.modules or "cuda.bindings" in sys.modules)
        sys.modules["cuda.bindings"] = None
        try:
            import pyopencl
            def none():
                raise pyopencl.LogicError("PLATFORM_NOT_FOUND_KHR")
            pyopencl.get_platforms = none
        except ImportError:
            pass
        for kind in ("opencl", "cuda"):
            try:
                mix.on(kind)(numbers(), numbers(), 1)
            except tp.DeviceError as error:
                print(error)
        print({device.kind for device in tp.Platform.detect().devices})
        """,
    )
    loaded, for_opencl, for_cuda, kinds = printed.splitlines()
    assert (loaded, kinds) == ("False", "{'cpu'}")
    assert 'pip install "pyopencl' in for_opencl
    assert 'pip install "tornado-py[cuda]"' in for_cuda


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_the_data_and_runs_on_the_cpu(offloaded, tmp_path):
    printed = run_script(
        tmp_path,
        f"""
        import os
        from workloads import *
        a, b, c = (tp.Array(numbers()) for _ in range(3))
        schedule, policy = two_steps(a, b, c), tp.Fixed(dict(t0="{offloaded}"))
        large = tp.zeros(2**16, np.int64)
        for _ in range(5):  # which gets it pinned
            large[...] = 1
            mix.on("{offloaded}")(large, large, 0)
        schedule.submit(policy)
        if os.fork() == 0:
            assert set(large.numpy()) == set([4])
            report = schedule.submit(policy).result()
            print(report.placement["t0"], b.numpy().tolist(), flush=True)
            os._exit(0)
        os.wait()
        print(schedule.execute(policy).placement["t0"], b.numpy().tolist())
        """,
    )
    expected = mixed(numbers(), numbers(), 1, 1).tolist()
    assert printed.splitlines() == [f"('cpu',) {expected}", f"('{offloaded}',) {expected}"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_tasks_that_run_from_queues(two_cores, tmp_path):
    printed = run_script(
        tmp_path,
        f"""
        import os, signal, threading
        from workloads import *

        @tp.task
        def endless(state):
            while state[0] >= 0:
                state[0] = (state[0] * 5 + 1) % 1024

        signal.signal(signal.SIGINT, signal.default_int_handler)
        platform = tp.Platform.detect(clusters=dict(big=[{two_cores[0]}], little=[{two_cores[1]}]))
        listed = tp.TaskSchedule().task(endless, numbers(), device="cpu:big")
        listed.task(endless, numbers(), device="cpu:little").warmup(platform=platform)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            listed.execute(platform=platform)
        except KeyboardInterrupt:
            again = tp.TaskSchedule().task(total, numbers(), device="cpu:big")
            again.task(total, numbers(), device="cpu:little")
            print(*again.execute(platform=platform).values.values())
        """,
    )
    assert printed.split() == [str(numbers().sum())] * 2
