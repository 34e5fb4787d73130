"""The `tile=` hint."""

import numpy as np
import pytest
from shuffler import define

from offload import loop, section

HEAD = "def f(a, b):\n    n, m = a.shape\n    total = 0\n"
CASES = {
    "for i, j in par((n, m), tile=(4, 16)): b[j, i] = a[i, j]": "tiles of 4 by 16",
    "for i, j in par((range(n - 1, 0, -2), range(1, m)), tile=5): b[j, i] = a[i - 1, j]": "tiles of 5 by 5",
    "for i, j, k in loop((n, m, m), tile=8): b[j, i] += a[i, k] * j": "tiles of 8 by 8 by 8",
    "for i in par(n, tile=4):\n        for j in par(min(n, m), tile=6): b[j, i] = a[i, j] + a[j, 0]": "tiles of 4 by 6",
    "for i in par(n, tile=4):\n        for j in par(i, tile=6): b[j, i] = a[i, j]": "tiles of 4 by 6",
    "for i, j in loop((range(1, n), range(1, m)), tile=4): a[i, j] += a[i - 1, j] - a[i, j - 1]": "tiles of 4 by 4",
    "for i, j in loop((range(1, n), m - 1), tile=4): a[i, j] += a[i - 1, j + 1]": "not tiled, as an iteration might",
    "for i, j in par((n, m), tile=4): total += a[i, j]": "not tiled, as its iterations build up one result",
}


def function(lines):
    return define(f"{HEAD}    {lines}\n    return total\n", loop=loop)


def arrays(n=19, m=37):
    return np.arange(float(n * m)).reshape(n, m) % 7, np.ones((m, n))


@pytest.mark.parametrize(("lines", "remark"), CASES.items())
def test_the_result_stays_and_explain_says_what_was_done(lines, remark):
    plain = function(lines)
    compiled = section(plain)
    assert remark in " ".join(compiled.explain(*arrays()).verbose.split())
    for shape in (19, 37), (2, 3), (0, 5):
        found, expected = arrays(*shape), arrays(*shape)
        np.testing.assert_equal((compiled(*found), found), (plain(*expected), expected))


@pytest.mark.parametrize(
    ("tile", "error"),
    [(0, ValueError), ((4, -1), ValueError), ((4,), ValueError), (2**63, ValueError)]
    + [(2.0, TypeError), ("4", TypeError), (True, TypeError), ((4, None), TypeError)],
)
def test_bad_sizes_are_errors(tile, error):
    plain = function(f"for i, j in par((n, m), tile={tile!r}): b[j, i] = a[i, j]")
    for call in (plain, section(plain)):
        with pytest.raises(error, match="`tile`"):
            call(*arrays())


def test_other_targets_say_that_they_do_not_tile():
    compiled = section(function(next(iter(CASES)))).on("cuda")
    assert "not tiled, as cuda" in " ".join(compiled.explain(*arrays()).verbose.split())
