"""Sections on threads with small stacks. An overflow would kill the process, so each test has its own."""

import sys

import pytest

PROGRAMS = """
import threading
import numpy as np
from offload import host, launch, parallel_loop, section

def depth(n):
    return 0 if n == 0 else depth(n - 1) + 1

@section
def recurse(n):
    return depth(n)

@section
def recurse_in_parallel(out, n):
    for i in parallel_loop(len(out), trusted=True):
        out[i] = depth(n + i % 2)

@host
def again(n) -> int:
    return descend(n)

def down(n, k):
    return again(n) if k == 0 else down(n, k - 1) + 1

@section
def descend(n):
    return depth(-1) if n == 0 else down(n - 1, 10)

@section
def tables(a):
    for i in parallel_loop(len(a)):
        t, u, v, w, x = np.zeros(1000), np.zeros(1000), np.zeros(1000), np.zeros(1000), np.zeros(1000)
        for k in range(1000):
            t[k * 7 % 1000] = k + a[i]
            u[k * 3 % 1000], v[k * 11 % 1000], w[k * 13 % 1000], x[k * 17 % 1000] = t[k], u[k], v[k], w[k]
        a[i] = t[i] + u[i] + v[i] + w[i] + x[i]
    return a.sum()

def outcome(function, *args):
    try:
        return function(*args)
    except RecursionError:
        return "RecursionError"

def attempt():
    out = np.zeros(4000, int)
    print(outcome(recurse, 20), outcome(recurse, -1), outcome(launch(recurse, -1).wait), outcome(descend, 2))
    print(outcome(recurse_in_parallel, out, 20), out.sum(), outcome(recurse_in_parallel, out, -2))
    print(tables(np.ones(64)) == tables.function(np.ones(64)))
"""
EXPECTED = ["20", *["RecursionError"] * 3, "None", "82000", "RecursionError", "True"]


def test_small_thread_stacks_compile_recurse_and_hold_arrays(script):
    text = """
for kibibytes in (64, 1024):
    try:
        threading.stack_size(kibibytes << 10)
    except (ValueError, RuntimeError):  # less than this system allows
        threading.stack_size(256 << 10)
    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
    assert threading.stack_size() in (kibibytes << 10, 256 << 10)
attempt()
"""
    assert script(PROGRAMS + text)().output().split() == EXPECTED * 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process change its main stack")
def test_a_small_limit_on_the_main_stack(script):
    text = """
import resource
resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))
attempt()
"""
    assert script(PROGRAMS + text)().output().split() == EXPECTED
