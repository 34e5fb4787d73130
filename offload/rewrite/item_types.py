"""The types of the items of lists that compiled code writes.

An item is typed as a variable is: it has the common type of all that may have been stored in it so far. Those types
are kept in the state, as zeros, under the number of the site that made the list, so that joins and loops merge them
as they merge variables. A short list has one for each position, and any other has one for all.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.rewrite import conversions
from offload.rewrite.knowledge import LowerAgain
from offload.rewrite.values import DType, Rows, Scalar, Site, State, Tuple, Value, python

if TYPE_CHECKING:
    from offload.rewrite.context import Context

Types = tuple[Scalar, ...]

_OWNER = -1
# Any type is the common type of itself and this.
_LEAST = python(ops.FALSE)
# A site's entry in the state starts with this once it may have made a list, and till then with `_LEAST`.
_USED = python(0)


def common(types: Sequence[Scalar]) -> Scalar:
    zero = conversions.cast(python(0), conversions.common_type(types))
    return replace(zero, weak=all(scalar.weak for scalar in types))


def array_dtype(types: Sequence[Scalar]) -> DType:
    """What `np.array` makes of such items."""
    return np.result_type(*(scalar.dtype for scalar in types))


def add_site(cx: "Context", site: Site) -> None:
    """From the next lowering on, the lists that `site` makes can be written."""
    cx.inputs.knowledge.lists[site] = (_LEAST,) * site.positions


def initial_state(cx: "Context") -> State:
    sites = cx.inputs.knowledge.lists
    return {_OWNER: {str(k): Tuple((_LEAST,) * (1 + site.positions)) for k, site in enumerate(sites)}} if sites else {}


def widest(cx: "Context", number: int) -> Types:
    """The types that a site's items have by the end."""
    return list(cx.inputs.knowledge.lists.values())[number]


def _so_far(cx: "Context", number: int) -> Types:
    if _OWNER not in cx.state:  # a recursive helper's body, which serves calls at any time
        return widest(cx, number)
    found = cx.state[_OWNER][str(number)]
    assert isinstance(found, Tuple)
    return tuple(item for item in found.items[1:] if isinstance(item, Scalar))


def current(cx: "Context", rows: Rows) -> Types:
    """One type for each position along the last axis, or one for all."""
    each = [_so_far(cx, number) for number in sorted(rows.sites)]
    if len(set(map(len, each))) > 1:
        return (common([scalar for types in each for scalar in types]),)
    return tuple(map(common, zip(*each)))


def _reached(types: Types, position: Expr | None) -> Sequence[int]:
    if isinstance(position, Const) and 0 <= position.value < len(types) > 1:
        return [int(position.value)]
    return range(len(types))


def at(cx: "Context", rows: Rows, position: Expr) -> Scalar:
    types = current(cx, rows)
    return common([types[k] for k in _reached(types, position)])


def widen(cx: "Context", numbers: Collection[int], stores: Sequence[tuple[Expr | None, Scalar]]) -> None:
    """Note that each value may be at its position, or with None anywhere, in the lists of these sites."""

    def widened(types: Types) -> Types:
        result = list(types)
        for position, value in stores:
            for k in _reached(types, position):
                result[k] = common([result[k], value])
        return tuple(result)

    known = cx.inputs.knowledge.lists
    wider = {site: widened(types) for number, (site, types) in enumerate(known.items()) if number in numbers}
    if any(known[site] != types for site, types in wider.items()):
        known.update(wider)
        raise LowerAgain
    for number in numbers if _OWNER in cx.state else ():
        cx.set(_OWNER, str(number), Tuple((_USED, *widened(_so_far(cx, number)))))


def widen_fully(cx: "Context", result: Value) -> None:
    """After a call whose stores are not followed."""
    for name, types in cx.state.get(_OWNER, {}).items():
        if not _is_unused(types) or int(name) in _sites_in(result):
            cx.set(_OWNER, name, Tuple((_USED, *widest(cx, int(name)))))


def _is_unused(types: Value) -> bool:
    return isinstance(types, Tuple) and types.items[0] == _LEAST


def forgetting(entry: State, tidy: Callable[[State], State]) -> Callable[[State], State]:
    """`tidy` for the head of a loop, such that a list that each trip makes anew starts from its own types."""
    unused = {name: types for name, types in entry.get(_OWNER, {}).items() if _is_unused(types)}

    def forget(state: State) -> State:
        state = tidy(state)
        alive = {str(number) for scope in state.values() for number in _sites_in(tuple(scope.values()))}
        return {**state, _OWNER: {**state[_OWNER], **{name: unused[name] for name in unused.keys() - alive}}}

    return forget if unused else tidy


def _sites_in(part: object) -> Iterator[int]:
    if isinstance(part, Rows):
        yield from part.sites
    elif isinstance(part, Value | tuple):
        for inner in part if isinstance(part, tuple) else vars(part).values():
            yield from _sites_in(inner)
