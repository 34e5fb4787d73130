"""A game's frame. A launch block plans each creature's move while the host draws; a table settles the collisions.

python examples/game_frame.py [FOLDER]
"""

import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import offload
from offload import host, launch, parallel_loop, section

SHEEP, WOLF = 0, 1
COLOURS = {SHEEP: "white", WOLF: "tomato"}
SIZE, RADIUS = 400, 6.0


@dataclass
class World:
    kind: np.ndarray
    position: np.ndarray
    velocity: np.ndarray

    def offset(self, i, j):
        return self.position[j, 0] - self.position[i, 0], self.position[j, 1] - self.position[i, 1]


def strategy(world, i):
    """Wolves head for the nearest sheep, and sheep away from the nearest wolf."""
    nearest, heading = math.inf, (0.0, 0.0)
    for j in range(len(world.kind)):
        dx, dy = world.offset(i, j)
        distance = math.sqrt(dx * dx + dy * dy) + 1e-9
        if world.kind[j] != world.kind[i] and distance < nearest:
            nearest, heading = distance, (dx / distance, dy / distance)
    sign = 1.0 if world.kind[i] == WOLF else -0.6
    return sign * heading[0], sign * heading[1]


def jostle(depth):
    return 0.2 * depth


def bolt(depth):
    return 1.0 + depth


def hold_on(depth):
    return 0.0


# How hard a creature of the row's kind recoils from one of the column's.
RECOIL = [[jostle, bolt], [hold_on, jostle]]


@section(domain=[jostle, bolt, hold_on])
def move(world, plans):
    for i in parallel_loop(len(plans)):
        ax, ay = plans[i]
        for j in range(len(plans)):
            dx, dy = world.offset(i, j)
            distance = math.sqrt(dx * dx + dy * dy)
            if 0 < distance < 2 * RADIUS:
                push = RECOIL[world.kind[i]][world.kind[j]](2 * RADIUS - distance) / distance
                ax, ay = ax - push * dx, ay - push * dy
        world.velocity[i, 0] = 0.8 * world.velocity[i, 0] + ax
        world.velocity[i, 1] = 0.8 * world.velocity[i, 1] + ay
    world.position[:] = (world.position + world.velocity) % SIZE


def render(world):
    picture = Image.new("RGB", (SIZE, SIZE), "darkolivegreen")
    for kind, centre in zip(world.kind, world.position):
        ImageDraw.Draw(picture).ellipse([*(centre - RADIUS), *(centre + RADIUS)], COLOURS[kind])
    return picture


@host
def frame(world, plans):
    with launch() as job:
        for i in parallel_loop(len(plans)):
            plans[i] = strategy(world, i)
    picture = render(world)  # It only reads the world, as the job does.
    job.wait()
    move(world, plans)
    return picture


def play(creatures, frames):
    rng = np.random.default_rng(0)
    kind = np.where(rng.random(creatures) < 0.15, WOLF, SHEEP)
    world = World(kind, rng.uniform(0, SIZE, (creatures, 2)), np.zeros((creatures, 2)))
    plans = np.empty((creatures, 2))
    return world, [frame(world, plans) for _ in range(frames)]


def main(folder="."):
    world, pictures = play(60, 40)
    with offload.use("python"):
        expected, _ = play(60, 40)
    np.testing.assert_array_equal(world.position, expected.position)
    pictures[0].save(Path(folder, "game_frame.gif"), save_all=True, append_images=pictures[1:], duration=60, loop=0)
    print(f"{len(pictures)} frames, the same as in plain Python")


if __name__ == "__main__":
    main(*sys.argv[1:])
