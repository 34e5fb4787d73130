"""Live-variable analysis of Python syntax: which reads may still see the value that a variable has at some point.

    s = 0               # live after it: `a`, `s`
    for x in a:         # live at its head: `s`
        s += x
    return s

What is live at the start of some statements is what they need from outside (their upward-exposed uses). A variable
that is live at their end and not at their start is assigned on every path through them.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from offload.rewrite.source.scopes import COMPREHENSIONS, NESTED_SCOPES, Names, bound_names, jumps_out, reads

# For each live variable, the reads that may come next.
Live = Mapping[str, frozenset[ast.AST]]

# Stands for a read by whatever follows the statements.
_LATER = frozenset[ast.AST]({ast.Pass()})


class Liveness:
    """Solved at the `start` of `body`, `after` each statement, and at the `head` of each trip round a loop or handler.

    The variables `at_end` are live wherever control leaves `body`, other than by an exception.
    """

    def __init__(self, body: Sequence[ast.stmt], at_end: Iterable[str] = ()) -> None:
        self.after: dict[ast.stmt, Live] = {}
        self.head: dict[ast.stmt, Live] = {}
        self._at_end: Live = dict.fromkeys(at_end, _LATER)
        self._at_break: Live = self._at_end
        self._at_continue: Live = self._at_end
        self._at_raise: Live = {}
        self._steps: dict[ast.AST, tuple[Live, Names]] = {}
        self._trips: dict[ast.stmt, Live] = {}
        self.start = self._block(body, self._at_end)

    def reads(self, node: ast.AST) -> Iterable[tuple[str, ast.AST]]:
        """The variables that an expression or a simple statement reads, and where."""
        return ((name.id, name) for name in reads(node))

    def swallows_errors(self, item: ast.withitem) -> bool:
        called = getattr(item.context_expr, "func", None)
        return getattr(called, "id", getattr(called, "attr", None)) not in ("task", "section", "launch", "errstate")

    @property
    def exposed(self) -> dict[str, list[ast.AST]]:
        """The reads that may see a value from before `body`, in source order."""
        found = {name: sorted(places - _LATER, key=start_of) for name, places in self.start.items() if places != _LATER}
        return dict(sorted(found.items(), key=lambda entry: (start_of(entry[1][0]), entry[0])))

    @property
    def assigned(self) -> Names:
        """Those of `at_end` that every path assigns."""
        return frozenset(name for name in self._at_end if _LATER.isdisjoint(self.start.get(name, ())))

    def _block(self, body: Sequence[ast.stmt], live: Live) -> Live:
        for stmt in reversed(body):
            self.after[stmt] = live = _union(live, self._at_raise)
            live = self._statement(stmt, live)
        return _union(live, self._at_raise)

    def _statement(self, stmt: ast.stmt, live: Live) -> Live:
        match stmt:
            case ast.If(test, body, orelse):
                return self._before([test], _union(self._block(body, live), self._block(orelse, live)))
            case ast.For(target, items) | ast.AsyncFor(target, items):
                return self._before([items], self._loop(stmt, [], [target], live))
            case ast.While(test):
                return self._loop(stmt, [test], [], live)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                caught = live if any(map(self.swallows_errors, items)) else {}
                return self._before(items, self._guarded(body, live, caught))
            case ast.Try() | ast.TryStar():
                return self._try(stmt, live)
            case ast.Match(subject, cases):
                rest = live
                for case in reversed(cases):
                    taken = self._block(case.body, live)
                    taken = self._before([case.guard], _union(taken, rest)) if case.guard else taken
                    always = isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern
                    rest = _union(self._before([case.pattern], taken), {} if always else rest)
                return self._before([subject], rest)
            case ast.Break():
                return self._at_break
            case ast.Continue():
                return self._at_continue
            case ast.Return() | ast.Raise():
                return self._before([stmt], self._at_end if isinstance(stmt, ast.Return) else {})
            case ast.AnnAssign(value=None):
                return live
        return self._before([stmt], live)

    def _loop(
        self, loop: ast.For | ast.AsyncFor | ast.While, test: list[ast.expr], target: list[ast.expr], live: Live
    ) -> Live:
        outer = self._at_break, self._at_continue
        if loop not in self._trips:
            # What a trip reads before it writes does not depend on what follows, so there is no need to iterate.
            self._at_break = self._at_continue = {}
            self._trips[loop] = self._before(target, self._block(loop.body, {}))
            self._at_break, self._at_continue = outer
        head = self.head[loop] = self._before(test, _union(self._trips[loop], live, self._block(loop.orelse, live)))
        self._at_break, self._at_continue = live, head
        self._block(loop.body, head)
        self._at_break, self._at_continue = outer
        return head

    def _try(self, stmt: ast.Try | ast.TryStar, live: Live) -> Live:
        final = self._block(stmt.finalbody, {})
        live, beyond = self._block(stmt.finalbody, live), live
        if jumps_out([*stmt.body, *stmt.handlers, *stmt.orelse]):
            self._block(stmt.finalbody, _union(beyond, self._at_break, self._at_continue))
        handlers = (
            self._before([handler.type] if handler.type else [], _without(body, {handler.name}))
            for handler in stmt.handlers
            for body in [self._guarded(handler.body, live, final)]
        )
        caught = self.head[stmt] = _union(final, self._at_raise, *handlers)
        return self._guarded(stmt.body, self._guarded(stmt.orelse, live, final), caught)

    def _guarded(self, body: Sequence[ast.stmt], live: Live, caught: Live) -> Live:
        """A block that may go on, at any point, to where `caught` is live."""
        outer, self._at_raise = self._at_raise, _union(self._at_raise, caught)
        live, self._at_raise = self._block(body, live), outer
        return live

    def _before(self, nodes: Sequence[ast.AST], live: Live) -> Live:
        for node in reversed(nodes):
            if node not in self._steps:
                self._steps[node] = self._step(node)
            used, killed = self._steps[node]
            live = _union(_without(live, killed), used)
        return live

    def _step(self, node: ast.AST) -> tuple[Live, Names]:
        """What a node with no statement in it needs, and what it is sure to assign."""
        sure = list(_always_run(node))
        named = {part.target.id: part for part in sure if isinstance(part, ast.NamedExpr)}
        used: dict[str, frozenset[ast.AST]] = {}
        for name, place in self.reads(node):
            if name not in named or start_of(place) < end_of(named[name]):
                used[name] = used.get(name, frozenset()) | {place}
        return used, bound_names(part for part in sure if isinstance(part, _BINDERS))


_BINDERS = (ast.Name, ast.alias, ast.MatchAs, ast.MatchStar, *NESTED_SCOPES)


def _always_run(node: ast.AST) -> Iterator[ast.AST]:
    """The parts that no short circuit skips."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        match node:
            case ast.BoolOp(values=[first, *_]) | ast.IfExp(test=first):
                pending.append(first)
            case ast.Compare(left, _, [right, *_]):
                pending += left, right
            case _ if not isinstance(node, (ast.Assert, *COMPREHENSIONS, *NESTED_SCOPES)):
                pending += ast.iter_child_nodes(node)


def start_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _without(live: Live, names: Set[str | None]) -> Live:
    return {name: places for name, places in live.items() if name not in names} if names else live


def _union(first: Live, *others: Live) -> Live:
    for other in filter(None, others):
        new = {name: places for name, places in other.items() if first.get(name) is not places}
        first = {**first, **{name: places.union(first.get(name, ())) for name, places in new.items()}}
    return first
