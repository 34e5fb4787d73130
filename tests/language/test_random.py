import math

import numpy as np
import pytest

from offload import parallel_loop, random, section

# From the file kat_vectors of Random123, the reference implementation: counter, key, output.
KNOWN_ANSWERS = [
    ("00000000 00000000 00000000 00000000", "00000000 00000000", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
]


def words(text):
    return tuple(np.uint64(int(word, 16)) for word in text.split())


@pytest.mark.parametrize(("counter", "key", "output"), KNOWN_ANSWERS)
def test_philox_gives_the_published_answers(counter, key, output):
    assert random.philox(words(counter), words(key)) == words(output)


def test_every_argument_and_their_number_matter():
    calls = [(1,), (2,), (1, 0), (1, 0, 0), (1, 0, 0, 0), (1, 0, 0, 0, 0), (1, 1, 0), (1, 0, 1), (1, 0, 0, 1)]
    calls += [(1, 1, 0, 0), (1, 2**32), (1 + 2**32,), (-1,), (1, -1)]
    assert len({random.uniform(*call) for call in calls}) == len(calls)


def test_numpy_integers_draw_as_python_ints_do():
    assert random.uniform(np.int8(-3), np.uint64(2**64 - 1)) == random.uniform(-3, -1)


def test_bad_arguments_raise():
    with pytest.raises(TypeError):
        random.uniform(1, 0.5)
    with pytest.raises(ValueError):
        random.integers(3, 3, 1)


@pytest.mark.parametrize(
    ("draw", "cdf"), [(random.uniform, lambda x: x), (random.normal, lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)]
)
def test_distribution_passes_kolmogorov_smirnov(draw, cdf):
    count = 4000
    quantiles = np.sort([cdf(draw(7, i)) for i in range(count)])
    assert np.abs(quantiles - np.arange(count) / count).max() < 1.63 / math.sqrt(count)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3, 4), (0, 2**63 - 1), (-(2**62), 2**61)])
def test_integers_scale_a_128_bit_fraction(low, high):
    for i in range(50):
        fraction = sum(int(word) << 32 * place for place, word in enumerate(random._draw(5, (i,))))
        assert random.integers(low, high, 5, i) == low + (fraction * (high - low) >> 128)


def test_logarithm_and_sine_are_accurate():
    for x in np.geomspace(2.0**-53, 1, 500):
        assert random._log(x) == pytest.approx(math.log(x), rel=1e-15, abs=0)
    for x in np.linspace(-math.pi / 2, math.pi / 2, 500):
        assert random._sin(x) == pytest.approx(math.sin(x), rel=1e-15, abs=0)


def test_compiled_draws_have_the_same_bits():
    @section
    def draw(seed, count):
        floats, whole = np.empty((count, 3)), np.empty(count, np.int64)
        for i in parallel_loop(count):
            floats[i] = random.uniform(seed, i), random.normal(seed, i, -1), random.uniform(seed, np.int8(2), i, 3)
            whole[i] = random.integers(-5, 2**40, seed, i)
        return floats, whole

    for got, want in zip(draw.on("cpu")(-(2**62), 200), draw.on("python")(-(2**62), 200)):
        np.testing.assert_array_equal(got, want)
