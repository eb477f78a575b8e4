"""One task on several devices, or in batches on one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workloads import SIZE, blend, mix, mixed, numbers, total

import tornado_py as tp


@tp.task
def smooth(src, dst):
    for y in tp.prange(1, src.shape[0] - 1):
        for x in tp.prange(src.shape[1]):
            dst[y, x] = src[y - 1, x] + src[y + 1, x]


@tp.task
def rotate(src, dst):
    for i in tp.prange(dst.shape[0]):
        dst[i] = src[i - 1]


def tasks_of(report):
    return [event for event in report.events if event.kind == "task"]


@pytest.mark.parametrize("size", [0, 1, 2, SIZE])
def test_a_forced_split_gives_the_whole_result(offloaded, size):
    dst = numbers(size=SIZE + 2)
    mix.on([offloaded, "cpu"])(numbers(size=size), dst[1 : size + 1], 1)
    expected = numbers(size=SIZE + 2)
    mix.py_func(numbers(size=size), expected[1 : size + 1], 1)
    assert_array_equal(dst, expected)


def test_shares_follow_the_measured_speeds(accelerator, runtime):
    dst = numbers(size=1000)
    job = mix._definition.bind((numbers(size=1000), dst, 1), {})
    for device, seconds in [(runtime.platform.cpu, 0.3), (accelerator, 0.1)] * 2:
        runtime.costs.record(job.code.key, device.info, None, job.measure()[0].size, seconds)
    report = (
        tp.TaskSchedule()
        .task(mix.on(["cpu", accelerator.id]), numbers(size=1000), dst, 1)
        .execute()
    )
    assert [choice.share for choice in report.plan["mix"]] == pytest.approx([0.25, 0.75], abs=0.01)
    assert report.bytes_moved == pytest.approx(3 * 0.75 * dst.nbytes, rel=0.01)


def test_one_array_read_twice_at_different_places(offloaded):
    src, dst, expected = numbers(), numbers(), numbers()
    blend.on(["cpu", offloaded])(src, src, dst)
    blend.py_func(src, src, expected)
    assert_array_equal(dst, expected)


def test_an_index_that_wraps_reads_the_far_end(offloaded):
    dst = numbers()
    rotate.on([offloaded, "cpu"])(numbers(), dst)
    assert_array_equal(dst, np.roll(numbers(), 1))


def test_writes_that_may_meet_are_not_split(offloaded):
    values, expected = numbers(size=SIZE + 1), numbers(size=SIZE + 1)
    with pytest.warns(tp.TornadoWarning, match="cannot be split"):
        mix.on(["cpu", offloaded])(values[:-1], values[1:], 1)
    mix.py_func(expected[:-1], expected[1:], 1)
    assert_array_equal(values, expected)


@pytest.mark.parametrize("kind", [np.copy, tp.Array])
@pytest.mark.parametrize("limit", ["largest_buffer", "capacity"])
def test_data_larger_than_the_device_runs_in_batches(accelerator, monkeypatch, kind, limit):
    rows = 200  # a third of them outweighs the buffers that a device makes for itself on first use
    src, expected = numbers(size=rows * SIZE).reshape(rows, SIZE), np.zeros((rows, SIZE), np.int64)
    dst, sizes, allocate = kind(expected), [], accelerator.driver.allocate
    monkeypatch.setattr(accelerator, limit, src.nbytes // 3)
    monkeypatch.setitem(
        vars(accelerator.driver), "allocate", lambda size: sizes.append(size) or allocate(size)
    )
    report = tp.TaskSchedule().task(smooth, kind(src), dst, device=accelerator.id).execute()
    smooth.py_func(src, expected)
    assert_array_equal(dst, expected)
    assert len(tasks_of(report)) > 3
    assert max(sizes) <= src.nbytes // 3
    assert report.placement == {"smooth": (accelerator.id,)}


def test_what_cannot_be_batched_is_refused_if_pinned_and_else_moves(accelerator, monkeypatch):
    monkeypatch.setattr(accelerator, "largest_buffer", 64)
    with pytest.raises(tp.DeviceError, match=r"cannot hold the 192 bytes.*returns a value"):
        total.on(accelerator.id)(numbers())
    dst = numbers()
    schedule = tp.TaskSchedule().task(total, numbers()).task(mix, numbers(), dst, 1)
    report = schedule.execute(tp.Fixed(accelerator.id))
    assert report.placement == {"total": ("cpu",), "mix": (accelerator.id,)}
    assert "cannot hold" in report.faults[0]
    assert_array_equal(dst, mixed(numbers(), numbers(), 1))
