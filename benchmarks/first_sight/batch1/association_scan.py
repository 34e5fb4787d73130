"""Genetics: each variant's allele frequency, and its correlation with a trait, with missing calls filled in."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


@section
def main(genotypes, trait):
    called = genotypes >= 0
    frequency = np.where(called, genotypes, 0).sum(axis=0) / (2 * called.sum(axis=0))
    dosage = np.where(called, genotypes, 2 * frequency)
    standard = (dosage - dosage.mean(axis=0)) / dosage.std(axis=0)
    r = standard.T.dot((trait - trait.mean()) / trait.std()) / len(trait)
    return frequency, r * np.sqrt((len(trait) - 2) / (1 - r**2))


def inputs(size):
    (people, variants), rng = {"small": (60, 17), "large": (1_000, 5_000)}[size], np.random.default_rng(29)
    genotypes = rng.binomial(2, rng.uniform(0.2, 0.5, variants), (people, variants)).astype(np.int8)
    genotypes[rng.random(genotypes.shape) < 0.02] = -1
    return genotypes, rng.normal(170, 9, people)
