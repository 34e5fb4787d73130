"""Times overlapping tasks, and the ray tracer and the edge pipeline of `examples/` on each target that runs here.

python benchmarks/tasks.py [--quick]

Each figure is the best of five warm calls, with NumPy arrays in and out. Every result is checked: against plain Python
at a small size, and at the timed size against the `cpu` target.
"""

import sys
import timeit
from contextlib import nullcontext
from pathlib import Path

import numpy as np

import offload
from offload import launch, section, task

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import edge_pipeline
import ray_tracer

QUICK = "--quick" in sys.argv
TARGETS = [target for target in ("cpu", "cuda", "opencl") if target in offload.available_targets()]


def best(call):
    call()
    return min(timeit.repeat(call, number=1, repeat=1 if QUICK else 5))


def report(name, seconds, remark=""):
    print(f"{name:<48}{1e3 * seconds:>10.2f} ms  {remark}")


@task
def orbit(x, steps):
    for _ in range(steps):
        x = 3.9 * x * (1.0 - x)
    return x


@section
def two_orbits(x, y, steps):
    return orbit(x, steps), orbit(y, steps)


def independent_tasks():
    steps = 100_000 if QUICK else 50_000_000
    one, both = orbit.on("cpu"), two_orbits.on("cpu")
    assert both(0.2, 0.3, 100_000) == two_orbits.on("python")(0.2, 0.3, 100_000)
    assert both(0.2, 0.3, steps) == (one(0.2, steps), one(0.3, steps))
    serial, overlapped = best(lambda: (one(0.2, steps), one(0.3, steps))), best(lambda: both(0.2, 0.3, steps))
    report("two sequential tasks, in turn", serial)
    report("two sequential tasks, as one graph", overlapped, f"{overlapped / serial:.2f} of the serial time")


def ray_tracing():
    world, size = ray_tracer.scene(24), (90, 160) if QUICK else (1080, 1920)
    small, large = world.render.on("python")(27, 48), world.render.on("cpu")(*size)
    for target in TARGETS:
        render = world.render.on(target)
        np.testing.assert_array_equal(render(27, 48), small)
        np.testing.assert_array_equal(render(*size), large)
        report(f"ray tracer, {size[1]}x{size[0]}, {target}", best(lambda render=render: render(*size)))


def called(frames, edges):
    for out, frame in zip(edges, frames):
        edge_pipeline.detect(out, frame)
    return edges


def launched(frames, edges):
    for job in [launch(edge_pipeline.detect, out, frame) for out, frame in zip(edges, frames)]:
        job.wait()
    return edges


def pipeline():
    small, large = edge_pipeline.film(2, 40, 60), edge_pipeline.film(*((3, 90, 160) if QUICK else (12, 1080, 1920)))
    with offload.use("python"):
        expected_small = called(small, np.empty_like(small))
    with offload.use("cpu"):
        expected_large = called(large, np.empty_like(large))
    for target in [*TARGETS, None]:
        with offload.use(target) if target else nullcontext():
            for run in (called, launched):
                edges = np.ones_like(large)
                np.testing.assert_array_equal(run(small, np.ones_like(small)), expected_small)
                np.testing.assert_array_equal(run(large, edges), expected_large)
                seconds = best(lambda run=run, edges=edges: run(large, edges)) / len(large)
                where = target or f"{edge_pipeline.DEVICE} and cpu"
                report(f"edges, {large.shape[2]}x{large.shape[1]}, {where}, {run.__name__}", seconds, "a frame")


if __name__ == "__main__":
    independent_tasks()
    ray_tracing()
    pipeline()
