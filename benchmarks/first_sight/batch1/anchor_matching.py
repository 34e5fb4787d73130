"""Object detection: each anchor box takes the labelled box that it overlaps most."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-6


def area(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


@section
def main(anchors, truth):
    low = np.maximum(anchors[:, None, :2], truth[None, :, :2])
    high = np.minimum(anchors[:, None, 2:], truth[None, :, 2:])
    overlap = np.clip(high - low, 0, None).prod(axis=2)
    iou = overlap / (area(anchors)[:, None] + area(truth) - overlap)
    best = iou.max(axis=1)
    return np.where(best >= 0.3, iou.argmax(axis=1), -1), best


def inputs(size):
    rng = np.random.default_rng(22)
    boxes = (
        rng.random((n, 2, 2), np.float32) + np.float32(0.1) for n in {"small": (45, 7), "large": (20_000, 60)}[size]
    )
    return tuple(box.cumsum(axis=1).reshape(-1, 4) for box in boxes)
