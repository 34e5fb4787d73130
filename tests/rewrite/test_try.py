"""Handlers catch what they catch in Python, and find variables and memory as Python leaves them."""

import contextlib
import math
import warnings

import numpy as np
import pytest
from compiling import lower_call, optimise
from kit import assert_agree

from offload import CompileError, host, parallel_loop, section
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report


class Overdrawn(ValueError):
    def __init__(self, by):
        super().__init__(f"overdrawn by {by}")
        self.by = by


class Found(Exception):
    pass


class Scope:
    def __init__(self, a):
        self.a = a

    def __enter__(self):
        self.a[:1] += 10
        return self.a

    def __exit__(self, kind, error, traceback):
        self.a[:1] += 100 if kind is None else 1000
        return kind is not None and issubclass(kind, ZeroDivisionError)


@contextlib.contextmanager
def doubled(a):
    a *= 2
    try:
        yield len(a)
    except IndexError:
        a += 1
    finally:
        a -= 3


def clauses(a):
    total = 0
    for i in range(len(a) + 1):
        try:
            total += 1
            total += 12 // int(a[i]) + int(math.sqrt(a[i] - 2))
            a[i] = total
        except ZeroDivisionError:
            total += 100
        except (IndexError, ValueError):
            total += 1000
            continue
        else:
            total *= 2
        finally:
            total += 7
    return total


def leaves_by_every_way(a):
    step = 0
    try:
        for i in range(9):
            try:
                if a[i] == 4:
                    break
                if a[i] == 5:
                    return step
            finally:
                step += 1
                if step == 2:
                    a[0] = -1
        return -step
    finally:
        a += 1


def keeps_what_was_written(a):
    i = -1
    try:
        for i in range(len(a)):
            a[i] = a[a[i]] + 1
        a[a] = 0
    except LookupError:
        return i
    return None


def own_classes(a):
    def pay(x):
        if x > 4:
            raise Overdrawn(x - 4)
        if x == 1:
            raise Found(x, 2.5)

    total = 0
    for x in a:
        try:
            pay(x)
        except Overdrawn as e:
            total += e.by
            if e.by == 5:
                raise
        except Exception as e:
            total += e.args[1] * isinstance(e, Found)
    return total


def raises_again(a):
    try:
        try:
            return 1 // int(a[0])
        except IndexError as e:
            raise KeyError(3) from e
        except ArithmeticError:
            a[0] = 8
            raise
    except KeyError as e:
        return e.args[0] + isinstance(e.__cause__, IndexError)


def managers(a):
    x = 0
    with contextlib.suppress(IndexError):
        x = a[2]
    with doubled(a) as n:
        x += n + a[1]
    for i in range(2):
        with Scope(a) as b, contextlib.nullcontext():
            if x == 1:
                continue
            x = 7 // int(b[2 * i] - 7)
    return x


def fails_late(a):
    count = 0
    with contextlib.suppress(ImportError):
        import offload.absent  # noqa: F401
    try:
        for x, y in zip(a, a[1:], strict=True):  # noqa: RUF007
            count += x * y
    except ValueError:
        return count


def converts(a):
    total = 0
    for x in (math.nan, math.inf, 2.5):
        try:
            total += int(x * len(a))
        except ValueError:
            total += 10
        except OverflowError:
            total += 100
    return total


def in_each_iteration(a):
    out = np.zeros(len(a))
    for i in parallel_loop(len(a)):
        try:
            out[i] = 1 / int(a[a[i]])
        except (IndexError, ZeroDivisionError):
            out[i] = -1
    return out


def from_numpy(a):
    try:
        return np.linalg.inv(np.outer(a, a) + np.eye(len(a)) * (len(a) == 1)).sum() > 0
    except np.linalg.LinAlgError:
        return None


class Log:
    count = 0


@host
def picky(log, x) -> int:
    log.count += 1
    return {0: 1, 1: 2, 3: 4}[int(x)] // int(x)


def from_host(a, log):
    total = 0
    for x in a:
        try:
            try:
                total += picky(log, x)
            finally:
                total += log.count
        except LookupError:
            total += 50
    return total


def from_recursion(a):
    def search(i):
        if a[i] == 7:
            raise Found(i)
        return search(i + 1) + 1 if a[i] != 5 else 0

    try:
        return search(0)
    except Found as e:
        return 100 + e.args[0]
    except IndexError:
        return -1


PROGRAMS = [clauses, leaves_by_every_way, keeps_what_was_written, own_classes, raises_again, managers, converts]
CALLS = [(np.array(a, np.int64),) for a in ([], [3], [0, 1, 5], [2, 3, 4, 4, 7, 0, 9, 1, 1, 16])]
ERRORS = (ArithmeticError, LookupError, ValueError)


@pytest.mark.parametrize("function", [*PROGRAMS, fails_late, in_each_iteration, from_numpy])
def test_agrees_with_python(function):
    assert_agree(section(function), function, *CALLS, errors=ERRORS)


def test_a_loop_under_a_handler_is_parallel_unless_it_will_raise():
    def gather(out, a, places):
        total = 0
        try:
            for i in parallel_loop(len(out)):
                out[i] = a[places[i]]
                total += a[i]
        except IndexError:
            total += 1000
        return total

    calls = [(np.zeros(4), np.arange(4), np.array(places)) for places in ([3, 2, 1, 0], [1, 2, 9, 3], [1])]
    assert_agree(section(gather), gather, *calls)
    statements = walk.statements(optimise(lower_call(gather, *calls[0]), Report()).body)
    assert any(isinstance(s, ir.For) and s.order is ir.Order.INDEPENDENT and effects(s).writes for s in statements)


def test_errors_come_out_of_recursion():
    assert_agree(section(from_recursion).on("cpu"), from_recursion, *CALLS)


def test_a_host_function_keeps_its_changes_when_it_raises():
    for (a,) in CALLS:
        outcomes = []
        for function in (section(from_host), from_host):
            log = Log()
            log.count = 0
            with contextlib.suppress(ZeroDivisionError):
                outcomes.append(function(a, log))
            outcomes.append(log.count)
        assert outcomes[: len(outcomes) // 2] == outcomes[len(outcomes) // 2 :]


def test_what_only_offload_raises_is_never_caught():
    @section
    def grow(n, x):
        try:
            return n * n + int(x) + (x in (x + 0, 1.0))
        except BaseException:
            return -1

    assert (grow(3, 2.0), grow(3, math.inf)) == (12, -1)
    for arguments in ((2**40, 1.0), (1, 1e30)):
        with pytest.raises(OverflowError, match="64"):
            grow(*arguments)


def test_an_error_keeps_its_message_and_cause():
    @section
    def convert(x):
        try:
            raise Overdrawn(x)
        except Overdrawn as e:
            raise KeyError(f"{e}!") from e

    with pytest.raises(KeyError, match="overdrawn by 3!") as caught:
        convert(3)
    assert caught.value.__cause__.by == 3


def test_warnings_name_pythons_line():
    def careful(x, level):
        warnings.warn(f"{x} is odd", RuntimeWarning, stacklevel=level)

    def run(x):
        careful(x, 1)
        careful(x, 2)
        careful(x, 3)

    seen = []
    for function in (section(run), run):
        with warnings.catch_warnings(record=True, action="always") as found:
            function(3)
        seen.append([(str(each.message), each.category, each.filename, each.lineno) for each in found])
    assert seen[0] == seen[1]


def test_only_code_that_is_compiled_is_refused():
    @section
    def scale(x, label):
        if label is not None:

            class Local:
                pass

        return 2 * x

    assert scale(2, None) == 4
    with pytest.raises(CompileError):
        scale(2, "a")


@pytest.mark.parametrize("dtype", [float, int, bool, complex])
def test_none_is_stored_as_numpy_stores_it(dtype):
    def lowest(out, a):
        low = None
        for x in a:
            low = x if low is None or x < low else low
        out[0] = low

    assert_agree(section(lowest), lowest, *((np.ones(1, dtype), a) for (a,) in CALLS), errors=(TypeError,))
