"""What a budget sets aside for a task must cover any data, and little more."""

import budgets_checks as checks
import numpy as np
import pytest
from budgets_exhaustive import InOrder

import tornado_py as tp


@tp.task
def fir(x, y, out, rounds):
    for i in tp.prange(out.shape[0] - 64):
        total = np.float32(0)
        for k in range(64):
            total += y[k] * x[i + k]
        out[i] = total


@tp.task
def search(x, y, out, rounds):
    for i in tp.prange(out.shape[0]):
        value = y[i]
        for _ in range(rounds):
            if x[i] < 0:
                break
            value = np.sqrt(value * value + x[i])
        out[i] = value


@tp.task
def gather(x, y, out, rounds):
    for i in tp.prange(out.shape[0]):
        if x[i] > 0:
            out[i] = y[i * 97 % y.shape[0]]
        else:
            out[i] = np.exp(x[i])


def probe(kernel, x, platform, choice):
    """The power of each part of a run, and the policy that saw its costs."""
    policy = InOrder([(0, choice)])
    schedule = tp.TaskSchedule().task(kernel, x, np.ones_like(x), np.zeros_like(x), 20)
    return [e for e in schedule.execute(policy, platform).events if e.kind == "task"], policy


@pytest.mark.parametrize("kernel", [checks.mix, checks.running_sum, fir, search, gather])
def test_no_data_draws_more_than_was_reserved_on_other_data(kernel):
    datasets = [np.full(2**16, v, np.float32) for v in (0.25, -0.25)]
    datasets.append(np.random.default_rng(0).normal(size=2**16).astype(np.float32))
    for platform in map(tp.Platform.load, tp.Platform.boards()):
        for device in (d.id for d in platform.devices if d.id != "fft"):
            steps = platform.power(device).frequencies
            for mhz in (steps[0], steps[-1]):
                drawn, reserved = [], []
                for x in datasets:
                    try:
                        events, seen = probe(kernel, x, platform, tp.Choice(device, frequency=mhz))
                    except tp.DeviceError:
                        assert device == "gpu"  # which may lack float64
                        continue
                    drawn.append(events[0].watts)
                    reserved.append(seen.costs.most_watts(seen.nodes[0], device, None, mhz))
                assert max(drawn, default=0) <= min(reserved, default=0) + 1e-9


def test_a_task_with_much_arithmetic_reserves_little_for_memory():
    platform = tp.Platform.load("jetson-orin")
    mhz = platform.power("cpu").frequencies[1]
    events, seen = probe(fir, np.ones(2**18, np.float32), platform, tp.Choice("cpu", frequency=mhz))
    reserved = seen.costs.most_watts(seen.nodes[0], "cpu", None, mhz)
    assert reserved < 1.1 * events[0].watts < 0.5 * platform.power("cpu").watts(None, mhz)


def test_prices_of_all_settings_at_once_are_those_of_single_runs():
    platform, x = tp.Platform.load("rk3588"), np.full(2**15, 0.25, np.float32)
    settings = platform.power("cpu").settings((1, 4, 7), (1008, 2400))
    runs = [probe(checks.mix, x, platform, tp.Choice("cpu", None, *p)) for p in settings.pairs]
    seen = runs[0][1]
    demand = seen.costs.demand(seen.nodes[0], "cpu", settings)
    np.testing.assert_allclose(demand.seconds, [events[0].seconds for events, _ in runs])
    np.testing.assert_allclose(demand.watts, [events[0].watts for events, _ in runs])
