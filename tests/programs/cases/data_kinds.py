"""More dtypes, `.flat`, views and subclasses."""

import numpy as np
from kit import case
from offload import Fixed, parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def ints(low, high, *shape, seed=0, dtype=np.int64):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@case()
def flat_visits_any_rank():
    """One loop serves every rank and layout."""

    @section
    def first_above(a, limit):
        for position, v in enumerate(a.flat):
            if v > limit:
                return position
        return -1

    return first_above(floats(9), 0.5), first_above(floats(3, 4).T, 0.5)


@case()
def datetime_arithmetic():
    """Gaps between stamps, compared with a duration."""

    @section
    def long_gaps(when, limit):
        count = 0
        for i in range(1, len(when)):
            if when[i] - when[i - 1] > limit:
                count += 1
        return count

    when = np.datetime64("2024-02-27T00:00") + np.cumsum(ints(1, 90, 12)).astype("timedelta64[m]")
    return long_gaps(when, np.timedelta64(45, "m"))


@case()
def ndarray_subclass_that_only_adds_a_property():
    """It overrides no operation, so it behaves as an ndarray."""

    class Track(np.ndarray):
        @property
        def heights(self):
            return self[:, 1]

    @section
    def climb(track):
        return track[-1, 1] - track[0, 1]

    return climb(floats(5, 2).view(Track))


@case()
def gaps_between_timestamps():
    """datetime64 arrays subtract and compare."""

    @section
    def outages(stamps, longest):
        return np.flatnonzero(np.diff(stamps) > longest)

    stamps = np.datetime64("2021-03-01T00:00:00") + np.cumsum(ints(1, 90, 400)).astype("m8[s]")
    return outages(stamps, np.timedelta64(1, "m"))


@case(rtol=1e-6)
def half_precision_storage():
    """float16 data is read, and widened for the arithmetic."""

    @section
    def scores(table, query):
        out = np.zeros(len(table), np.float32)
        for i in parallel_loop(len(table)):
            for k in range(len(query)):
                out[i] += np.float32(table[i, k]) * query[k]
        return out

    return scores(floats(60, 24).astype(np.float16), floats(24).astype(np.float32))


@case()
def big_endian_image():
    """Arrays as FITS and TIFF readers hand them over."""

    @section
    def calibrate(frame, dark):
        return (frame - dark) * 1.5

    return calibrate(floats(20, 30).astype(">f4"), floats(20, 30, seed=1).astype(">f4"))


@case()
def records_with_a_text_field():
    """The numeric fields of a table that also has a name column."""

    @section
    def worth(stock):
        total = 0.0
        for i in range(len(stock)):
            total += stock[i]["count"] * stock[i]["price"]
        return total

    stock = np.zeros(25, [("count", "i4"), ("name", "U6"), ("price", "f8")])
    stock["count"], stock["name"], stock["price"] = np.arange(25), "bolt", floats(25)
    return worth(stock)


@case()
def array_of_labels_is_compared():
    """A fixed-width string array is compared with a constant."""

    @section
    def signed(side, amount):
        out = np.empty_like(amount)
        for i in parallel_loop(len(side)):
            out[i] = amount[i] if side[i] == "in" else -amount[i]
        return out

    return signed(np.array(["in", "out", "out", "in"] * 10), floats(40))


@case()
def store_through_flat():
    """.flat is assigned with a stride."""

    @section
    def ridge(gram, penalty):
        gram.flat[:: len(gram) + 1] += penalty

    gram = floats(9, 9)
    ridge(gram, 0.25)
    return gram


@case()
def bytes_viewed_as_samples():
    """A view that changes the size of an element."""

    @section
    def volume(packet):
        samples = packet[8:].view(np.int16)
        return np.abs(samples.astype(np.int64)).max()

    return volume(ints(0, 256, 208).astype(np.uint8))


@case()
def fixed_point_product_of_64_bits():
    """The full product of two 32-bit fixed-point numbers is kept, and the loop index is added."""
    narrow, wide = Fixed(32, 24), Fixed(64, 48)

    @section
    def ramp(x):
        out = np.empty(len(x))
        for i in parallel_loop(len(x)):
            out[i] = wide(narrow(x[i]) * narrow(0.375) + i)
        return out

    return ramp(floats(40))
