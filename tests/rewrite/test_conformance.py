"""Every NumPy function, method and operator that compiles, against NumPy itself.

Calls must agree in values, dtypes, errors, memory order, writability, identity and shared memory, on arguments of
every dtype and layout and of empty shapes. Most run on the IR interpreter, which needs no compiler.

CI makes each call on three seeded draws of arguments. OFFLOAD_CONFORMANCE_DRAWS=100 makes it on that many.
"""

import ast
import functools
import itertools
import os
import random
import re
import warnings

import ml_dtypes
import numpy as np
import numpy_calls
import pytest
from interpreter import Interpreter
from kit import outcome
from snippets import function_from

from offload import CompileError, available_targets, section
from offload.ir import nodes as ir
from offload.ir.expr import Var
from offload.ir.generated import CALL_OBJECTS
from offload.ir.report import Report
from offload.language.marks import Marked, Options
from offload.rewrite.core import registry
from offload.rewrite.library.numpy import ufunc_methods
from offload.rewrite.lower import lower
from offload.rewrite.objects.operators import OPERATORS
from offload.targets.cpu.blocks import Blocks

DRAWS = int(os.environ.get("OFFLOAD_CONFORMANCE_DRAWS", 3))
COMPILED = int(os.environ.get("OFFLOAD_CONFORMANCE_COMPILED", 12))
SHARDS = 16

NAMES = ("a", "b", "mask", "v", "q", "s", "i", "j", "n", "x")
DTYPES = [*"?bBhHiIlLfFD", *"ddll"]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# Those that are stored in one form and computed in another. The operands of a call come from one family.
FAMILIES = {
    "float16": ("e", "e", "e", "f", "b"),
    "bfloat16": (BFLOAT16, BFLOAT16, BFLOAT16, "f", "b"),
    "swapped": (">f4", ">i2", ">c16", ">u8", ">f2", ">f8"),
    "times": ("m8[s]", "m8[s]", "M8[s]", "m8[ms]", "M8[D]", "l"),
    "text": ("U3", "U3", "S4", ">U2"),
}
SHAPES = [(), (3,), (1,), (0,), (1, 3), (2, 0), (0, 2, 3), (3, 1, 2), (2, 2, 2, 2), *[(2, 3), (3, 3), (2, 2, 3)] * 3]
LAYOUTS = ("C", "F", "F", "transposed", "strided", "reversed", "broadcast")
# The only reasons for which a call that NumPy makes may be refused.
REFUSALS = [
    *(
        "bools gives float16",
        "of complex",
        "`out=`",
        "a single bool as an index",
        "for vectors and matrices only",
        "`is` on",
    ),
    *("depends on the data", "for a vector only", "`view` compiles only", "`.tolist` of uint64", "`np.ldexp."),
    *("an average cannot", "gives a view here"),
    "`function` that was made in compiled code",  # `np.piecewise` of rank 0, which then needs NumPy itself
]


def laid_out(values, layout, rng):
    """The same values, or some of them if broadcast, lying in memory in another way."""
    if layout in "CF" or not values.ndim:
        return np.array(values, order="F" if layout == "F" else "C")
    order = rng.sample(range(values.ndim), values.ndim)
    step = {"strided": 2, "reversed": -1}.get(layout, 1)
    axis = rng.randrange(values.ndim)
    shape = [n * abs(step) if k == axis else n for k, n in enumerate(values.shape)]
    memory = np.zeros([shape[k] for k in order], values.dtype).transpose(np.argsort(order))
    array = memory[(slice(None),) * axis + (slice(None, None, step),)]
    array[...] = values
    return np.broadcast_to(array[(slice(None),) * axis + (slice(1),)], array.shape) if layout == "broadcast" else array


def arguments(seed, names, dtypes=DTYPES):
    rng = random.Random(seed)
    shape, dtype = rng.choice(SHAPES), rng.choice(dtypes)

    def array(shape, dtype, choices=None):
        kind = np.dtype(dtype).kind
        if kind in "mM":
            choices = choices or (-90_000, -7, 0, 1, 2, 1500, -(2**63))
        choices = choices or {"b": (0, 1), "u": range(5), "i": range(-2, 5)}.get(kind, (-1.5, 0, 0.5, 1, 2.25, 3))
        values = np.array([rng.choice(choices) for _ in range(int(np.prod(shape)))]).reshape(shape)
        return np.asarray(values + 1j * values[..., ::-1] if kind == "c" and shape else values).astype(dtype)

    makers = {
        "a": lambda: array(shape, dtype),
        "b": lambda: array(shape, rng.choice([dtype, rng.choice(dtypes)])),
        "mask": lambda: array(shape, bool),
        "v": lambda: array((3,), dtype),
        "q": lambda: (array((3, 3), int, (0, 1)) + np.diag([5, 7, 9])).astype(dtype),
        "s": lambda: array((), rng.choice([dtype, rng.choice(dtypes)]))[()],
        "i": lambda: array((3,), int, (0, 1)),
        "j": lambda: array((2, 3), int, (0, 1)),
        "n": lambda: 2,
        "x": lambda: 0.5,
    }
    made = [makers[name]() for name in names]
    return [laid_out(value, rng.choice(LAYOUTS), rng) if isinstance(value, np.ndarray) else value for value in made]


class SharingInterpreter(Interpreter):
    """Hands out real views of its memory, as the `cpu` target does."""

    def __init__(self, program, scalars, arrays):
        super().__init__(program, scalars, ())
        self.blocks = Blocks(program.arrays, arrays)
        for descriptor, array in zip(program.arrays, arrays):
            steps = [stride // descriptor.unit for stride in array.strides]
            parts = (
                (descriptor.buffer, array.ctypes.data),
                *zip(descriptor.strides, steps),
                *zip(descriptor.shape, array.shape),
            )
            self.values.update((var, part) for var, part in parts if isinstance(var, Var))

    def value(self, expr):
        if isinstance(expr, ir.Array):
            return self.blocks.view(expr, tuple(map(self.value, expr.exprs)))
        return super().value(expr)

    def run_alloc(self, stmt):
        shape = [self.value(n) for n in stmt.array.shape[: stmt.array.rank]]
        self.values[stmt.array.buffer] = self.blocks.allocate(stmt.array, shape, None, True)

    def run_host(self, stmt):
        for result, value in zip(stmt.results, stmt.routine.run(*map(self.value, stmt.operands)) or ()):
            if isinstance(result, ir.Array):
                self.values.update(zip((result.buffer, *result.shape), self.blocks.adopt(result, value)))
            else:
                self.values[result] = value


def interpreted(function, *args):
    lowered = lower(Marked(function, "section", Options()), args, "cpu", Report())
    scalars, arrays, objects = lowered.guards(*args)
    token = CALL_OBJECTS.set(objects)
    try:
        site, values = SharingInterpreter(lowered.program, scalars, arrays).run()
        return lowered.results[site](*values)
    finally:
        CALL_OBJECTS.reset(token)


def leaves(result):
    return [leaf for item in result for leaf in leaves(item)] if isinstance(result, tuple | list) else [result]


def traits(result, args):
    """All that a program could tell of a call's results and arguments, but for their values."""
    found = leaves(result)
    yield "the number of results", len(found)
    for k, leaf in enumerate(found):
        yield "type", type(leaf) if not isinstance(leaf, np.generic) else leaf.dtype
        if isinstance(leaf, np.ndarray):
            yield from {"dtype": leaf.dtype, "shape": leaf.shape}.items()
        if isinstance(leaf, np.ndarray) and leaf.size:
            others = [other for other in (*args, *found[:k]) if isinstance(other, np.ndarray)]
            yield "shares_memory", [np.shares_memory(leaf, other) for other in others]
            yield "writeable", leaf.flags.writeable
            if all(other.size for other in others):
                moving = (axis for axis, n in enumerate(leaf.shape) if n > 1)
                yield "memory order", sorted(moving, key=lambda axis: -abs(leaf.strides[axis]))
                yield "contiguous", (leaf.flags.c_contiguous, leaf.flags.f_contiguous)


def nonconformity(got, got_args, want, want_args):
    """Beyond values, it looks at layout, at identity, and at what shares memory with the arguments."""
    if isinstance(got, CompileError):
        return (
            None
            if isinstance(want, Exception) or any(words in got.cause for words in REFUSALS)
            else f"refused: {got.cause}"
        )
    if isinstance(want, Exception) or isinstance(got, Exception):
        kind = next(kind for kind in type(want).__mro__ if not kind.__name__.startswith(("_", "UFunc", "DType")))
        return (
            None if isinstance(want, Exception) and isinstance(got, kind) else f"got {got!r:.150}, want {want!r:.150}"
        )
    for (name, ours), (_, theirs) in zip(traits(got, got_args), traits(want, want_args)):
        if ours != theirs:
            return f"{name}: got {ours}, want {theirs}"
    for (ours, theirs), (our_arg, their_arg) in itertools.product(
        zip(leaves(got), leaves(want)), zip(got_args, want_args)
    ):
        if theirs is their_arg and isinstance(theirs, np.ndarray) and theirs.size and ours is not our_arg:
            return "is: got another object, want the argument itself"
    pairs = list(zip(leaves([got, got_args]), leaves([want, want_args])))
    single = any(getattr(theirs, "dtype", None) in (np.float32, np.complex64) for _, theirs in pairs)
    for ours, theirs in pairs:
        ours, theirs = comparable(ours), comparable(theirs)
        tolerance = 1e-5 if single else 1e-11
        inexact = np.asarray(theirs).dtype.kind in "fc"
        if not (np.allclose(ours, theirs, tolerance, tolerance, True) if inexact else np.array_equal(ours, theirs)):
            return f"values: got {np.asarray(ours).tolist()}, want {np.asarray(theirs).tolist()}"
    return None


def comparable(value):
    """NaT, and the NaN of bfloat16, in a form in which they equal themselves."""
    array = np.asarray(value)
    return array.astype(str) if array.dtype.kind in "mM" else array.astype(float) if array.dtype == BFLOAT16 else array


def described(args):
    def one(value):
        if not isinstance(value, np.ndarray):
            return repr(value)
        return f"{value.dtype}{list(value.shape)} by {[stride // value.itemsize for stride in value.strides]}"

    return ", ".join(map(one, args))


@np.errstate(all="ignore")
def ending(function, args):
    return outcome(function, args, Exception, quiet=True).ending


def faults(call, draws, run=interpreted, dtypes=DTYPES):
    function, names = function_from(call, NAMES)
    for draw in draws:
        # Most draws do not suit a call. Errors matter too, so one in four is taken whatever NumPy says to it.
        for attempt in range(12):
            seed = f"{call} {draw} {attempt}"
            want = ending(function, want_args := arguments(seed, names, dtypes))
            if not isinstance(want, Exception) or random.Random(f"{call} {draw}").random() < 0.25:
                break
        got = ending(functools.partial(run, function), got_args := arguments(seed, names, dtypes))
        with warnings.catch_warnings(action="ignore"):
            found = nonconformity(got, got_args, want, want_args)
        if found:
            yield f"{call} on {described(got_args)} (draw {draw}): {found}"


@pytest.mark.parametrize("shard", range(SHARDS))
def test_calls_agree_with_numpy(shard):
    found = [fault for call in numpy_calls.CALLS[shard::SHARDS] for fault in faults(call, range(DRAWS))]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("family", FAMILIES)
def test_other_dtypes_agree_with_numpy_or_are_refused(family):
    """From 17 draws on, it makes every call."""
    calls = random.Random(family).sample(numpy_calls.CALLS, min(len(numpy_calls.CALLS), 5 * DRAWS**2))
    found = [fault for call in calls for fault in faults(call, range(1 + DRAWS // 50), dtypes=FAMILIES[family])]
    assert not [fault for fault in found if "refused:" not in fault]
    assert len(found) < len(calls) / 2


def test_chains_of_calls_agree_with_numpy():
    chains = [numpy_calls.random_chain(random.Random(seed)) for seed in range(40 * DRAWS)]
    found = [fault for chain in chains for fault in faults(chain, [0])]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda"])
def test_a_sample_agrees_on_each_target(target):
    """OFFLOAD_CONFORMANCE_COMPILED sets its size. On `cuda` it includes every library node, as CuPy may run those."""
    if target not in available_targets():
        pytest.skip(f"{target} is not available")
    calls = random.Random(target).sample(numpy_calls.CALLS, min(COMPILED, len(numpy_calls.CALLS)))
    calls += numpy_calls.NODES * (target == "cuda")

    def run(function, *args):
        return section(function).on(target)(*args)

    found = [fault for call in calls for fault in faults(call, [0], run)]
    assert not found, "\n".join(found)


def test_all_that_is_registered_has_a_call():
    nodes = [node for call in numpy_calls.CALLS for node in ast.walk(ast.parse(call))]
    paths = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    functions = {id(eval(path)) for path in paths if re.fullmatch(r"np(\.\w+)+", path)}
    members = {path.rpartition(".")[2] for path in paths if not re.fullmatch(r"np(\.\w+)+", path)}
    of_ufuncs = {path.rpartition(".")[2] for path in paths if re.fullmatch(r"np\.\w+\.\w+", path)}
    assert [f for f in numpy_calls.registered_functions() - numpy_calls.UNCALLABLE if id(f) not in functions] == []
    # One is a method of Python's ints, and the other gives an address. Both have tests of their own.
    assert {*registry.METHODS, *registry.ATTRIBUTES} - members == {"to_bytes", "ctypes"}
    assert ufunc_methods.METHODS.keys() - of_ufuncs == set()
    assert OPERATORS.keys() - {type(node).__name__ for node in nodes} == {"Abs"}
