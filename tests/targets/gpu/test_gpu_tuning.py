"""The size of the device decides how loops are mapped, but never a result."""

from unittest import mock

import numpy as np
from gpu_kit import launches, on_devices

import offload
from offload.targets.gpu.driver import open_queue


def column_sums(a):
    return a.sum(axis=0)


def on_card_of(multiprocessors, target, a):
    """The result, and how many kernels it took."""
    queue = open_queue(target)
    limits = queue.limits()._replace(multiprocessors=multiprocessors)
    with mock.patch.object(type(queue), "limits", lambda queue: limits), launches() as seen:
        return offload.section(column_sums).on(target)(a).tobytes(), len(seen)


@on_devices
def test_a_small_device_needs_no_stages(target):
    a = np.arange(1 << 20).reshape(512, 2048)
    (small, few), (large, more) = (on_card_of(count, target, a) for count in (2, 132))
    assert small == large == a.sum(axis=0).tobytes()
    assert few < more


@on_devices
def test_a_float_sum_is_grouped_alike_on_every_device(target):
    a = np.random.default_rng(0).standard_normal((512, 2048))
    assert on_card_of(2, target, a) == on_card_of(132, target, a)
