"""Strings and bytes as data give what CPython gives, and are not compiled in."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import assert_agree

import offload
from offload import parallel_loop, section

TEXTS = st.text("ab ,-1\u00a0\u00df\u03a3\U0001f600\ud800\0A", max_size=7)
PLACES = st.integers(-9, 9)


def searches(s, t, i, j):
    found = s.find(t, i, j), s.rfind(t, i), s.count(t, i, j), t in s, s.startswith(t, i), s.endswith((t, "b"), i, j)
    return found, s < t, s == t, s >= "b", len(s), not s


def edits(s, t, i, j):
    return s[i:j] + t * i, s[::-2], s.replace(t, "xy", j), s.strip(), s.rstrip(t), s.upper(), t.join(s), s.partition(t)


def characters(s, t, i, j):
    return s.isalpha(), s.isdigit(), s.isspace(), s.islower(), f"{i}{t}", chr(ord(s[i]) + 1), int(t)


@pytest.mark.parametrize("function", [searches, edits, characters])
def test_methods_agree_with_cpython(function):
    compiled = section(function)

    @settings(max_examples=80, deadline=None, derandomize=True, phases=["generate"])
    @given(TEXTS, TEXTS.map(lambda text: text[:2]), PLACES, PLACES)
    def agrees(s, t, i, j):
        assert ending(compiled, s, t, i, j) == ending(function, s, t, i, j)

    agrees()


def ending(function, *args):
    try:
        return function(*args)
    except (ValueError, IndexError) as error:
        return type(error)


def binary(n):
    digits = ""
    while n:
        digits = str(n % 2) + digits
        n //= 2
    return digits


def run_lengths(text):
    out, k = "", 0
    while k < len(text):
        stop = k
        while stop < len(text) and text[stop] == text[k]:
            stop += 1
        out += f"{stop - k}{text[k]}"
        k = stop
    return out


def caesar(text, shift):
    return "".join(chr((ord(c) - 97 + shift) % 26 + 97) if c.islower() else c for c in text)


def digit_sum(n):
    return sum(int(digit) for digit in str(abs(n))), str(n), str(n) == str(n)[::-1]


def of_bytes(data):
    return sum(data), data[1:] + b"!", 98 in data, data.upper(), data.decode().encode(), data == "ab"


def parsed(text):
    return int(text[:])


def formats(x, n):
    return len(f"{x:.2f}|{n:04}"), float(str(x)), int("f" * n, 16), bin(n).count("1"), str(n).zfill(3)


def longest(words):
    best = ""
    for word in words:
        if len(word) > len(best):
            best = word
    return best


def is_palindrome(s):
    return len(s) < 2 or (s[0] == s[-1] and is_palindrome(s[1:-1]))


def in_hex(n):
    out = ""
    for _ in range(4):
        out, n = "0123456789abcdef"[n % 16] + out, n // 16
    return out


CALLS = {
    binary: [(6,), (0,)],
    run_lengths: [("aaabéé",), ("",)],
    caesar: [("Hello, world" * 4, 3)],
    digit_sum: [(0,), (-121,), (2**63 - 1,)],
    of_bytes: [(b"ab",), (b"",)],
    parsed: [(text,) for text in ("1_0", " -07\n", "+\u0663\uff11", str(-(2**63)), b"12")],
    formats: [(2.5, 3)],
    longest: [([str(k**3) for k in range(40)],), (["a", "bcd"],)],
    is_palindrome: [("abcba",), ("abca",)],
    in_hex: [(48879,)],
}


@pytest.mark.parametrize("function", CALLS)
def test_programs(function):
    compiled = section(function)
    for args in CALLS[function]:
        assert compiled(*args) == function(*args)


def test_what_is_no_int_raises():
    compiled = section(parsed)
    for text in ("", "-", "_1", "1_", "1__0", "1.0", "- 1", "\x1c1", "\u00b2"):
        assert ending(compiled, text) is ending(parsed, text) is ValueError


def builds(call):
    with offload.profile() as seen:
        call()
    return sum(record.kind == "compile" for record in seen.records)


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_new_text_is_not_a_new_program(target):
    @section(target=target)
    def matches(text, out):
        for i in parallel_loop(len(out)):
            out[i] = ord(text[i]) + (text[i] == "é")
        return out

    def calls():
        for text in ("café", "thé!", "abcd"):
            assert matches(text, np.zeros(4)).tolist() == [ord(c) + (c == "é") for c in text]

    assert builds(calls) == 1


LONG_TEXT = " ".join(f"w{k % 700}" for k in range(30_000))


def test_long_text_is_split_when_the_call_runs():
    def count(text):
        counts = {}
        for word in text.split():
            counts[word] = counts.get(word, 0) + 1
        return counts

    def of_a_global():
        return LONG_TEXT.split(" ")[-2:]

    assert_agree(section(count), count, (LONG_TEXT,))
    assert_agree(section(of_a_global), of_a_global, ())


def test_a_string_beside_data_still_selects_code():
    def pick(text, mode, dtype):
        if mode == "count":
            return np.full(2, len(text), dtype)
        return text[::-1]

    assert_agree(section(pick), pick, ("abc", "count", "int8"), ("abc", "flip", "int8"), ("ab", "count", "float32"))


def test_characters_that_name_fields_stay_constants():
    def total(point, axes):
        return sum(getattr(point, axis) for axis in axes)

    point = type("Point", (), {"x": 1, "y": 2})()
    assert section(total)(point, "xyx") == 4
