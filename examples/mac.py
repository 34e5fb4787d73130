"""Multiply and accumulate as a task graph: two products that need not wait for each other, then their sum.

python examples/mac.py
"""

import numpy as np

import offload
from offload import launch, parallel_loop, section, task


@task(ins=["a", "b"], outs=["a"])
def scale(a, b):
    for i in parallel_loop(len(a)):
        a[i] *= b[i]


@section
def mac(p1, p2, p3, p4):
    scale(p1, p4)
    scale(p2, p3)
    with task(ins=[p1, p2], outs=[p1], name="add"):
        p1 += p2


def main():
    data = np.random.default_rng(0).standard_normal((4, 100_000))
    expected = data.copy()
    for _ in range(2):
        mac.on("python")(*expected)

    with offload.profile() as profile:
        launch(mac, *data)
        launch(mac, *data).wait()  # It uses the same arrays, so it runs after the first.

    np.testing.assert_array_equal(data, expected)
    print(profile)


if __name__ == "__main__":
    main()
