"""`ins` and `outs` are checked when given."""

import numpy as np
import pytest
from shuffler import check, define

from offload import DeclarationError, task

TABLE = np.arange(4.0)


def run(body):
    source = "def f(a, b, c):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    check(define(source, task=task, TABLE=TABLE, clear=clear), (np.ones(4), np.arange(4.0), np.zeros(4)))


def clear(x):
    x[:] = 0


@pytest.mark.parametrize(
    "body",
    [
        "with task(ins=[a, b], outs=[c]): c[:] = a + b",
        "with task(ins=[b], outs=[a]): a += b",
        "with task(ins=[a[1:]], outs=[c[:2]]): c[3] = a[0]",
        "with task(ins=[a], outs=[c]): c[:] = a * TABLE + len(b)",
        "with task(ins=[a], outs=[c]):\n    own = a.copy()\n    own += 1\n    c[:] = own",
        "with task(outs=[c]): c[:] = a + b",
        "with task(ins=[a]): c += a",
        "for _ in range(3):\n    with task(ins=[a], outs=[b]): b[:] = a + 1\n    a, b = b, a",
        "with task(ins=[], outs=[a, b]):\n    for _ in range(3):\n        b[:] = a + 1\n        a, b = b, a",
        "with task(ins=[a], outs=[]):\n    t = a.sum()\nc[0] = t",
        "for i in par(4, ins=[a], outs=[c]): c[i] = a[i]",
        "t = a + 1\nwith task(ins=[t], outs=[c]): c[:] = t",
    ],
)
def test_accepted(body):
    run(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("with task(ins=[a, b], outs=[a]): b[0] = a[0]", "writes `b`"),
        ("with task(ins=[a], outs=[c]): c[:] = a + b", "reads `b`"),
        ("with task(ins=[a], outs=[c]): clear(a[1:])", "writes `a`"),
        ("with task(outs=[c]): a[0] = 1", "writes `a`"),
        ("with task(ins=[a]): c[:] = a + b", "reads `b`"),
        ("with task(ins=[a], outs=[c]): TABLE[0] = a[0]", "writes `TABLE`"),
        ("with task(ins=[a], outs=[c]):\n    with task(ins=[b], outs=[c]): c[:] = b", "reads `b`"),
        ("for _ in range(3):\n    with task(ins=[a], outs=[b]): a[:] = b\n    a, b = b, a", "writes `a`"),
        ("with task(ins=[a], outs=[b]):\n    for _ in range(3):\n        b[:] = a\n        a, b = b, a", "writes `b`"),
        ("for i in par(4, ins=[a], outs=[c]): c[i] = b[i]", "reads `b`"),
        ("t = a + 1\nwith task(ins=[a], outs=[c]): c[:] = t", "reads"),
    ],
)
def test_refused(body, message):
    with pytest.raises(DeclarationError, match=message):
        run(body)


def test_the_error_points_at_the_access():
    with pytest.raises(DeclarationError) as caught:
        run("with task(ins=[a], outs=[c]):\n    c[0] = a[0]\n    b[0] = 1")
    assert [span.line for span in caught.value.spans] == [4] and "outs" in caught.value.fix
