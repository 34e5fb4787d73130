"""Holding a call on a cluster against plain Python."""

import copy

import dask.array as da
import distributed
import numpy as np
from cluster_programs import Chunked

from offload.dask import submit

PATIENCE = 180


def local_cluster(**options):
    defaults = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    return distributed.LocalCluster(protocol="tcp://", **defaults | options)


def uneven(n, k=0):
    """Other chunks for each argument, and some of one row."""
    cuts = sorted({0, n, *(min(cut + k, n) for cut in (5, 6, 7, n - 8))})
    return tuple(np.diff([cut for cut in cuts if cut >= 0]).tolist()) or (0,)


def assert_same(ours, theirs, rtol):
    if isinstance(theirs, tuple | list):
        assert type(ours) is type(theirs) and len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            assert_same(*pair, rtol)
        return
    if isinstance(ours, da.Array):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        ours = ours.compute()
    assert type(ours) is type(theirs) or np.ndim(ours) == 0
    if rtol and theirs is not None:
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_agree(client, function, arguments, rtol=0, chunks=uneven, meanwhile=lambda job: None):
    """On the result, and on what the arguments hold afterwards."""
    theirs = [copy.deepcopy(value.array if isinstance(value, Chunked) else value) for value in arguments]
    ours = [
        da.from_array(value, {0: chunks(len(value), k)}) if isinstance(given, Chunked) else value
        for k, (given, value) in enumerate(zip(arguments, copy.deepcopy(theirs)))
    ]
    expected = function.on("python")(*theirs)
    meanwhile(job := submit(client, function, *ours))
    result = job.wait(PATIENCE)
    assert_same([result, *ours], [expected, *theirs], rtol)
    return result
