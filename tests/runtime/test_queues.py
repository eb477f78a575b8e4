"""Tasks that follow each other on an accelerator without the host waiting between them."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from workloads import SIZE, break_driver, mix, mixed, numbers, total

import tornado_py as tp

WARM = 5  # runs, after which a schedule repeats itself the short way


@tp.task
def pick(src, where, dst):
    for i in tp.prange(len(dst)):
        dst[i] = src[where[i]]


@tp.task
def brighten(image, by):
    for i in tp.prange(len(image)):
        image[i] += by


@tp.task
def weigh(src, weights, sums):
    for i in tp.prange(len(src)):
        sums[0] += src[i] * weights[0]
        sums[1] += src[i] * weights[1]


@pytest.fixture
def waits(accelerator, monkeypatch):
    """What the host has waited for."""
    call, seen = accelerator.driver.call, []

    def noting(what, *args, **options):
        if what.startswith(("finish", "receive", "return")):
            seen.append(what)
        return call(what, *args, **options)

    monkeypatch.setitem(vars(accelerator.driver), "call", noting)
    return seen


@pytest.mark.parametrize("listed", [False, True])
def test_the_host_waits_once_for_a_chain_of_tasks(accelerator, waits, listed):
    src, where, dst, sums = map(tp.Array, (numbers(), numbers()[::-1], numbers(), [0, 0]))
    weights = tp.Array([1, 2])
    calls = [(mix, src, dst, 1), (pick, dst, where, src), (weigh, src, weights, sums)] * 2
    expected = {id(a): a.numpy() for a in (src, where, dst, sums, weights)}
    schedule = tp.TaskSchedule()
    for call in calls:
        schedule.task(*call)

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame():
        for task, *args in calls:
            task(*args)

    for _ in range(WARM):
        waits.clear()
        report = schedule.execute(frame.policy) if listed else frame() or frame.report
        for task, *args in calls:
            task.py_func(*(expected.get(id(arg), arg) for arg in args))
    assert waits == ["finish a kernel"]
    assert [event.name for event in report.events] == list(report.placement)
    assert all(event.seconds > 0 and "modelled" in event.detail for event in report.events)
    assert_array_equal(sums, expected[id(sums)])


@pytest.mark.parametrize("last", ["deferred", "value", "ndarray", "cpu"])
def test_a_queued_error_names_its_call_and_stops_the_later_ones(accelerator, last):
    src, where, dst, later = (tp.Array(numbers()) for _ in range(4))
    plain, reached = np.zeros(2, np.int64), []

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame():
        mix(src, dst, 0)
        pick(src, where, dst)
        mix(src, later, 1)
        if last == "value":
            reached.append(total(later))
        elif last == "ndarray":
            weigh(later, numbers(), plain)
        elif last == "cpu":
            mix.on("cpu")(src, later, 1)

    for _ in range(WARM):
        frame()
    before = later.numpy().tolist(), plain.tolist(), len(reached)
    where[3] = SIZE
    with pytest.raises(IndexError, match=rf"(?s)index {SIZE} .*call `pick` of schedule `frame`"):
        frame()
    assert (later.numpy().tolist(), plain.tolist(), len(reached)) == before
    where[3] = 0
    frame()
    assert_array_equal(later, mixed(numbers(), np.array(before[0]), *[1] * (1 + (last == "cpu"))))


def test_a_queued_task_warns_of_its_own_line(accelerator):
    dark, bright = tp.zeros(SIZE, np.uint8), tp.zeros(SIZE, np.uint8)

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame():
        mix(tp.Array(numbers()), tp.Array(numbers()), 1)
        brighten(bright, np.uint8(50))
        brighten(dark, np.uint8(1))

    for _ in range(WARM):
        frame()
    with pytest.warns(RuntimeWarning, match="overflow") as told:
        frame()
    assert len(told) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_queued_task_keeps_numpy_s_setting_for_overflow(accelerator):
    image, later = tp.zeros(SIZE, np.uint8), tp.Array(numbers())

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame(mode):
        with np.errstate(over=mode):
            brighten(image, np.uint8(255))
        mix(later, later, 1)

    for _ in range(WARM):
        frame("ignore")
    before = later.numpy()
    with pytest.raises(FloatingPointError):
        frame("raise")
    assert_array_equal(later, before)


def test_small_ndarrays_that_no_grid_indexes_do_not_move(accelerator):
    src, weights, sums = tp.Array(numbers()), np.array([1, 2]), np.array([5, 0])
    task = tp.task(weigh.py_func)

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame(*args):
        task(src, *args)

    frame(weights, sums), frame(weights, sums)
    assert frame.report.bytes_moved == 0
    assert sums.tolist() == [5 + 2 * numbers().sum(), 4 * numbers().sum()]
    with pytest.raises(IndexError):
        frame(weights[:1], sums)
    resident = tp.Array([0, 0])
    frame(tp.Array(weights), resident)
    assert repr(resident).endswith(f"on {accelerator.id})")
    assert resident.numpy().tolist() == [numbers().sum(), 2 * numbers().sum()]


@pytest.mark.filterwarnings("ignore::tornado_py.TornadoWarning")
def test_a_task_that_moves_after_a_fault_finds_its_small_arrays_unchanged(accelerator, monkeypatch):
    @tp.task
    def count_and_fill(calls, out):
        calls[0] += 1
        for i in tp.prange(len(out)):
            out[i] = calls[0]

    calls, out = np.zeros(1, np.int64), numbers()
    frame = tp.schedule(policy=tp.Fixed(accelerator.id))(lambda: count_and_fill(calls, out))
    for _ in range(WARM):
        frame()
    break_driver(monkeypatch, accelerator, "launch")
    frame()
    assert frame.report.placement == {"count_and_fill": ("cpu",)}
    assert {*calls, *out} == {WARM + 1}


def test_a_fault_voids_what_queued_tasks_wrote(accelerator, runtime, monkeypatch):
    src, dst = tp.Array(numbers()), tp.Array(numbers())
    frame = tp.schedule(policy=tp.Fixed(accelerator.id))(lambda: mix(src, dst, 1))
    for _ in range(WARM):
        frame()
    break_driver(monkeypatch, accelerator, "finish")
    for action in (frame, dst.numpy):
        with pytest.raises(tp.DeviceError, match="only copy"):
            action()
    assert accelerator.id in runtime.platform.faults
    assert_array_equal(src, numbers())


@pytest.mark.filterwarnings("ignore::tornado_py.TornadoWarning")
def test_a_lack_of_memory_spares_the_tasks_before(accelerator, monkeypatch):
    src, first, second = (tp.Array(numbers()) for _ in range(3))

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame(dst):
        mix(src, first, 1)
        mix(src, dst, 1)

    for _ in range(WARM):
        frame(second)
    break_driver(monkeypatch, accelerator, "allocate")
    frame(fresh := tp.Array(numbers()))
    assert_array_equal(first, mixed(numbers(), numbers(), *[1] * (WARM + 1)))
    assert_array_equal(fresh, mixed(numbers(), numbers(), 1))


def test_a_small_view_is_written_where_the_rest_of_its_array_is(accelerator):
    values, dst, weights = numbers(), numbers(), np.array([1, 2])
    schedule = tp.TaskSchedule().task(tp.task(weigh.py_func), values[2:], weights, values[:2])
    schedule.task(mix, values, dst, 1).execute(tp.Fixed(accelerator.id))
    expected = numbers()
    weigh.py_func(expected[2:], weights, expected[:2])
    assert_array_equal(dst, mixed(expected, numbers(), 1))


@pytest.mark.large
def test_threads_that_share_a_schedule_keep_their_own_arrays(accelerator):
    src = tp.Array(numbers())

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame(dst):
        mix(src, dst, 1)
        mix(src, dst, 2)

    def work(start):
        dst = tp.Array(numbers(start))
        for _ in range(300):
            frame(dst)
        return dst

    with ThreadPoolExecutor() as pool:
        for start, dst in enumerate(pool.map(work, range(2))):
            assert_array_equal(dst, mixed(numbers(), numbers(start), *[1, 2] * 300))


def test_another_thread_s_upload_waits_for_the_kernels_that_read_the_array(accelerator, waits):
    src, dst, other = (tp.Array(numbers()) for _ in range(3))

    def replace_source():
        waits.clear()
        src[...] = 7
        mix.on(accelerator.id)(src, other, 1)

    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame():
        mix(src, dst, 1)
        with ThreadPoolExecutor() as pool:
            pool.submit(replace_source).result()

    for _ in range(WARM):
        frame()
    assert waits[:2] == ["finish a kernel", "receive data"]


@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_schedule_keeps_no_array_alive(accelerator, by_keyword):
    @tp.schedule(policy=tp.Fixed(accelerator.id))
    def frame(dst, keyword):
        return mix(dst, dst=dst, k=1) if keyword else mix(dst, dst, 1)

    array = tp.Array(numbers())
    for k in range(WARM + 1):
        frame(array, by_keyword and k == WARM)
    storage = weakref.ref(array._storage)
    del array
    gc.collect()
    assert storage() is None
