import dataclasses
import math
import pickle

import pytest

from offload.records import record


@record
class Point:
    x: float
    label: str = dataclasses.field(default="", compare=False)


@record
class Path(Point):
    steps: list = dataclasses.field(default_factory=list, repr=False)
    closed: bool = dataclasses.field(default=False, kw_only=True)


@record(eq=False, slots=True)
class Token:
    name: str


def test_a_record_is_made_and_shown_as_a_dataclass_is():
    first, second = Path(1.0, closed=True), Path(2.0, "b")
    assert (first.steps, first.closed, second.closed) == ([], True, False) and first.steps is not second.steps
    assert repr(dataclasses.replace(second, x=3.0)) == "Path(x=3.0, label='b', closed=False)"
    with pytest.raises(TypeError):
        Path(1.0, "", [], True)


def test_records_of_one_class_are_equal_if_their_compared_fields_are():
    assert {Point(1.0, "a"), Point(1.0, "b"), Point(math.nan), Point(math.nan)} == {Point(1.0), Point(math.nan)}
    assert Point(1.0) != Path(1.0) and Token("a") != Token("a")
    assert pickle.loads(pickle.dumps(Token("a"))).name == "a"
