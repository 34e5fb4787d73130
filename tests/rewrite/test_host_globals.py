"""A `@host` node sees and changes the section's arrays by every route that Python gives it."""

from dataclasses import dataclass

import numpy as np
import pytest

from offload import host, launch, parallel_loop, section, task

GRID = np.zeros(300)


@dataclass
class World:
    x: np.ndarray


@host(outs=["world.x"])
def fill_field(world):
    world.x[:] = 5


def add_one():
    GRID[:] += 1


@host
def bump():
    add_one()


@host(outs=["GRID"])
def declared_bump():
    GRID[:] += 1


@host
def peek() -> float:
    return GRID.sum()


def through_a_field(world):
    world.x[:] += 1
    fill_field(world)
    return world.x.sum()


def around_a_host(world):
    GRID[:] += 2
    doubled = GRID * 2
    bump()
    return (doubled + GRID).sum()


def in_a_loop(world):
    total = 0.0
    for _ in range(3):
        declared_bump()
        for i in parallel_loop(len(GRID)):
            total += GRID[i] + GRID[0]
    return total


def as_an_argument(world):
    with task(ins=[world.x], outs=[world.x]):
        world.x[:] += 3
        seen = peek()
    bump()
    return seen + world.x.sum()


@pytest.mark.parametrize("function", [through_a_field, around_a_host, in_a_loop, as_an_argument])
def test_agrees_with_python(function, offload_target):
    outcomes = []
    for run in (function, section(function).on(offload_target)):
        GRID[:] = 1
        outcomes.append((run(World(GRID[100:])), GRID.tolist()))
    assert outcomes[0] == outcomes[1]


def test_a_new_array_that_an_earlier_node_kept(offload_target):
    kept = []

    @host
    def attach(u):
        kept[:] = [u[1:]]

    @host
    def redraw() -> float:
        kept[0][0] += 1
        return kept[0].sum()

    def run(n):
        u, total = np.zeros(n), 0.0
        attach(u)
        for _ in range(3):
            u += 2
            total += redraw()
            u *= 3
        return total, u.sum()

    assert section(run).on(offload_target)(300) == run(300)


def test_an_object_that_answers_every_name_is_no_device_array():
    class Settings(dict):
        __getattr__ = dict.__getitem__

    @host
    def count(settings) -> int:
        return settings.steps

    assert launch(count, Settings(steps=3)).wait() == 3
