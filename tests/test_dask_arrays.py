"""Sections on Dask arrays, on a cluster of processes."""

import io
import os
from types import SimpleNamespace

import cluster_programs as programs
import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from cluster_kit import PATIENCE, assert_agree, local_cluster, uneven
from cluster_programs import PROGRAMS, Chunked, N, chunked, noise
from fuzz_kit import LONG

import offload
from offload import CompileError, host, parallel_loop, section
from offload.dask import cluster, submit, tuning
from offload.dask.server import Server

# One of each mechanism. A long run of the fuzzers takes them all.
QUICK = "heat ring_filter jacobi_in_loops staggered softmax standardise class_means".split()


@pytest.fixture(scope="module")
def client():
    # Dask may try for so long to reach a worker that was killed.
    config = dask.config.set({"distributed.comm.timeouts.connect": "8s"})
    with config, local_cluster() as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def tiles(monkeypatch):
    found, task = [], Server._task
    monkeypatch.setattr(Server, "_task", lambda self, tile, part: found.append(tile) or task(self, tile, part))
    return found


def spread(array):
    return da.from_array(array, {0: uneven(len(array))})


def run(client, function, *args):
    return submit(client, function, *args).wait(PATIENCE)


@pytest.mark.parametrize("name", PROGRAMS if LONG else QUICK)
def test_programs_agree_on_uneven_chunks_thinner_than_the_halo(client, name):
    function, make, rtol = PROGRAMS[name]
    assert_agree(client, function, make(), rtol)


@pytest.mark.parametrize("target", ["opencl", "cuda"])
def test_chunks_run_on_the_sections_target(client, target, tiles):
    if target not in offload.available_targets():
        pytest.skip(f"{target} does not run here")
    assert_agree(client, programs.heat.on(target), (chunked(N, 7), chunked(N, 7), 3))
    assert {call.subject.target for tile in tiles for call in tile.calls} == {target}


@pytest.mark.parametrize("rows", [0, 3])
def test_arrays_of_few_rows(client, rows):
    assert_agree(client, programs.heat, (chunked(rows, 7), chunked(rows, 7), 2), chunks=lambda n, k: 1)


def test_many_steps_share_one_exchange_and_one_kernel(client, tiles):
    result = assert_agree(client, programs.heat, (chunked(300, 7), chunked(300, 7), 20), chunks=lambda n, k: 100)
    assert result.chunks == ((100, 100, 100), (7,))
    assert [max(tile.windows.values()) for tile in tiles] == [[(0, 120)], [(80, 220)], [(180, 300)]]
    assert {len(tile.calls) for tile in tiles} == {2}


@section
def bins(x, table, out):
    counts = np.zeros(4, np.int64)
    for i in parallel_loop(len(x)):
        counts[int(x[i])] += 1
        out[i] = table[i]
    return counts, out


def test_an_error_has_its_global_index_and_the_users_line(client):
    out = spread(np.zeros(N))
    with pytest.raises(IndexError, match=r"(?s)index 2[012] is out of bounds.*out\[i\] = table\[i\]"):
        run(client, bins, spread(np.ones(N)), np.ones(20), out)
    assert not out.compute().any()
    assert_agree(client, bins, (Chunked(4 * noise(N)), noise(N), chunked(N)))


def test_the_users_own_raise_is_the_first_and_leaves_memory_as_python_does(client):
    @section
    def checked(x):
        for i in range(len(x)):
            if x[i] > 9:
                raise ValueError(f"row {i}")
            x[i] = -1

    x = spread(np.arange(N))
    with pytest.raises(ValueError, match="row 10"):
        run(client, checked, x)
    assert x.compute().tolist() == [-1] * 10 + list(range(10, N))


def test_small_arguments_and_futures_travel_once_and_jobs_keep_their_order(client, monkeypatch):
    sent, data = [], cluster.Cluster.data
    monkeypatch.setattr(cluster.Cluster, "data", lambda self, value: sent.append(value) or data(self, value))
    x, table, out = spread(4 * noise(N)), noise(999), spread(np.zeros(N))
    first, second = submit(client, bins, x, client.scatter(table), out), submit(client, bins, out, -table, x)
    assert second.wait(PATIENCE)[0].tolist() == [N, 0, 0, 0] and first.wait()[1] is out
    assert [value.nbytes for value in sent if isinstance(value, np.ndarray)] == [table.nbytes] * 2
    monkeypatch.setattr(tuning, "SMALL", 100)
    assert run(client, bins, client.submit(np.ones, N), table, out)[0].tolist() == [0, N, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        run(client, bins, x, table, client.submit(np.ones, N))


def test_xarray_objects_give_their_data(client):
    xarray = pytest.importorskip("xarray")

    @section
    def advance(fields):
        fields["u"].data[1:] += fields.v.values[:-1]
        return fields

    u, v = noise(N), noise(N, seed=1)
    fields = xarray.Dataset({"u": ("x", spread(u)), "v": ("x", spread(v))}, {"place": ("x", spread(v))})
    assert run(client, advance, fields) is fields
    np.testing.assert_array_equal(fields.u.values, [u[0], *(u[1:] + v[:-1])])
    with pytest.raises(CompileError, match="use only its `.data`"):
        run(client, lambda u: u - u.mean(), fields.u)


def test_a_progress_bar_round_the_rows(client):
    tqdm = pytest.importorskip("tqdm").tqdm

    @section
    def double(x):
        with tqdm(total=len(x), file=io.StringIO()) as bar:
            for i in parallel_loop(len(x)):
                x[i] *= 2
                bar.update()
            return bar.n

    assert assert_agree(client, double, [Chunked(noise(N))]) == N


def gather(x, order):
    return x[order]


def pairs(x, order):
    return np.abs(x[:, None] - x).sum(axis=1)


def ranked(x, order):
    return np.argsort(x)


@pytest.mark.parametrize(("function", "way_out"), [(gather, "rechunk"), (pairs, "rechunk"), (ranked, "Dask's own")])
def test_what_no_halo_can_serve_is_refused(client, function, way_out):
    x, order = spread(noise(N)), spread(np.arange(N)[::-1])
    with pytest.raises(CompileError, match=f"(?s)test_dask_arrays.py.*return .*{way_out}"):
        run(client, function, x, order)
    if way_out == "rechunk":
        expected = function(x.compute(), order.compute())
        np.testing.assert_allclose(run(client, function, x.rechunk(-1), order), expected)


def test_arrays_that_it_cannot_take(client):
    x = spread(noise(N))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        submit(client, ranked, x[x > 0.5], None)
    with pytest.raises(CompileError, match="list of Dask arrays must be short"):
        submit(client, lambda many, k: many[k].sum(), [x + k for k in range(99)], 1)
    with pytest.raises(TypeError, match="not in a field"):
        submit(client, ranked, SimpleNamespace(x=x), None)


def test_explain_shows_the_cut_the_halos_and_the_bytes():
    x = da.ones((10**7, 1024), chunks=(10**5, -1))
    text = programs.heat.explain(x, x + 1, 100)
    assert "`initial`, `heating`: 100 chunks of 100000 rows" in text
    assert "a halo of up to 2 rows of `old`; 1.55 MiB exchanged each time" in text


def test_arrays_too_large_to_hold_stream_through(client, monkeypatch, tmp_path):
    pytest.importorskip("zarr")
    monkeypatch.setattr(tuning, "HELD", 0)
    da.from_array(plate := noise(N, 7), chunks=4).to_zarr(tmp_path / "plate")
    result = run(client, programs.heat, da.from_zarr(tmp_path / "plate"), spread(plate), 2)
    assert not distributed.futures_of(result) or all(
        f.key[0].startswith("data") for f in distributed.futures_of(result)
    )
    np.testing.assert_array_equal(result, programs.heat.function(plate, plate, 2))


def test_a_long_job_shows_dasks_progress_bar(client, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "PATIENCE", 0)
    monkeypatch.setattr(cluster, "is_terminal", lambda _: True)
    monkeypatch.setattr(tuning, "SECONDS_BETWEEN_LOOKS", 1e-4)
    run(client, programs.heat, spread(noise(N, 7)), spread(noise(N, 7)), 2)
    assert "% Completed" in capsys.readouterr().out


@pytest.mark.parametrize("rounds", [3, 1000] if LONG else [3])
def test_a_killed_worker_changes_no_result(client, monkeypatch, rounds):
    monkeypatch.setattr(tuning, "ROUNDS_BETWEEN_CHECKPOINTS", rounds)
    client.wait_for_workers(2)
    known, victims = [], []

    @host
    def watch(step):
        known.append(client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.tasks)))
        if step == 10 and victims:
            holdings = client.has_what()
            nanny = max(client.cluster.workers.values(), key=lambda nanny: len(holdings[nanny.worker_address]))
            os.kill(nanny.pid, victims.pop())

    @section
    def smooth(u, counts):
        for step in range(14):
            u[1:-1] = (u[2:] + u[:-2]) / 2
            for i in parallel_loop(len(u)):
                counts[int(4 * u[i])] += 1
            watch(step)
        return u / u.max(axis=0)

    assert_agree(client, smooth, (chunked(N), np.zeros(4, np.int64)), meanwhile=lambda job: victims.append(9))
    assert not victims
    # Only a checkpoint lets the scheduler forget the early steps.
    early = {key for key in known[-13] - known[-14] if key[0].startswith("smooth")}
    assert early and early.isdisjoint(known[-4]) == (rounds == 3)
