"""Model evaluation: the area under the ROC curve and the average precision, with tied scores taken together."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(label, score):
    order = np.argsort(-score, kind="stable")
    label, score = label[order], score[order]
    last = np.append(np.nonzero(np.diff(score))[0], len(score) - 1)
    hits = np.cumsum(label)[last]
    misses = 1 + last - hits
    tpr, fpr = np.append(0, hits) / hits[-1], np.append(0, misses) / misses[-1]
    return np.sum(np.diff(fpr) * (tpr[1:] + tpr[:-1]) / 2), np.sum(np.diff(tpr) * hits / (hits + misses))


def inputs(size):
    n, rng = {"small": 90, "large": 500_000}[size], np.random.default_rng(48)
    label = rng.random(n) < 0.2
    return label, (label + rng.normal(size=n)).round(4)
