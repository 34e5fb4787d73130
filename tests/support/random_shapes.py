"""Random programs that reshape, join and mask arrays whose lengths only the call knows, and may be 0 or 1.

They work on integers, so that any two results must be equal.
`python tests/support/random_shapes.py FIRST LAST [TARGET]` tries a range of seeds.
"""

import random

from snippets import try_seeds

PRELUDE = """\
d, e, g = {}, {}, {}
p = (long[: d * e * g] * 9).astype(np.int64)
q = (long[-d * e * g - 1 : -1] * 9).astype(np.int64)
"""
# `n` is 3.
LENGTHS = ["n - 2", "n - 1", "n", "n + 4", "2 * n + 5", "2 ** (n - 1)", "2", "2", "3"]


class Writer:
    """Every array is a vector of `d * e * g` elements between one operation and the next."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names, self.count = ["p", "q"], 0

    def pick(self, *options):
        return self.random.choice(options)

    def shape(self):
        a, b, c = self.random.sample("deg", 3)
        return self.pick([a, b, c], [a, b, c], [f"{a} * {b}", c], [a, f"{b} * {c}"])

    def shaped(self, vector, shape):
        return f"{vector}.reshape({', '.join(shape)})"

    def vector(self, depth):
        def sub():
            return self.vector(depth - 1)

        shape, flat = self.shape(), self.pick(".reshape(-1)", ".ravel()", ".reshape(d * e * g)")
        order = self.random.sample(range(len(shape)), len(shape))
        part, matrix = f"[: ({') * ('.join(shape[1:])})]", [shape[0], " * ".join(shape[1:])]
        small = f"(np.arange({shape[0]})[:, None] - 2 * np.arange({shape[0]}))"

        def turned():
            return f"{self.shaped(sub(), shape)}.transpose({order})"

        ways = [
            lambda: f"({sub()} {self.pick('+', '-', '*', '^')} {sub()})",
            lambda: turned() + flat,
            lambda: f"({turned()} + 1){flat}",
            lambda: self.shaped(turned(), self.shape()) + self.pick("", ".T", "[::-1]") + flat,
            lambda: f"({small} @ {self.shaped(self.pick(sub, turned)(), matrix)}){flat}",
            lambda: f"np.{self.pick('repeat', 'tile')}({sub()}{part}, {shape[0]})",
            lambda: f"np.roll({self.shaped(sub(), shape)}, n, {self.pick(0, -1)}){flat}",
            lambda: f"np.concatenate(({sub()}[n:], {sub()}[:n]))",
            lambda: f"np.hstack(({self.shaped(sub(), shape)}[:, 1:], {self.shaped(sub(), shape)}[:, :1])){flat}",
            lambda: f"np.pad({sub()}, 2)[1:-3]",
            lambda: f"np.concatenate(({sub()}[-2:], {sub()}, {sub()}[:1]))[1 : len(p) + 1]",
            lambda: f"({sub()} - {turned()}{flat}.{self.pick('sum()', 'max(initial=0)')})",
        ]
        return self.pick(*self.names) if depth <= 0 or self.random.random() < 0.2 else self.pick(*ways)()

    def statement(self, depth):
        name, other, kind = self.pick(*self.names), self.pick(*self.names), self.random.random()
        if kind < 0.25:
            value, name = self.vector(2), self.pick(name, self.fresh())
            self.names += [name] * (name not in self.names)
            return [f"{name} = {value}"]
        if kind < 0.5:
            return [f"{name}[:] {self.pick('=', '=', '+=')} {self.vector(self.pick(1, 2))}"]
        if kind < 0.65:
            view, first, second = self.fresh(), self.pick("0", "-1"), self.pick("0", "-1", "1:2")
            cut = self.pick("{}", ":, {}", "..., {}").format
            lines = [f"{view} = {self.shaped(name, self.shape())}", f"{view}_ = {view}[{cut(first)}] * 2"]
            return [*lines, f"{view}[{cut(first)}] += {view}[{cut('-1')}]", f"{view}[{cut(second)}] -= {view}_.sum()"]
        if kind < 0.75:
            rows, mixed = self.fresh(), self.fresh()
            lines = [f"{rows} = np.array([{name} * 2, {self.vector(1)}])", *self.pick([], [f"{other}[1:] = 3"])]
            lines += [
                f"{mixed} = {rows} + np.stack(({rows}[1] - {other}, {rows}[0]))",
                *self.pick([], [f"{rows}[0] = 1"]),
            ]
            return [*lines, f"{name}[:] = ({mixed} * {rows}[::-1]){self.pick('[1]', '.sum(0)', '[0, ::-1]')}"]
        return self.masked(name, other) if kind < 0.92 or not depth else self.compound(depth)

    def masked(self, name, other):
        mask, twin = (f"({self.pick(name, name, other)} % {self.pick(3, 3, 3, 4)} > 0)" for _ in range(2))
        kept, also = self.fresh(), self.fresh()
        between = self.pick([], [], [f"{name} += 1"], [f"{other}[:2] = 0"], [f"{name} = {name} + 1"])
        return self.pick(
            [f"{name}[{mask}] = {other}[{mask}] * 2 + {name}[{mask}]"],
            [
                f"{kept} = {other}[{mask}]",
                *between,
                f"{also} = {name}[{twin}]",
                f"q[:1] += {kept}[:5] @ {kept}[:5] + {also}[-3:].sum()",
            ],
            [f"{kept} = {other}[{mask}] + 1", *between, f"if len({kept}) == {twin}.sum(): {name}[{twin}] = {kept}"],
            [f"{name}[({other} % max(len(p), 1) - 1)[{mask}]] = 5"],
            [
                f"{kept}, {also} = {name}, {other}",
                "for _ in range(3):",
                f"    {kept}, {also} = {kept}[{kept} % 4 > 0] + 1, {also}[{kept} % {self.pick(4, 5)} > 0]",
                f"p[:1] += {kept}[::2].sum() + len({also})",
            ],
        )

    def compound(self, depth):
        names, heading = list(self.names), self.pick("for _ in range(n):", "if p.sum() % 2:")
        body = [line for _ in range(self.pick(1, 2)) for line in self.statement(depth - 1)]
        self.names = names
        return [heading, *(f"    {line}" for line in body)]

    def fresh(self):
        self.count += 1
        return f"u{self.count}"


def program(seed):
    writer = Writer(seed)
    lengths = [writer.pick(*LENGTHS * 4, "n - 3") for _ in range(3)]
    lines = [line for _ in range(writer.pick(1, 2, 3)) for line in writer.statement(1)]
    kept = [name for name in writer.names if name in "pq" or writer.pick(True, False)]
    return PRELUDE.format(*lengths) + "\n".join(lines) + "\n" + ", ".join(kept)


if __name__ == "__main__":
    try_seeds(program)
