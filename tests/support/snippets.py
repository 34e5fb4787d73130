"""Sections made from a line or two of text, whose free names are the sample values here."""

import ast
import linecache
import sys

import numpy as np
from kit import assert_same, outcome

from offload import parallel_loop, section


def samples():
    rng = np.random.default_rng(0)
    normal, integers = rng.standard_normal, rng.integers
    gaps = normal((4, 5))
    gaps[1, 2] = gaps[1, 4] = gaps[3, 0] = np.nan
    return {
        **{name: normal((6, 7)) for name in "abc"},
        **{name: normal(7) for name in "xyz"},
        **{name: normal((5, 5)) + 5 * np.eye(5) for name in ("s", "r")},
        "t": normal((3, 4, 6)),
        "f": normal((6, 7)).astype(np.float32),
        "w": normal((6, 7)) + 1j * normal((6, 7)),
        "fortran": np.asfortranarray(normal((6, 4))),
        "strided": normal((12, 9))[::2, 1:7],
        "gaps": gaps,
        "empty": np.zeros((0, 3)),
        "long": normal(9001),
        "big": normal((70, 80)),
        "small": integers(-100, 100, (6, 7)).astype(np.int8),
        "pixels": integers(0, 256, (6, 7)).astype(np.uint8),
        "picks": integers(-6, 6, 9),
        "counts": integers(0, 4, 7).astype(np.int32),
        "mask": normal((6, 7)) > 0,
        "records": np.array([(k, k / 2) for k in range(7)], [("id", "i2"), ("mass", "f8")]),
        "n": 3,
        "h": 0.25,
    }


def function_of(text):
    """The function whose body is `text`, and the samples that it takes."""
    values = samples()
    function, names = function_from(text, values)
    return function, [values[name] for name in names]


def function_from(text, names):
    """The function whose body is `text`, returning its last expression, and those of the names that it takes."""
    tree = ast.parse(text)
    if isinstance(tree.body[-1], ast.Expr):
        tree.body[-1] = ast.Return(tree.body[-1].value)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    arguments = [name for name in names if name in used]
    source = f"def snippet({', '.join(arguments)}):\n" + "".join(f"    {s}\n" for s in ast.unparse(tree).splitlines())
    name = f"<snippet {text}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    namespace = {"np": np, "parallel_loop": parallel_loop}
    exec(compile(source, name, "exec"), namespace)
    return namespace["snippet"], arguments


def run(text, target="cpu"):
    function, arguments = function_of(text)
    return section(function).on(target)(*arguments), arguments


def assert_as_numpy(text, target="cpu", rtol=1e-13):
    """The same result, the same arguments afterwards, or the same kind of error."""
    want = outcome(*function_of(text), (ValueError, IndexError, TypeError, ArithmeticError), quiet=True)
    function, arguments = function_of(text)
    got = outcome(section(function).on(target), arguments, public_type(want.error) if want.error else ())
    if not got.error:
        assert_same(got, want, rtol)


def public_type(error):
    """NumPy raises private subclasses of Python's exceptions."""
    return next(kind for kind in type(error).__mro__ if not kind.__name__.startswith(("_", "UFunc")))


def try_seeds(program):
    """The command line of a generator of snippets: FIRST LAST [TARGET]."""
    first, last, *target = sys.argv[1:]
    for seed in range(int(first), int(last)):
        try:
            assert_as_numpy(program(seed), *target)
        except Exception as error:
            print(f"seed {seed}: {error!r:.300}\n{program(seed)}", flush=True)
