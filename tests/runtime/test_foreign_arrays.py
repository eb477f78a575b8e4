"""Arrays that other libraries keep on a CUDA device."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workloads import mix, mixed, numbers, total

import tornado_py as tp


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture(params=["cupy", "torch", "interface", "dlpack"])
def library(request, cupy):
    """Shows a CuPy array's memory as another kind of object."""
    if request.param == "torch":
        return pytest.importorskip("torch").from_dlpack
    names = {
        "interface": ["__cuda_array_interface__"],
        "dlpack": ["__dlpack__", "__dlpack_device__"],
    }.get(request.param)
    return lambda a: SimpleNamespace(**{name: getattr(a, name) for name in names}) if names else a


def test_they_are_used_in_place(cupy, library):
    src, dst = cupy.asarray(numbers(size=48)), cupy.asarray(numbers(1))
    schedule = tp.TaskSchedule().task(mix, library(src[::2]), library(dst), 1)
    for _ in range(4):
        report = schedule.execute()
    assert (report.placement, report.bytes_moved) == ({"mix": ("cuda",)}, 0)
    assert_array_equal(dst.get(), mixed(numbers(size=48)[::2], numbers(1), 1, 1, 1, 1))
    assert total(library(dst)) == dst.get().sum()


def test_they_mix_with_ndarrays_and_may_overlap_or_be_empty(cupy):
    values, expected, plain = cupy.asarray(numbers()), numbers(), numbers()
    mix(values[:-1], values[1:], 1), mix.py_func(expected[:-1], expected[1:], 1)
    mix(values[::-1], plain, 2)
    assert_array_equal(plain, mixed(expected[::-1], numbers(), 2))
    assert total(values[:0]) == 0


def test_a_task_waits_for_their_producer_and_is_done_when_it_returns(cupy):
    values = cupy.zeros(2**24, np.int64)

    @tp.schedule
    def frame():
        with cupy.cuda.Stream(non_blocking=True):
            values[:] = 0
            for _ in range(20):
                values.__iadd__(1)
        mix(values, values, 1)
        return int(values.min()), int(values.max())

    assert {frame() for _ in range(5)} == {(81, 81)}


def test_what_cannot_work_is_refused(cupy):
    values = cupy.asarray(numbers())
    with pytest.raises(tp.DeviceError, match="`cuda` can be used only there"):
        mix.on("cpu")(values, numbers(), 1)
    with pytest.raises(tp.DeviceError, match="cannot return a view"):
        tp.task(lambda a: a[1:])(values)
    with pytest.raises(TypeError, match="not float16"):
        total(values.astype(np.float16))
    assert tp.task(lambda a: a)(values) is values
