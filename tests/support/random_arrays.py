"""Random programs of array statements, dense in the overlaps and reuses that fusion must respect.

They work on integers, so that any two results must be equal.
`python tests/support/random_arrays.py FIRST LAST [TARGET]`
tries a range of seeds.
"""

import random

from snippets import try_seeds

PRELUDE = """\
p = (s * 9).astype(np.int64)
q = (r * 9).astype(np.int64)
v = counts[:5] + np.arange(5)
k = counts[0] % 2 + 1
"""
# Slices of an axis of length 5, by how long they are. `k` is 1 or 2, and known only at run time.
SLICES = {5: [":", ":", ":", "::-1"], 4: ["1:", ":-1", "1:", ":-1", ":0:-1"], 3: ["1:-1", "2:", ":-2", "::2", "k:k+3"]}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.matrices, self.vectors, self.indices = ["p", "q"], ["v"], ["0", "-1", "k"]
        self.count = 0

    def pick(self, *options):
        return self.random.choice(options)

    def view(self, shape):
        cuts = [self.pick(*SLICES[n]) for n in shape]
        matrix, index = self.pick(*self.matrices), self.pick(*self.indices)
        if len(shape) == 2:
            return f"{matrix}{self.pick('', '', '', '.T')}[{cuts[0]}, {cuts[1]}]"
        vector = f"{self.pick(*self.vectors)}[{cuts[0]}]"
        return self.pick(vector, vector, f"{matrix}[{index}, {cuts[0]}]", f"{matrix}[{cuts[0]}, {index}]")

    def array(self, shape, depth):
        def sub(shape=shape):
            return self.array(shape, depth - 1)

        ways = [
            lambda: f"({sub()} {self.pick('+', '-', '*', '^')} {sub()})",
            lambda: f"({sub()} {self.pick('+', '*')} {self.number(depth - 1)})",
            lambda: f"({sub()} // 3)",
            lambda: f"np.where({sub()} > 2, {sub()}, 1)",
            lambda: self.pick("{}.copy()", "np.roll({}, k, -1)", "np.cumsum({}, -1)", "np.zeros_like({})").format(
                sub()
            ),
        ]
        if len(shape) == 2:
            ways += [
                lambda: f"({sub()} - {sub(shape[1:])})",
                lambda: f"({sub(shape[:1])}[:, None] + {sub()})",
                lambda: f"({sub()} - {sub()}.max(axis=1, keepdims=True))",
            ]
        else:
            ways += [
                lambda: self.pick("{}.sum(1)", "{}.argmin(1)", "{}.T.min(0)").format(sub((*shape, 5))),
                lambda: f"({sub((*shape, 4))} @ {sub((4,))})",
                lambda: f"{sub((5,))}[{sub()} % 5]",
            ]
        return self.view(shape) if depth <= 0 or self.random.random() < 0.25 else self.pick(*ways)()

    def number(self, depth):
        element = f"{self.pick(*self.matrices)}[{self.pick(*self.indices)}, 2]"
        return self.pick("2", element, element, f"{self.array(self.shape(), depth - 1)}.sum()")

    def shape(self):
        return tuple(self.pick(5, 5, 5, 4, 3) for _ in range(self.pick(1, 2, 2)))

    def statement(self, depth):
        shape, kind = self.shape(), self.random.random()
        if kind < 0.35:
            names = self.matrices if len(shape) == 2 else self.vectors
            value, name = self.array((5,) * len(shape), 2), self.pick(*names, *[self.fresh()] * 3)
            names += [name] * (name not in names)
            return [f"{name} = {value}"]
        if kind < 0.7 or not depth:
            return [f"{self.view(shape)} {self.pick('=', '=', '+=', '-=')} {self.array(shape, self.pick(0, 1, 2))}"]
        if kind < 0.8:
            return self.masked(shape)
        return self.compound(depth)

    def masked(self, shape):
        mask, value = self.fresh(), self.fresh()
        lines = [f"{mask} = {self.array(shape, 1)} % 3 > 0"]
        lines += [f"{value} = {self.view(shape)}[{mask}] * {self.number(0)} - {self.view(shape)}[{mask}]"]
        between = (
            [f"{value}[:1] = 7"],
            [f"{value} += 1"],
            [f"{mask}[:] = {mask}[::-1]"],
            [f"{value} = {value}[::-1] * 1"],
        )
        lines += self.pick(*between, None, None) or self.statement(0)
        lines += [f"{self.view(shape)}[{mask}] {self.pick('=', '+=')} {value}"]
        return lines + [f"v[0] += {value}.sum()"] * self.pick(0, 1)

    def compound(self, depth):
        outer = list(self.matrices), list(self.vectors), list(self.indices)
        index = self.fresh()
        heading = self.pick(f"for {index} in range(5):", f"for {index} in range(k):", f"if {self.number(0)} % 2:")
        self.indices += [index] * 3 * heading.startswith("for")
        body = [line for _ in range(self.pick(1, 2, 3)) for line in self.statement(depth - 1)]
        self.matrices, self.vectors, self.indices = outer
        return [heading, *(f"    {line}" for line in body)]

    def fresh(self):
        self.count += 1
        return f"u{self.count}"


def program(seed):
    writer = Writer(seed)
    lines = [line for _ in range(writer.pick(3, 5, 8)) for line in writer.statement(2)]
    kept = [name for name in writer.matrices + writer.vectors if name in "pqv" or writer.pick(True, False, False)]
    return PRELUDE + "\n".join(lines) + "\n" + ", ".join(kept)


if __name__ == "__main__":
    try_seeds(program)
