"""`profile`: what ran where and when, as records, a table, a Chrome trace and advice."""

import json
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal

from offload.errors import NOWHERE, Span
from offload.runtime.ordering.attention import REASONS

Kind = Literal["call", "task", "loop", "host", "library", "kernel", "transfer", "compile"]

# Fewer needless transfers than this are not worth a word.
_OFTEN = 3


@dataclass(frozen=True)
class Record:
    """One run of a node, a kernel, a transfer or the compiler. Times are in seconds since the profile began.

    `lane` is the thread or the stream. `bytes` counts the transfers that the node caused, those of its parts too.
    `path` names the nodes round it, from the call down. A transfer has its array's name, and its destination as
    `device`; it is `unchanged` if these very bytes were on that device before.
    """

    name: str
    kind: Kind
    device: str
    lane: str
    start: float
    end: float
    span: Span = NOWHERE
    path: tuple[str, ...] = ()
    bytes: int = 0
    unchanged: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def overlaps(self, other: "Record") -> bool:
        return self.start < other.end and other.start < self.end


class Profile:
    """The records of the calls and jobs made inside `with profile()`. A job's arrive when it ends.

    Example:
        with profile() as measured:
            section(lambda a: a.sum())(np.ones(8))
        [call] = measured.select("call")
        print(call.seconds)
    """

    def __init__(self, inner_loops: bool = False) -> None:
        # It counts only for code that is first profiled here.
        self.inner_loops = inner_loops
        self._began = now()
        self._records: list[Record] = []
        # The checksum of each host array, by address and size, when it last went to or came from each device.
        self._checksums: dict[tuple[str, int, int], int] = {}
        # Runs of nodes for which a call's log had no room.
        self.dropped = 0

    def add(self, records: Iterable[Record]) -> None:
        """Takes times as `now` gives them."""
        self._records += [replace(r, start=r.start - self._began, end=r.end - self._began) for r in records]

    def was_there(self, device: str, address: int, nbytes: int, checksum: int) -> bool:
        """Note what host memory held when it went to or came from a device. Whether it was the same last time."""
        last, self._checksums[device, address, nbytes] = self._checksums.get((device, address, nbytes)), checksum
        return last == checksum

    @property
    def records(self) -> list[Record]:
        """In the order in which they began."""
        return sorted(self._records, key=lambda record: (record.start, -record.end))

    def select(self, kind: Kind | None = None, name: str | None = None) -> list[Record]:
        return [record for record in self.records if kind in (None, record.kind) and name in (None, record.name)]

    @property
    def advice(self) -> list[str]:
        again = Counter((r.name, r.device) for r in self._records if r.unchanged)
        return [
            f"`{name}` went to the device {count} times unchanged: use `to_device({name}, {device!r})`"
            for (name, device), count in again.most_common()
            if count >= _OFTEN
        ] + list(self._back_and_forth())

    def _back_and_forth(self) -> Iterator[str]:
        calls = Counter(record.name for record in self._records if record.kind == "call")
        fetched = (r for r in self._records if r.kind == "transfer" and r.device == "cpu")
        for (name, path), count in Counter((r.name, r.path) for r in fetched).most_common():
            if count >= _OFTEN * calls[path[0]]:
                yield (
                    f"`{name}` came back from the device {count} times for `{path[-1]}`:"
                    " run the nodes that use it on one target, or less often"
                )

    def __rich__(self) -> Any:
        from rich.console import Group
        from rich.filesize import decimal
        from rich.table import Column, Table
        from rich.text import Text

        numbers = (Column(title, justify="right") for title in ("runs", "total ms", "mean ms", "moved"))
        table = Table("node", "kind", "device", *numbers, "where", box=None, pad_edge=False)
        for runs in self._rows():
            first, total, moved = runs[0], 1e3 * sum(r.seconds for r in runs), sum(r.bytes for r in runs)
            name = Text("  " * len(first.path) + first.name)
            device = f"to {first.device}" if first.kind == "transfer" else first.device
            figures = str(len(runs)), f"{total:.3f}", f"{total / len(runs):.3f}", decimal(moved) if moved else ""
            place = "" if first.span is NOWHERE else f"{os.path.basename(first.span.file)}:{first.span.line}"
            table.add_row(name, first.kind, device, *figures, Text(place))
        notes = self.advice + [f"{self.dropped} runs of nodes in long calls are not listed"] * bool(self.dropped)
        return Group(table, *map(Text, notes))

    def _rows(self) -> list[list[Record]]:
        """The runs of each node, with every node below the one round it."""
        rows: defaultdict[tuple[object, ...], list[Record]] = defaultdict(list)
        ranks: dict[tuple[str, ...], int] = {}
        for record in self.records:
            rows[record.path, record.name, record.kind, record.device].append(record)
            ranks.setdefault((*record.path, record.name), len(ranks))

        def place(runs: list[Record]) -> tuple[object, ...]:
            path = (*runs[0].path, runs[0].name)
            return runs[0].kind != "compile", [ranks.get(path[: k + 1], 0) for k in range(len(path))]

        return sorted(rows.values(), key=place)

    def __str__(self) -> str:
        from rich.console import Console

        console = Console(width=160, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self)
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    __repr__ = __str__

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Chrome trace, which Perfetto and `chrome://tracing` open."""
        records = self.records
        lanes = {lane: number for number, lane in enumerate(dict.fromkeys(record.lane for record in records))}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": number, "args": {"name": lane}}
            for lane, number in lanes.items()
        ]
        for record in records:
            details = {"device": record.device, "bytes": record.bytes, "where": str(record.span)}
            event = {"ph": "X", "name": record.name, "cat": record.kind, "pid": 0, "tid": lanes[record.lane]}
            events.append({**event, "ts": 1e6 * record.start, "dur": 1e6 * record.seconds, "args": details})
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events, "displayTimeUnit": "ms"}, file)


OPEN: ContextVar[tuple[Profile, ...]] = ContextVar("offload profiles", default=())


def profile() -> AbstractContextManager[Profile]:
    """Record the calls and jobs that this thread or async task makes inside the block.

    Example:
        with profile() as measured:
            section(lambda a: a.sum())(np.ones(8))
        print(measured)
    """
    return opened(Profile())


@contextmanager
def opened(profile: Profile) -> Iterator[Profile]:
    token = OPEN.set((*OPEN.get(), profile))
    REASONS.add(profile)
    try:
        yield profile
    finally:
        REASONS.discard(profile)
        OPEN.reset(token)


def now() -> float:
    """By the clock that native code and devices report in."""
    return time.perf_counter_ns() / 1e9


def lane_of(thread: int | None = None) -> str:
    """Native code knows only the low half of a thread's number."""
    return f"thread {(threading.get_ident() if thread is None else thread) & 0xFFFFFFFF:x}"


@contextmanager
def timing(name: str, kind: Kind, device: str, span: Span) -> Iterator[None]:
    start = now()
    try:
        yield
    finally:
        for profile in OPEN.get():
            profile.add([Record(name, kind, device, lane_of(), start, now(), span)])
