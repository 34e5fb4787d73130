"""Refusals and the program's own errors name the user's line, and say what to do."""

import numpy as np
import pytest

import offload
from offload import CompileError, host, parallel_loop, section

COUNT = 0


def yields(a):
    yield a  # here


def writes_a_global(a):
    global COUNT  # here
    COUNT += 1


def returns_from_a_parallel_loop(a):
    for i in parallel_loop(len(a)):
        return a[i]  # here


def evaluates_text(a):
    return eval("a")  # here


def calls_a_helper_that_cannot_compile(a):
    return evaluates_text(a)  # here


def last_half(a):
    return a if len(a) < 2 else last_half(a[len(a) // 2 :])


def returns_a_view_from_a_recursion(a):
    return last_half(a)  # here


class Box:
    def __rmul__(self, other):
        return other


def multiplies_an_array_by_an_object(a):
    return a * Box()  # here


def calls_a_ufunc_on_an_object(a):
    return np.multiply(2, Box())  # here


@host
def untyped(a):
    return 1.0


def calls_the_host_in_parallel(a):
    for _ in parallel_loop(len(a)):
        untyped(a)  # here


AT_DECORATION = [yields, writes_a_global, returns_from_a_parallel_loop]
AT_THE_CALL = [
    evaluates_text,
    calls_a_helper_that_cannot_compile,
    returns_a_view_from_a_recursion,
    multiplies_an_array_by_an_object,
    calls_a_ufunc_on_an_object,
    calls_the_host_in_parallel,
]


def assert_points_at_the_marked_line(error, function):
    lines = str(error).splitlines()
    marked = [k for k, line in enumerate(lines) if line.endswith("# here")][-1]
    file, line = lines[marked - 1].strip().rsplit(":", 1)
    assert file == __file__ and 0 < int(line) - function.__code__.co_firstlineno < 5
    assert set(lines[marked + 1].strip()) == {"^"}
    assert lines[-1].startswith("  fix: ")


@pytest.mark.parametrize("function", AT_DECORATION)
def test_refused_at_decoration(function):
    with pytest.raises(CompileError) as caught:
        section(function)
    assert_points_at_the_marked_line(caught.value, function)


@pytest.mark.parametrize("function", AT_THE_CALL)
def test_refused_at_the_first_call(function):
    compiled = section(function)
    with pytest.raises(CompileError) as caught:
        compiled(np.zeros(3))
    assert_points_at_the_marked_line(caught.value, function)


def test_index_error_has_the_values_and_the_line(offload_target):
    @section
    def shift(größe, k):
        for i in parallel_loop(2):
            größe[0, i] = größe[1, 3 * i + k]

    with pytest.raises(IndexError, match="index 4 is out of bounds for axis 1 with size 4") as caught:
        shift.on(offload_target)(np.zeros((2, 4)), 1)
    if offload_target != "python":
        assert str(caught.value).endswith("    größe[0, i] = größe[1, 3 * i + k]\n" + " " * 18 + "^" * 19)


@pytest.mark.parametrize(
    "value", [np.zeros(2, np.longdouble), np.array([None]), np.matrix([[1.0]]), np.longdouble(1)], ids=repr
)
def test_unsupported_arguments_are_named(value):
    with pytest.raises(CompileError, match="`data`"):
        section(lambda data: data * 2)(value)


def test_unknown_target():
    with pytest.raises(offload.TargetUnavailable, match="choose from python, cpu"):
        section(lambda: 1).on("tpu")


def test_wrong_call_is_pythons_type_error():
    @section
    def add(a, b):
        return a + b

    with pytest.raises(TypeError, match="add.. missing 1 required positional argument: 'b'"):
        add(1)


def test_allocation_past_the_limit_is_a_quick_memory_error():
    with pytest.raises(MemoryError):
        section(lambda n: np.zeros((n, n)))(2**40)
