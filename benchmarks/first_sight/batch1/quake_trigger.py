"""Seismology: the ratio of short-term to long-term energy at each station, and how often it crosses a threshold."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-9


def moving_mean(x, width):
    total = np.cumsum(x, axis=1)
    return (total[:, width:] - total[:, :-width]) / width


@section
def main(traces, short, long, threshold):
    energy = (traces - traces.mean(axis=1, keepdims=True)) ** 2
    ratio = moving_mean(energy, short)[:, long - short :] / moving_mean(energy, long)
    onsets = np.diff((ratio > threshold).astype(np.int8), axis=1) == 1
    return np.count_nonzero(onsets, axis=1), ratio.max(axis=1)


def inputs(size):
    shape, short, long = {"small": ((3, 90), 3, 20), "large": ((60, 60_000), 50, 1_000)}[size]
    return np.random.default_rng(23).standard_t(5, shape), short, long, 2.0
