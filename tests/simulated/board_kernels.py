"""Kernels that the tests of simulated boards share, so that each is compiled once."""

import math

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
def copy(x, y):
    for i in tp.prange(x.shape[0]):
        y[i] = x[i]


@tp.task
def sparse_exp(x, y):
    for i in tp.prange(x.shape[0]):
        if x[i] > 0:
            y[i] = math.exp(x[i])


@tp.task
def blur(src, dst):
    for y in tp.prange(1, src.shape[0] - 1):
        for x in tp.prange(1, src.shape[1] - 1):
            dst[y, x] = src[y - 1, x] + src[y + 1, x] + src[y, x - 1] + src[y, x + 1]


def floats(size=2**14):
    return np.full(size, 0.5, np.float32), np.zeros(size, np.float32)


def once(platform, task, where, *args):
    """The report of one call."""
    return tp.TaskSchedule().task(task, *args, device=where).execute(platform=platform)


def event(board, task, where, *args, **changes):
    """The task's event, on a fresh board."""
    return once(tp.Platform.load(board, **changes), task, where, *args).events[-1]
