"""A ray tracer in ordinary classes: operators on a vector type, and virtual methods over a list of mixed shapes.

python examples/ray_tracer.py [FOLDER]
"""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offload import parallel_loop, section

NEAR = 1e-6
BOUNCES = 4


class Vector(NamedTuple):
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self):
        return self * (1.0 / math.sqrt(self @ self))


@dataclass
class Ball:
    centre: Vector
    radius: float
    paint: Vector
    shine: float

    def distance(self, start, heading):
        to_centre = self.centre - start
        along = to_centre @ heading
        square = self.radius * self.radius - to_centre @ to_centre + along * along
        return along - math.sqrt(square) if square > 0.0 else math.inf

    def surface(self, point):
        return (point - self.centre).unit(), self.paint


@dataclass
class Tiles:
    shine: float

    def distance(self, start, heading):
        return -start.y / heading.y if heading.y < -NEAR else math.inf

    def surface(self, point):
        grey = 0.9 if (math.floor(point.x) + math.floor(point.z)) % 2 else 0.25
        return Vector(0.0, 1.0, 0.0), Vector(grey, grey, grey)


@dataclass
class Scene:
    shapes: list
    eye: Vector
    sun: Vector

    def hit(self, start, heading):
        """The distance to the first shape on the way, and its index or -1."""
        nearest, which = math.inf, -1
        for k, shape in enumerate(self.shapes):
            distance = shape.distance(start, heading)
            if NEAR < distance < nearest:
                nearest, which = distance, k
        return nearest, which

    def colour(self, heading):
        start, seen, share = self.eye, Vector(0.0, 0.0, 0.0), 1.0
        for _ in range(BOUNCES):
            distance, which = self.hit(start, heading)
            if which < 0:
                return seen + Vector(0.7 - 0.5 * heading.y, 0.8 - 0.4 * heading.y, 1.0) * share
            shape, start = self.shapes[which], start + heading * distance
            normal, paint = shape.surface(start)
            light = 0.2 if self.hit(start, self.sun)[1] >= 0 else 0.2 + 0.8 * max(normal @ self.sun, 0.0)
            seen += paint * (share * light * (1.0 - shape.shine))
            share *= shape.shine
            heading -= normal * (2.0 * (heading @ normal))
        return seen

    @section
    def render(self, height, width):
        image = np.empty((height, width, 3), np.uint8)
        for row, column in parallel_loop((height, width)):
            heading = Vector((column - width / 2) / height, 0.25 - row / height, 1.0).unit()
            for channel, value in enumerate(self.colour(heading)):
                image[row, column, channel] = int(255 * math.sqrt(min(value, 1.0)))
        return image


def scene(balls):
    rng = np.random.default_rng(3)
    shapes = [Tiles(0.25)]
    for k in range(balls):
        radius, angle = rng.uniform(0.35, 0.8), 2.4 * k
        centre = Vector(math.sqrt(k) * math.cos(angle), radius, 8 + math.sqrt(k) * math.sin(angle))
        shapes.append(Ball(centre, radius, Vector(*rng.uniform(0.05, 1, 3).tolist()), rng.uniform(0.05, 0.6)))
    return Scene(shapes, Vector(0.0, 2.5, 0.0), Vector(-0.6, 1.0, -0.5).unit())


def main(folder="."):
    from PIL import Image

    world = scene(14)
    np.testing.assert_array_equal(world.render(40, 60), world.render.on("python")(40, 60))
    Image.fromarray(world.render(600, 900)).save(Path(folder, "ray_tracer.png"))
    print("a small picture is the same as in plain Python; the large one is in ray_tracer.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
