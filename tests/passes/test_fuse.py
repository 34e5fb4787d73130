"""Fusion keeps NumPy's results, and leaves the arrays and the sweeps that one would write by hand."""

import numpy as np
import paths
import pytest
import random_arrays
import random_shapes
import random_steps
from compiling import lower_call
from gpu_kit import agree
from kit import load
from snippets import assert_as_numpy, function_of, run

from offload import RaceError, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.passes.fuse import fuse
from offload.passes.fuse.double_buffering import BORDER
from offload.passes.fuse.views import prefer_copies
from offload.passes.simplify.simplifier import simplify

GATES = """\
u, g = long[:1024] * 1j, np.array([[h, 1j], [2, -h]])
for k in range(10):
    front = u.reshape(2**k, 2, 2 ** (9 - k)).transpose(1, 0, 2).reshape(2, -1)
    u[:] = (g @ front).reshape(2, 2**k, 2 ** (9 - k)).transpose(1, 0, 2).reshape(-1)
u"""


def fused(function, arguments):
    report = Report()
    return report.run([prefer_copies, simplify, fuse], lower_call(function, *arguments)).body, report


def ranks(body):
    """Of the arrays that are allocated, not counting axes of length 1."""
    arrays = (stmt.array for stmt in walk.statements(body) if isinstance(stmt, ir.Alloc))
    return [sum(length.high > 1 for length in array.shape[: array.rank]) for array in arrays]


def sweeps(body):
    """How many array loops there are, not counting those inside others, or copies of borders."""
    inner = (sweeps(part) for stmt in body if not is_sweep(stmt) for part in walk.bodies(stmt))
    return sum(is_sweep(stmt) and stmt.hints is not BORDER for stmt in body) + sum(inner)


def is_sweep(stmt):
    return isinstance(stmt, ir.For) and stmt.order is ir.Order.TRUSTED


@pytest.mark.parametrize(
    ("text", "arrays", "loops"),
    [
        ("np.sqrt(a * a + b * b) - c / 2", [2], 1),
        ("w * w.conj() + a", [2], 1),
        ("a[:] = a * 2 + b", [], 1),
        ("x += h * y; z -= h * x; np.sum(z * z / y)", [], 1),
        ("x[1:] = x[:-1]", [1], 2),
        ("s += s.T", [2], 2),
        ("a[1:-1] = h * (a[2:] + a[:-2]) + (b[2:] - a[1:-1] * a[:-2])", [2], 2),
        ("x[1:-1:2] = x[:-2:2] + x[2::2]", [], 1),
        ("old = a.copy(); a[1:] = old[:-1] + old[1:]", [2], 2),
        ("u = a + b; a[:] = 0; c[:] = u * 2", [], 1),
        ("u = a + b; a[0, 0] = 0; c[:] = u * a", [2], 2),
        ("a * np.cos(x)", [1, 2], 2),
        ("u = np.exp(a); u[1:] - u[:-1]", [2, 2], 2),
        ("u = a * 2; u[1:] - u[:-1]", [2], 1),
        ("u = np.exp(a)\nfor k in range(n): b += u", [2], 2),
        ("u = a + 4\nfor k in range(n): b += u", [], 1),
        ("(a - a.mean(1, keepdims=True)) / a.std(1, keepdims=True)", [2], 1),
        ("e = np.exp(a - a.max(1)[:, None]); e / e.sum(1)[:, None]", [2], 1),
        ("e = np.exp(a); (e / e.sum(1)[:, None]).max(1)", [1, 1], 1),
        ("u = np.sin(a); u, u.min(axis=1)", [2, 1], 1),
        ("u = a * b; u[1:] -= a[:-1]; u[:, :-1] -= a[:, 1:]; (u * a).sum()", [], 1),
        ("u = np.zeros(7)\nfor i in parallel_loop(7): u[i] = x[i]\nu", [1], 0),
        ("u = np.empty(a.shape)\nfor i in range(len(a)): u[i] = a[i]\nb[:] = u", [], 1),
        ("u = x * 1\nfor k in range(n): u = y + h * u\nu", [1], 2),
        ("np.tanh(big @ big.T)", [2], 1),
        ("a[mask] = np.exp(a[mask]) + b[mask]; c[mask] += 1", [], 1),
        ("a[a > 0].mean()", [], 1),
        ("a[(a > 0) & ~mask] = a[(a > 0) & ~mask] + b[(a > 0) & ~mask]", [], 1),
        ("x[picks[picks > 0]] = h", [], 1),
        ("long[long > 0], long[long > 0] * 2", [1, 1, 1, 1], 2),
        ("u = np.exp(a); u[mask] = 0; u.sum(0)", [1], 1),
        ("a.T.ravel() + b.ravel()", [1], 1),
        ("(a - x).ravel() @ b.ravel()", [], 1),
        ("np.repeat(np.repeat(a, n, 0), 2, 1) * h", [2], 1),
        ("np.maximum(big, 0).reshape(len(big) // 2, 2, -1, 2).mean((1, 3))", [2], 1),
        (GATES, [1, 2, 1], 2),
        ("u = long[: 8 * n].reshape(n, 2, -1); v = u[:, 0] * 1; u[:, 0] += u[:, 1]; u[:, 1] = v - u[:, 1]", [], 1),
        ("np.vstack((w * 2, b + 1)).sum()", [], 1),
        ("np.stack((x, y, z), 1).sum(1)", [1], 1),
        ("u = np.array([x * y, x - y]); v = np.array([u[1] * z, u[0] + u[1]]); u + v", [2, 1], 1),
        ("np.diff(x, prepend=0) * y", [1], 1),
        ("u = np.pad(a, 1); u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:]", [2], 1),
        ("u = np.zeros_like(x); u[1:-1] = x[2:] - x[:-2]; y += h * u", [], 1),
        ("for i in range(6): x += a[i]", [], 1),
        ("for i in parallel_loop(3): t[i] = a[i, :4][:, None] * b[i, :6][None, :]", [], 1),
        ("for k in range(5):\n for i in range(k + 1, 5): s[i, k:] -= s[i, k] / s[k, k] * s[k, k:]", [], 1),
        ("for j in range(5): x[j] = s[2, :j] @ r[:j, 3]", [], 1),
        ("for k in range(4): s[k + 1 :, k + 1 :] -= np.outer(s[k + 1 :, k], s[k, k + 1 :])", [], 1),
        ("for i in range(6): y[i] = a[i, :i] @ x[picks[:i]]", [], 1),
    ],
)
def test_arrays_and_sweeps_that_remain(text, arrays, loops):
    body, _ = fused(*function_of(text))
    assert (ranks(body), sweeps(body)) == (arrays, loops)
    assert_as_numpy(text)


@pytest.mark.parametrize(
    ("name", "arrays", "loops"),
    [
        ("all_pairs_paths", [2, 2, 2, 2, 1], 5),
        ("conjugate_gradient", [2, 2, 2, 1, 2], 4),
        ("haversine_matrix", [1, 1, 2, 1], 3),
        ("shallow_water", [2, 2, 2], 7),
        ("wave3d", [3, 3, 2], 3),
    ],
)
def test_programs_are_as_written_by_hand(name, arrays, loops):
    program = load(paths.PROGRAMS / "applications" / f"{name}.py")
    body, _ = fused(program.main, program.inputs("small"))
    assert (ranks(body), sweeps(body)) == (arrays, loops)


def test_a_long_chain_becomes_one_loop():
    body, _ = fused(*function_of("u = a\n" + "u = u * u + h\n" * 200 + "u"))
    assert (ranks(body), sweeps(body)) == ([2], 1)


def test_remarks_say_why_a_temporary_remains():
    _, report = fused(*function_of("x[1:] = x[:-1] * 2"))
    assert "a temporary array remains: line 2 may change `x` before all of it has been used" in [
        remark.text for remark in report.remarks if remark.topic == "fusion"
    ]


SMOOTHED = "0.25 * (big[2:, 1:-1] + big[:-2, 1:-1] + big[1:-1, 2:] + big[1:-1, :-2])"
STEPS = [
    f"for _ in range(STEPS): big[1:-1, 1:-1] = {SMOOTHED}",
    f"for _ in range(STEPS):\n big[1:-1, 1:-1] += {SMOOTHED}\n big[0] = big[1] + 1\n big[:, -1] *= 0.5",
    f"for _ in range(STEPS):\n big[1:-1, 1:-1] = {SMOOTHED}\n big[3:, :-1] -= big[:-3, 1:]",
    "for _ in range(STEPS): big += np.roll(big, 1, 0) * 0.5 + np.roll(big, 1, 1)",
    "u = big.copy()\nfor _ in range(STEPS):\n new = u[1:] + big[:-1]\n big[1:] = u[:-1] - big[:-1]\n u[:-1] = new\nu",
    "k = 0\nwhile True:\n old = long.copy()\n if k == STEPS: break\n long[2:] = old[:-2] + old[1:-1]\n"
    " h = np.abs(long - old).max()\n k += 1\nh + k",
    f"for _ in range(2):\n for k in range(9):\n  big[1:-1, 1:-1] = {SMOOTHED}\n  if k == STEPS: break\n"
    " long[1:] += long[:-1] * big[5, 5]",
]


@pytest.mark.parametrize("text", STEPS)
def test_steps_write_to_an_array_and_a_spare_in_turn(text, offload_target):
    text = text.replace("STEPS", "int(x[0])")
    _, report = fused(*function_of(text))
    assert any("to a spare in turn" in remark.text for remark in report.remarks)
    assert not any("may change" in remark.text for remark in report.remarks)
    for count in (0, 3, 4):
        function, arguments = function_of(text)
        for name, argument in zip(function.__code__.co_varnames, arguments):
            if name == "x":
                argument[0] = count
        agree(offload_target, function, arguments)


@pytest.mark.parametrize("shape", [(0, 0), (1, 5), (2, 2), (5, 1), (3, 3)])
def test_a_spare_keeps_an_array_that_is_all_border(shape, offload_target):
    def steps(u, count):
        for _ in range(count):
            u[1:-1, 2:] = u[2:, 1:-1] + u[:-2, :-2]

    agree(offload_target, steps, (np.random.default_rng(0).random(shape), 3))


def test_an_array_with_another_name_gets_no_spare():
    def steps(u, v):
        for _ in range(3):
            u[1:] = u[:-1] + v[:-1]

    u, w = np.arange(9.0), np.arange(9.0)
    section(steps)(u, u[::-1])
    steps(w, w[::-1])
    assert u.tolist() == w.tolist()


def test_two_updates_in_a_parallel_loop_are_still_a_reduction():
    assert_as_numpy("for i in parallel_loop(6):\n x += a[i]\n x += b[i]")


@pytest.mark.parametrize(
    "text",
    [
        "u = np.empty(1)\nfor i in parallel_loop(7):\n u[0] = x[i]\n y[i] = u[0]",
        "u = np.empty(7)\nfor i in parallel_loop(6):\n u[:] = a[i]\n b[i] = u * 2",
        "for i in parallel_loop(1, 6): a[i] = a[i - 1] * 2 + 1",
    ],
)
def test_races_are_not_hidden(text):
    with pytest.raises(RaceError):
        run(text)


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_agree_with_numpy(seed):
    assert_as_numpy(random_arrays.program(seed))


@pytest.mark.parametrize("seed", range(6))
def test_random_shapes_agree_with_numpy(seed):
    assert_as_numpy(random_shapes.program(seed))


@pytest.mark.parametrize(
    "text",
    [
        "u = x[a[0] > 0]; a[0] *= -1; u, y[a[0] > 0]",
        "m = x > 0; u = y[m]; k = x > 0; k[0] = not k[0]; u, y[k], y[x > h]",
        "k = counts[0] * 0 + 1; u = x[: 2 * k].reshape(k, 2).T.reshape(-1); x[0] = 9; u + 1",
        "k = counts[0] * 0 + 1; u = x[: 2 * k].reshape(k, 2).T.reshape(-1); u[0] = 9",
        "u = np.empty(8); u[1:] = x; x[0] = 9; u[0] = x[0]; u * 2",
        "u, v = x, y\nfor k in range(n): u, v = u[1:], v[k:]\nu, v",
        "x[(picks * 2)[picks > 0]] = h",
    ],
)
def test_what_only_looks_alike_stays_apart(text):
    assert_as_numpy(text)


@pytest.mark.parametrize("seed", range(12))
def test_random_steps_agree_with_numpy(seed):
    assert_as_numpy(random_steps.program(seed))
