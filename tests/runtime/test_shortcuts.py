"""Calls that repeat take a short way. It must mean the same as the long one."""

import numpy as np
import pytest

import tornado_py as tp

STEADY = 12  # runs after which every shortcut is in use
GAIN = 2.0


@tp.task
def shift(src, dst, by=1.0, *, times=1):
    for i in tp.prange(len(dst)):
        dst[i] = src[i] * times + by


@tp.task
def amplify(a):
    for i in tp.prange(len(a)):
        a[i] *= GAIN


@tp.task
def pick(a, out, where):
    out[0] = a[where]


@tp.task
def doubled(a):
    return a * 2


def test_defaults_and_keywords_reach_their_parameters():
    src = np.arange(4.0)
    forms = [((), {}), ((5.0,), {}), ((), {"times": 3, "by": 7.0}), ((), {"by": 2.0, "times": 4})]
    for rest, keywords in forms * 3:
        got, expected = np.zeros((2, 4))
        shift(src, got, *rest, **keywords)
        shift.py_func(src, expected, *rest, **keywords)
        assert got.tolist() == expected.tolist()
    with pytest.raises(TypeError, match=r"shift\(\): multiple values for argument 'dst'"):
        shift(src, src, dst=src)


def test_alternating_kinds_of_arguments_keep_their_own_code():
    for dtype in ["f4", "i8", "f8"] * 3:
        result = doubled(tp.Array(np.arange(3), dtype))
        assert result.dtype == dtype and result.tolist() == [0, 2, 4]


def test_a_repeated_call_sees_what_a_device_wrote(offloaded):
    a, b, expected = tp.Array(np.ones(8)), tp.zeros(8), 1.0
    body = tp.schedule(policy=tp.Fixed("cpu"))(lambda: shift(a, b, 0.0))
    listed = tp.TaskSchedule("listed").task(shift, a, b, 0.0, device="cpu")
    for run in [body, listed.execute, lambda: shift(a, b, 0.0)]:
        for frame in range(STEADY):
            if frame % 4 == 3:
                amplify.on(offloaded)(a)
                expected *= 2
            run()
            assert b.numpy().tolist() == [expected] * 8


def test_a_device_sees_what_a_repeated_call_wrote(offloaded):
    a, b = tp.Array(np.ones(8)), tp.zeros(8)
    body = tp.schedule(policy=tp.Fixed("cpu"))(lambda: amplify(a))
    for frame in range(1, STEADY + 1):
        body()
        if frame % 4 == 0:
            shift.on(offloaded)(a, b, 0.0)
            assert b[0] == 2**frame


def test_a_steady_body_follows_a_rebound_global(monkeypatch):
    a = np.ones(4)
    body = tp.schedule(lambda: amplify(a))
    for _ in range(STEADY):
        body()
    monkeypatch.setitem(globals(), "GAIN", 0.5)
    body()
    assert a[0] == 2 ** (STEADY - 1)


def test_a_steady_body_reports_every_call():
    @tp.schedule
    def body(a, times):
        for _ in range(times):
            amplify(a)
        return doubled(a)

    for times in [2] * STEADY + [4, 1, 4]:
        result = body(np.ones(4), times)
        names = ["amplify", *(f"amplify#{k}" for k in range(2, times + 1)), "doubled"]
        assert result.tolist() == [2.0 ** (times + 1)] * 4
        assert body.report.placement == dict.fromkeys(names, ("cpu",))
        assert [event.name for event in body.report.events if event.kind == "task"] == names
        assert body.report.values["doubled"] is result


@pytest.mark.parametrize("wrap", [tp.Array, np.array])
def test_errors_of_a_steady_body_surface_where_they_always_do(wrap):
    a, out, reached = wrap([1.0, 2.0]), wrap([0.0]), []

    @tp.schedule
    def body(where):
        pick(a, out, 0)
        pick(a, out, where)
        reached.append(where)
        amplify(out)

    for _ in range(STEADY):
        body(1)
    with pytest.raises(IndexError, match="call `pick#2` of schedule `body`"):
        body(2)
    assert (reached[-1] == 2) == (wrap is tp.Array)
    assert out[0] == 1
    body(1)
    assert out[0] == 4


def test_a_steady_body_is_planned_again_when_a_later_call_grows():
    class Spy(tp.Policy):
        stable = True
        largest = 0

        def plan(self, graph, platform, costs, state):
            if graph.whole and len(graph.nodes) == 2:
                self.largest = max(self.largest, graph.nodes[1].work.bytes)
            return {node.name: "cpu" for node in graph.nodes}

    spy, small, large = Spy(), np.zeros(4), np.zeros(2**21)
    body = tp.schedule(policy=spy)(lambda second: (amplify(small), amplify(second)))
    for _ in range(STEADY):
        body(small)
    for _ in range(5000):
        body(large)
        if spy.largest == large.nbytes:
            break
    assert spy.largest == large.nbytes
