"""A loop's ticks as NumPy arrays."""
from collections.abc import Iterator, Mapping
from typing import Any

import numpy
from numpy.typing import NDArray

from .library import Connection, Disconnected, encode, library

BLOCK = 1024  # samples that one call copies

# struct ctrld_sample. Ticks are signed here, so that their differences are.
HEAD = numpy.dtype([("tick", "i8"), ("time_ns", "i8"), ("missed", "u4"), ("latency_ns", "u4"),
                    ("compute_ns", "u4"), ("mode", "u1"), ("guarantee", "u1"), ("unused", "u2")])
HEAD_UNITS = {"tick": "", "time_ns": "ns", "missed": "", "latency_ns": "ns", "compute_ns": "ns",
              "mode": "", "guarantee": ""}


class LossWarning(UserWarning):
    """The loop overwrote samples before they were read."""


def word(member: str, code: int) -> str:
    """The name of a mode or of a guarantee."""
    return str(getattr(library(), f"ctrld_{member}_name")(int(code)).decode())


class Samples(Mapping[str, NDArray[Any]]):
    """Consecutive ticks: an array for each signal's name, and for each member of the ticks' heads.

    `count` is the number of ticks, and `lost` the number that were overwritten before or among
    them. `table` has the signals side by side, a row a tick."""

    def __init__(self, columns: dict[str, int], heads: NDArray[numpy.void],
                 table: NDArray[numpy.float64], lost: int) -> None:
        self._columns = columns
        self.heads = heads
        self.table = table
        self.count = len(heads)
        self.lost = lost

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self._columns:
            return self.table[:, self._columns[name]]
        if name not in HEAD_UNITS:
            raise KeyError(f"the loop has no signal {name!r}; it has {', '.join(self)}")
        if name not in ("mode", "guarantee"):
            return self.heads[name]
        codes = self.heads[name]
        words = [word(name, code) for code in range(int(codes.max(initial=0)) + 1)]
        return numpy.array(words).take(codes)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._columns, *HEAD_UNITS]))

    def __len__(self) -> int:
        return len({*self._columns, *HEAD_UNITS})

    def __bool__(self) -> bool:
        return self.count > 0

    def __repr__(self) -> str:
        return f"<Samples: {self.count} ticks of {len(self._columns)} signals, {self.lost} lost>"

    def cut(self, start: int, end: int) -> tuple["Samples", "Samples"]:
        """Those from the tick `start` up to `end`, and those after, each with its own loss. A tick
        that is neither there nor known to have been skipped by the loop counts as lost."""
        first, stop = numpy.searchsorted(self.heads["tick"], [start, end])
        ticks = self.heads["tick"][first:]
        covered = ticks - self.heads["missed"][first:]  # a sample stands for these up to its own

        def part(rows: slice, low: int, high: int) -> Samples:
            known = (ticks + 1).clip(low, high) - covered.clip(low, high)
            return Samples(self._columns, self.heads[rows], self.table[rows],
                           high - low - int(known.sum()))
        return (part(slice(first, stop), start, end),
                part(slice(stop, None), end, int(ticks.max(initial=end - 1)) + 1))


class Reader:
    """One place in a loop's state ring."""

    def __init__(self, connection: Connection, loop: str) -> None:
        connection.call("attach", encode(loop))
        self.connection = connection
        self.units = {connection.get("column_name", i).decode():
                      connection.get("column_unit", i).decode(errors="replace")
                      for i in range(connection.get("column_count"))}
        self._columns = {name: i for i, name in enumerate(self.units)}
        self._heads = numpy.empty(BLOCK, HEAD)
        self._table = numpy.empty((BLOCK, len(self.units)))
        self._lost = 0

    def join(self, parts: list[Samples]) -> Samples:
        return Samples(self._columns,
                       numpy.concatenate([self._heads[:0], *(part.heads for part in parts)]),
                       numpy.concatenate([self._table[:0], *(part.table for part in parts)]),
                       sum(part.lost for part in parts))

    def _take(self, function: str, *arguments: int) -> Samples:
        count = self.connection.call(function, self._heads.ctypes.data, self._table.ctypes.data,
                                     *arguments)
        before, self._lost = self._lost, self.connection.get("lost")
        return Samples(self._columns, self._heads[:count].copy(), self._table[:count].copy(),
                       self._lost - before)

    def newest(self) -> Samples:
        return self._take("read_newest")

    def read(self) -> Samples:
        """All that is unread. The daemon's end is raised only once nothing is left."""
        parts = [self._take("read_many", BLOCK)]
        try:
            while parts[-1].count == BLOCK:
                parts.append(self._take("read_many", BLOCK))
        except Disconnected:
            pass
        return parts[0] if len(parts) == 1 else self.join(parts)
