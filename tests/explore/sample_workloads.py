"""Workloads and a policy, as a user's own file would have them."""

import math
import os
import threading
import time
from pathlib import Path

import numpy as np

import tornado_py as tp


@tp.task
def churn(x, y, rounds):
    for i in tp.prange(x.shape[0]):
        value = x[i]
        for _ in range(rounds):
            value = value * x[i] + x[i]
        y[i] = value


@tp.task
def sparse_exp(x, y):
    for i in tp.prange(x.shape[0]):
        if x[i] > 0:
            y[i] = math.exp(x[i])


@tp.task
def total(x):
    found = np.float32(0)
    for i in tp.prange(x.shape[0]):
        found += x[i]
    return found


def floats(size=2**16):
    return np.full(size, 0.5, np.float32), np.zeros(size, np.float32)


def note(log, text):
    if log:
        with Path(log, "log.txt").open("a") as file:
            print(text, file=file)


def simple(rounds=20, size=2**16, device=None, log=None, seed=0):
    note(log, rounds)
    print("a workload may print")
    if rounds < 0:
        raise ValueError("rounds must not be negative")
    if rounds == 13:
        os._exit(1)
    x, y = floats(size)
    (churn.on(device) if device else churn)(x, y, rounds)
    return {"error": 1 / rounds, "dice": np.random.random(), "given_seed": seed, "ok": np.True_}


def pipeline(frames=6):
    """Nested bodies, a host task, host access, a loop that data ends, and a TaskSchedule."""
    a, b, c, d = map(tp.Array, (*floats(), *floats()))
    halve = tp.host(lambda x: np.multiply(x, 0.5, out=x), writes=0, seconds=1e-4)
    x, y = floats()
    listed = tp.TaskSchedule("listed").task(churn, x, y, 30).task(total, y[:100], name="sum")
    listed.task(churn, c, d, 60).warmup()

    @tp.schedule
    def inner():
        churn(c, d, 40)

    @tp.schedule
    def frame(n):
        churn(a, b, 50)
        churn(c, d, 50)
        assert b[0] > 0
        churn(a, b, 10 + n)
        inner()
        while total(b) > 20_000 / (n + 1):
            halve(b)

    for n in range(frames):
        frame(n)
        churn(x, y, 5)
        yield {"sum": listed.execute().values["sum"]}
    churn(x, y, 7)
    return {"last": float(b[0])}


def lopsided():
    x, y = floats(2**18)
    x[len(x) // 5 :] = -1
    sparse_exp.on({"cpu:big": 0.15, "cpu:little": 0.85})(x, y)


def reads_the_clock():
    with tp.measure() as cost:
        simple()
    return {"taken": cost.seconds}


def reads_a_report():
    return {"taken": tp.TaskSchedule().task(churn, *floats(), 20).execute().seconds}


def takes_the_runtime(runtime, pause=0.0, log=None):
    note(log, f"start {os.getpid()}")
    simple()
    time.sleep(pause)
    note(log, f"end {os.getpid()}")
    return {"taken": runtime.now}


def has_a_policy():
    tp.schedule(policy=tp.Energy())(simple)()


def has_variants():
    twin = tp.task(churn.py_func)
    twin.variant("gpu")(churn.py_func)
    twin(*floats(), 20)


def nests_tasks():
    tp.host(simple)()


def uses_threads():
    thread = threading.Thread(target=simple)
    thread.start()
    thread.join()


def submits():
    tp.TaskSchedule().task(churn, *floats(), 20).submit().result()


def stays_off_the_board():
    tp.schedule(platform="rk3588")(simple)()


def oddly_named(name):
    tp.TaskSchedule(name).task(churn, *floats(), 20, name=name).execute()
    return {name: name, "negative": -1.5, "fps": 3}


class Forgetful(tp.Policy):
    """It would use the little cores in any trial but the first, if it were shared."""

    plans = 0

    def __init__(self, device="cpu:big"):
        self.device = device

    def plan(self, graph, platform, costs, state):
        Forgetful.plans += 1
        device = self.device if Forgetful.plans == 1 else "cpu:little"
        return {node.name: device for node in graph.nodes}
