"""Text shows values as they were when it was made, however long it is kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from offload import CompileError, section


@dataclass
class Box:
    item: Any


def bump(v):
    v[0] += 1
    return 0


def bump_then_show(text, v):
    bump(v)
    print(text)


def bump_box(box):
    box.item += 1
    return 0


def of_a_written_list(v, k):
    items = [0.0] * 3
    text = f"{items}"
    items[k] = 2.0
    print(text, items)


def chosen(v, k):
    text = f"{v}" if k else "none"
    bump(v)
    print(text)


def in_a_tuple(v, k):
    pair = (f"{v}", k)
    bump(v)
    print(pair[0])


def in_a_field(v, k):
    box = Box("")
    box.item = f"{v}"
    bump(v)
    print(box.item)


def in_a_new_object(v, k):
    box = Box(str(v))
    bump(v)
    print(box.item)


def as_an_argument(v, k):
    bump_then_show(f"{v}", v)


def before_a_call(v, k):
    print(f"{v} {bump(v)} {v}", bump(v), repr(v), end=f"{bump(v)}\n")


def added_before_a_call(v, k):
    print(str(v) + str(bump(v)))


@dataclass(frozen=True)
class Frozen:
    item: Any


def of_a_new_object(v, k):
    text = f"{Frozen(v)}"
    bump(v)
    print(text)


def shown_in_a_loop(v, k):
    text = f"{v}"
    for _ in range(k + 1):
        print(text)
        v += 1


def looped_over(v, k):
    for text in (f"{v}", str(v[:2])):
        bump(v)
        print(text)


@pytest.mark.parametrize(
    "function",
    [
        *(of_a_written_list, chosen, in_a_tuple, in_a_field, in_a_new_object, as_an_argument),
        *(before_a_call, added_before_a_call, of_a_new_object, looped_over, shown_in_a_loop),
    ],
)
def test_text_is_as_in_python(function, capsys):
    function(np.zeros(3), 1)
    expected = capsys.readouterr().out
    section(function)(np.zeros(3), 1)
    assert capsys.readouterr().out == expected


def test_text_of_an_argument_that_changes_before_it_is_shown_is_refused():
    @section
    def show(box):
        print(f"{box}", bump_box(box))

    with pytest.raises(CompileError, match="what it shows may change"):
        show(Box(1))


def test_text_of_an_argument_whose_array_changes_is_refused():
    @section
    def show(box):
        text = f"{box}"
        bump(box.item)
        print(text)

    with pytest.raises(CompileError, match="what it shows may change"):
        show(Frozen(np.zeros(2)))


def test_text_of_an_object_is_shown_between_its_changes(capsys):
    @section
    def count(box, out):
        for k in range(len(out)):
            box.item += 1
            text = f"{box}"
            out[k] = k
            print(text)

    count(Box(0), np.zeros(2))
    assert capsys.readouterr().out == "Box(item=1)\nBox(item=2)\n"


def test_text_of_listed_objects_shows_what_was_set(capsys):
    @section
    def count(boxes):
        for box in boxes:
            box.item += 1
            print(f"{box} of {boxes}")

    count([Box(0), Box(5)])
    lines = ["Box(item=1) of [Box(item=1), Box(item=5)]", "Box(item=6) of [Box(item=1), Box(item=6)]"]
    assert capsys.readouterr().out.splitlines() == lines


def test_returned_text_keeps_the_array_of_a_choice():
    def describe(v, k):
        text = f"{v if k else None}"
        bump(v)
        return text

    assert [section(describe)(np.zeros(1), k) for k in (0, 1)] == ["None", "[0.]"]
