"""Finds stores that leave gaps between lanes and fill each other's: a complex number's parts, a pixel's colours."""

from collections.abc import Sequence

from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.expr import Const
from offload.targets.cpu import tuning
from offload.targets.cpu.variance import Variance

Group = tuple[ir.Store, ...]


def store_groups(body: Sequence[ir.Stmt], variance: Variance) -> dict[ir.Stmt, Group]:
    """For each such store, its group in the order of their addresses. Only `Let`s lie between a group's stores."""
    groups: dict[ir.Stmt, Group] = {}
    run: list[ir.Store] = []
    for stmt in body:
        if isinstance(stmt, ir.Store):
            run.append(stmt)
            step = variance.step(stmt.array.position(stmt.index))
            if isinstance(step, Const) and 1 < step.low <= min(len(run), tuning.SHUFFLED_STRIDE):
                group = tuple(run[-step.low :])
                if _are_neighbours(group):
                    groups.update(dict.fromkeys(group, group))
                    run.clear()
        elif not isinstance(stmt, ir.Let):
            run.clear()
    return groups


def _are_neighbours(group: Group) -> bool:
    array = group[0].array
    first = array.position(group[0].index)
    return not array.packed and all(
        store.array == array and poly.sub(array.position(store.index), first) is Const(distance)
        for distance, store in enumerate(group)
    )
