"""Times sections on a local Dask cluster, beside one process with all the cores and beside Dask's own array code.

python -m benchmarks.cluster [--quick] [-k TEXT,...]      the table of speeds
python -m benchmarks.cluster --zarr FOLDER                a stencil over four times the workers' memory

Arguments start in the workers' memory and results end there. Each time is the best of two warm calls. Dask's own code
runs once, takes only a few time steps, and its time is scaled up. Results are checked against the one process.
"""

import argparse
import os
import tempfile
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from offload import parallel_loop, section
from offload.dask import submit

WORKERS = 4
DASKS_STEPS = 4


@section
def heat(u, steps):
    old, new = u.copy(), u.copy()
    for _ in range(steps):
        new[1:-1, 1:-1] = 0.25 * (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2])
        old, new = new, old
    return old


def heat_in_dask(u, steps):
    for _ in range(steps):
        u = u.map_overlap(heat.function, steps=1, depth={0: 1}, boundary="none", meta=np.empty((0, 0)))
    return u


@section
def nearest(points, centres):
    labels = np.empty(len(points), np.int64)
    for i in parallel_loop(len(points)):
        labels[i] = ((points[i] - centres) ** 2).sum(axis=1).argmin()
    return labels


def nearest_in_dask(points, centres):
    """By a matrix product, which is the quickest way that Dask has."""
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


@section
def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def best(call, rounds):
    times = []
    for _ in range(rounds):
        result, start = None, time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def cluster_of(workers, threads, **options):
    return LocalCluster(
        n_workers=workers, threads_per_worker=threads, host="127.0.0.1", dashboard_address=None, **options
    )


def speeds(quick, names):
    shrink, rounds = (64, 1) if quick else (1, 2)
    programs = {
        "heat": (heat, heat_in_dask, (8192 // shrink, 4096), 800 // shrink),
        "nearest": (nearest, nearest_in_dask, (4_000_000 // shrink, 32), np.random.default_rng(0).random((512, 32))),
        "softmax": (softmax, softmax.function, (262144 // shrink, 1024)),
    }
    print(
        "| Program | Cluster, s | One process, s | Dask, s | Of one process | Over Dask |" + "\n" + "| --- " * 6 + "|"
    )
    with cluster_of(WORKERS, max(os.cpu_count() // WORKERS, 1)) as cluster, Client(cluster) as client:
        for name, (function, in_dask, shape, *rest) in programs.items():
            if not any(part in name for part in names.split(",")):
                continue
            rng, few = da.random.default_rng(0), [DASKS_STEPS] if function is heat else rest
            x = rng.random(shape, chunks=(shape[0] // WORKERS, -1)).persist()
            whole = x.compute()
            submit(client, function, x, *few).wait()
            ours, result = best(lambda: submit(client, function, x, *rest).wait(), rounds)  # noqa: B023
            function(whole, *few)
            alone, expected = best(lambda: function(whole, *rest), rounds)  # noqa: B023
            np.testing.assert_allclose(result[::97].compute(), expected[::97], rtol=1e-14)
            # Dask needs a chunk for each thread, and gains from smaller ones.
            x = x.rechunk({0: shape[0] // 64}).persist()
            wait(x)
            theirs, _ = best(lambda: wait(in_dask(x, *few).persist()), 1)  # noqa: B023
            theirs *= rest[0] / DASKS_STEPS if function is heat else 1
            figures = f"{ours:.2f} | {alone:.2f} | {theirs:.1f} | {alone / ours:.0%} | {theirs / ours:.1f}x"
            print(f"| {name} | {figures} |", flush=True)


def beyond_memory(folder, limit=400_000_000, columns=4096):
    rows = 4 * 2 * limit // (8 * columns) + 1
    with cluster_of(2, 1, memory_limit=limit, local_directory=folder) as cluster, Client(cluster) as client:
        plate = da.arange(rows, chunks=256, dtype=float)[:, None] % 7 * np.ones(columns)
        plate.to_zarr(f"{folder}/in")
        start = time.perf_counter()
        submit(client, heat, da.from_zarr(f"{folder}/in"), 5).wait().to_zarr(f"{folder}/out")
        seconds = time.perf_counter() - start
        expected = heat.function(plate[1000:1100].compute(), 5)[5:-5]
        np.testing.assert_array_equal(da.from_zarr(f"{folder}/out")[1005:1095].compute(), expected)
    print(f"5 steps over {plate.nbytes / 1e9:.1f} GB with 2 workers of {limit / 1e9} GB each: {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("-k", default="")
    parser.add_argument("--zarr", metavar="FOLDER")
    options = parser.parse_args()
    if options.zarr:
        with tempfile.TemporaryDirectory(dir=options.zarr) as scratch:
            beyond_memory(scratch)
    else:
        speeds(options.quick, options.k)
