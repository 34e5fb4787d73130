"""What the simplifier and the passes on short loops and fixed elements remove, and what they must not."""

import math

import numpy as np
import pytest
from loop_kinds import floats
from optimised import Optimised

from offload import RaceError, parallel_loop
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Op


def operations(optimised):
    used = (expr for stmt in optimised.all(ir.Stmt) for expr in walk.uses(stmt))
    return {(expr.op, str(expr.type)) for expr in walk.subexpressions(*used) if isinstance(expr, Op)}


def innermost(optimised):
    return list(walk.statements(optimised.all(ir.For)[-1].body))


def test_unread_arrays_and_idle_loops_go_but_errors_stay():
    def idle(a, k):
        scratch = np.empty(len(a))
        total = 0.0
        for i in range(len(a)):
            scratch[i] = a[i]
            total += a[i]
        a[k]

    optimised = Optimised(idle, floats(3), 0)
    assert not optimised.all(ir.Alloc | ir.For | ir.Load)
    assert optimised.agrees(floats(3), 3) is None


def test_a_loop_that_may_not_end_stays():
    def spin(x):
        while x != 1.0:
            x /= 2

    assert Optimised(spin, 4.0).all(ir.Loop)


def test_early_returns_become_selects():
    def sign(x):
        if x < 0:
            return -1.0
        if x > 0:
            return 1.0
        return x

    def signs(a):
        for i in range(len(a)):
            a[i] = sign(a[i])

    a = np.array([-2.0, -0.0, 3.0, np.nan])
    optimised = Optimised(signs, a)
    optimised.agrees(a)
    assert not optimised.all(ir.Block | ir.If)


@pytest.mark.parametrize("j", [0, 1, -3])
def test_a_store_hides_what_may_be_the_same_element(j):
    def reread(a, j):
        a[0] = 1.0
        a[j] = 2.0
        return a[0], a[j]

    optimised = Optimised(reread, floats(3), 0)
    optimised.agrees(floats(3), j)
    assert len(optimised.all(ir.Load)) == 1


def test_identities_keep_bits():
    def norms(x):
        for i in range(len(x)):
            x[i] = math.sqrt(x[i] * x[i]) * x[i] / 4

    x = np.array([1e-20, -3.3, 7e15, np.inf, np.nan], np.float32)
    optimised = Optimised(norms, x)
    optimised.agrees(x)
    assert operations(optimised) == {("mul", "f32"), ("sqrt", "f32")}


def test_a_root_that_may_be_negative_keeps_its_check():
    def roots(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
            x[i] = math.sqrt(total)

    assert Optimised(roots, floats(3)).agrees(np.array([1.0, -2.0])) is None


def test_small_local_arrays_become_variables():
    def spread(points, out):
        for i in parallel_loop(len(points)):
            low = np.zeros(2)
            for j in range(len(points)):
                if points[j, 0] > 1.4:
                    break
                for d in range(2):
                    low[d] = min(low[d], points[j, d] - points[i, d])
            out[i] = low[0] + low[1]

    optimised = Optimised(spread, floats(7, 2), floats(7))
    optimised.agrees(floats(7, 2), floats(7))
    assert not optimised.interpreter.memory


def test_an_accumulator_stays_in_a_variable():
    def product(a, b, out):
        for i, j in parallel_loop(out.shape):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[k, j]

    optimised = Optimised(product, floats(2, 3), floats(3, 4), floats(2, 4))
    optimised.agrees(floats(2, 3), floats(3, 4), floats(2, 4))
    assert not any(isinstance(stmt, ir.Store) for stmt in innermost(optimised))


def test_an_accumulator_that_the_loop_may_also_read_stays_in_memory():
    def fold(a, k):
        for i in range(len(a)):
            a[k] += a[i]

    Optimised(fold, floats(5), 2).agrees(floats(5), 2)


def test_an_invariant_load_waits_for_a_loop_that_runs():
    def scale(a, factors, k):
        for i in range(len(a)):
            a[i] *= factors[k]

    optimised = Optimised(scale, floats(3), floats(2), 0)
    assert sum(isinstance(stmt, ir.Load) for stmt in innermost(optimised)) == 1
    assert optimised.agrees(floats(3)[:0], floats(2), 99) is not None


def test_a_short_parallel_loop_still_shows_its_race():
    def shift(a):
        for row in range(len(a)):
            for i in parallel_loop(1, 3):
                a[row, i] = a[row, i - 1]

    with pytest.raises(RaceError):
        Optimised(shift, floats(3, 3))


def test_the_interior_has_plain_subscripts_and_keeps_the_order():
    def smear(a):
        n, total = len(a), 0.0
        for i in range(n):
            a[i] += a[max(i - 2, 0)] + a[(i + 1) % n] + (a[i - 1] if i > 0 else 0.0)
            total = total / 3 + a[i]
        return total

    optimised = Optimised(smear, floats(9))
    for n in (1, 2, 3, 4, 9):
        optimised.agrees(floats(n))
    interior = innermost(optimised)
    assert not any(isinstance(stmt, ir.If) for stmt in interior)
    assert all(stmt.index[0].depth <= 1 for stmt in interior if isinstance(stmt, ir.Load))


def test_a_while_loop_loads_a_fixed_element_once_and_only_if_it_exists():
    def escape(z, c, k):
        while z < 9.0:
            z = z * z + c[k]
        return z

    optimised = Optimised(escape, 1.0, floats(3), 0)
    assert not any(isinstance(stmt, ir.Load) for stmt in walk.statements(optimised.all(ir.Loop)[0].body))
    for z, k in (1.0, -1), (1.0, 3), (10.0, 3), (10.0, -(2**63)):
        optimised.agrees(z, floats(3), k)


def test_a_recurrence_goes_through_a_variable():
    def running(a, b):
        for i in range(1, len(a)):
            a[i] = a[i - 1] / 2 + b[i]

    def disturbed(a, k):
        for i in range(1, len(a)):
            a[i] = a[i - 1] / 2
            a[k] = 7.0

    optimised = Optimised(running, floats(5), floats(6))
    assert sum(isinstance(stmt, ir.Load) for stmt in innermost(optimised)) == 1
    for n in (5, 1, 0):
        optimised.agrees(floats(n), floats(6))
    Optimised(disturbed, floats(5), 2).agrees(floats(5), 2)


def test_both_sides_of_a_branch_may_compute_the_same():
    def respond(x, flag):
        if flag:
            d = 12.0 - x
            return 0.2 * d
        d = 12.0 - x
        return 1.0 + d

    def doubled(x, flag):
        return 2 * respond(x, flag)

    optimised = Optimised(doubled, 1.0, True)
    for flag in (True, False):
        optimised.agrees(1.0, flag)


def test_a_float_rounded_through_an_int_stays_a_float():
    def snap(x):
        for i in range(len(x)):
            x[i] = 2.0 * round(x[i]) * int(x[i])

    optimised = Optimised(snap, floats(3))
    optimised.agrees(np.array([-0.3, 2.5, -3.7, 1e18]))
    assert optimised.agrees(np.array([1.0, np.nan])) is None
    assert ("cast", "i64") not in operations(optimised)
