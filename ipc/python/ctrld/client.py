"""One loop of a running daemon."""
import contextlib
import ctypes
import json
import math
import os
import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy
from numpy.typing import ArrayLike, NDArray

from .events import Event, EventLog
from .library import BadInput, Connection, Disconnected, Trajectory, encode
from .samples import HEAD_UNITS, LossWarning, Reader, Samples

TIMEOUT = 5.0  # s, for a reply
LONG_TIMEOUT = 120.0  # s, for one that may need a new controller or a certificate
SLICE = 0.02  # s between visits to the ring


def plain(value: Any) -> Any:
    """What JSON lacks: paths, and NumPy's arrays and numbers."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        return value.tolist()
    raise BadInput(f"{value!r} cannot be the value of a setting")


def assignments(settings: Mapping[str, object]) -> list[str]:
    """KEY=VALUE with YAML values, of which JSON is a part."""
    return [f"{key}={json.dumps(value, default=plain, ensure_ascii=False)}"
            for key, value in settings.items()]


class Client:
    """Connects to `socket` (by default as ctrlctl does) and follows `loop`, which may be left out
    if the daemon runs only one. For one thread at a time, but any may call status() and stop()."""

    def __init__(self, socket: str | os.PathLike[str] | None = None,
                 loop: str | None = None) -> None:
        self._socket = None if socket is None else os.path.abspath(socket)
        self._holder: Connection | None = None
        members = {"request": "status"} if loop is None else {"request": "status", "loop": loop}
        connection = Connection(self._socket, TIMEOUT)
        status, *others = loops = connection.request(members)["loops"]
        if others:
            raise BadInput("the daemon runs several loops; choose one with loop=: "
                           + ", ".join(each["name"] for each in loops))
        self.name: str = status["name"]
        self.rate: float = status["rate"]
        self.states = tuple[str, ...](status["state"])
        self.inputs = tuple[str, ...](status["input"])
        self._anchor, self._anchor_lock = connection, threading.RLock()
        self._reader = Reader(self._connect(TIMEOUT), self.name)
        self._held = self._reader.join([])  # read from the ring, but not yet handed over
        self._log = EventLog(Reader(self._connect(TIMEOUT), self.name), status,
                             self.request("events")["next"])
        self._log.skim()
        self.units = {**HEAD_UNITS, **self._reader.units}

    def close(self) -> None:
        """Latched setpoints stay, and a stream expires."""
        self.release()
        self._reader.connection.close()
        self._log.reader.connection.close()
        with self._anchor_lock:
            self._anchor.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _connect(self, timeout: float) -> Connection:
        """Another connection to the same daemon. While the first one lives, no other daemon can
        have taken the socket, so a script never goes on to command a rig that has restarted."""
        connection = Connection(self._socket, timeout)
        with self._anchor_lock:
            self._anchor.call("request", json.dumps(self._members("status")).encode(), None)
        return connection

    def _members(self, request: str, **members: Any) -> dict[str, Any]:
        return {"request": request, "loop": self.name, **members}

    # ---- Commands. Those that return a number return the tick in which they took effect. ----

    def request(self, name: str, timeout: float = LONG_TIMEOUT, **members: Any) -> dict[str, Any]:
        """Any request of the control protocol, on a connection of its own."""
        with contextlib.closing(self._connect(timeout)) as connection:
            return connection.request(self._members(name, **members))

    def status(self) -> dict[str, Any]:
        return dict(self.request("status", TIMEOUT)["loops"][0])

    def arm(self) -> int:
        return int(self.request("arm")["tick"])

    def disarm(self) -> int:
        return int(self.request("disarm", TIMEOUT)["tick"])

    def stop(self) -> None:
        """The emergency stop of this loop. It waits for no other call, and reaches a restarted
        daemon too."""
        with contextlib.closing(Connection(self._socket, TIMEOUT)) as connection:
            connection.request(self._members("stop"))

    def reset(self) -> int:
        return int(self.request("reset")["tick"])

    def tune(self, settings: Mapping[str, object] | None = None, /, **more: object) -> int:
        """Changes live parameters, all in one tick. Dotted keys go in the mapping."""
        return int(self.request("tune", settings=assignments({**(settings or {}), **more}),
                                directory=os.getcwd())["tick"])

    def load(self, plugin: str | os.PathLike[str], settings: Mapping[str, object] | None = None, /,
             **more: object) -> int:
        """Swaps the controller. The settings are its whole block."""
        where = plugin if isinstance(plugin, str) else os.path.abspath(plugin)
        return int(self.request("load", plugin=where, directory=os.getcwd(),
                                settings=assignments({**(settings or {}), **more}))["tick"])

    def rollback(self) -> int:
        return int(self.request("rollback")["tick"])

    def events(self) -> list[Event]:
        """The changes since the last call, or since connecting, oldest first."""
        place: dict[str, Any] = {"from": self._log.next}
        return self._log.take(self.request("events", **place), self.status())

    # ---- Samples ----

    def read(self, timeout: float = 0.0) -> Samples:
        """Every tick since the last one handed over. With none, waits up to `timeout` s for one."""
        if not self._held:
            self._wait(timeout)
        return self._warn_of_loss(self._gather())

    def latest(self, timeout: float = math.inf) -> dict[str, Any]:
        """The newest tick, passing over older ones. With none unread, waits for the next; the
        result is empty if `timeout` s go by first."""
        self._held = self._reader.join([])
        self._wait(timeout)
        samples = self._reader.newest()
        return {name: array[0].item() for name, array in samples.items()} if samples else {}

    def record(self, duration: float, start: int | None = None) -> Samples:
        """The ticks of `duration` s on the loop's clock, from now or from the tick `start`, which
        must not have been handed over yet. Earlier ticks are passed over."""
        if not 0 < duration < math.inf:
            raise BadInput("the duration must be finite and above 0")
        if start is None:
            status = self.status()
            start = status["ticks"] + status["missed"]
        return self._collect([], start, start + max(1, round(duration * self.rate)))

    def _wait(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._reader.connection.call("wait", timeout):
            if (timeout := deadline - time.monotonic()) <= 0:
                break

    def _gather(self) -> Samples:
        held, self._held = self._held, self._reader.join([])
        with contextlib.suppress(Disconnected):  # raised below, once nothing is left to hand over
            self._log.skim()
            if held:
                return self._reader.join([held, self._reader.read()])
        return held or self._reader.read()

    def _collect(self, parts: list[Samples], start: int, end: int) -> Samples:
        """Reads on to the tick `end`, and returns those from `start` up to it."""
        while not (parts and parts[-1] and parts[-1].heads["tick"][-1] >= end - 1):
            if parts:
                time.sleep(min(SLICE, (end - start) / self.rate))
            parts.append(self._gather())
        wanted, self._held = self._reader.join(parts).cut(start, end)
        return self._warn_of_loss(wanted, depth=4)

    @staticmethod
    def _warn_of_loss(samples: Samples, depth: int = 3) -> Samples:
        if samples.lost:
            warnings.warn(f"{samples.lost} samples were overwritten before they were read",
                          LossWarning, stacklevel=depth)
        return samples

    # ---- Setpoints ----

    def set(self, values: Mapping[str, float] | None = None, /, **more: float) -> int:
        """Latches setpoints, all in one tick: they hold whatever becomes of this program."""
        pairs = [f"{name}={float(value)!r}" for name, value in {**(values or {}), **more}.items()]
        if self._holder is None:
            return int(self.request("set", values=pairs)["tick"])
        return int(self._holder.request(self._members("set", values=pairs))["tick"])

    def stream(self, values: Mapping[str, float], expiry: float | None = None) -> None:
        """Sends setpoints through shared memory, taking the lease until release(). Unless more
        follow within `expiry` s, the loop runs the rig's expiry action."""
        numbers = (ctypes.c_double * len(values))(*values.values())
        self._lease().call("stream", len(values), self._find(values), numbers, self._expiry(expiry))

    def follow(self, times: ArrayLike, values: Mapping[str, ArrayLike],
               expiry: float | None = None) -> Samples:
        """Streams a trajectory, linear between its points, in step with the loop's ticks; latches
        its last point; and returns its ticks. `times` are seconds from now."""
        instants = numpy.array(times, dtype=float)
        columns = [numpy.asarray(column, dtype=float) for column in values.values()]
        if instants.ndim != 1 or not columns or any(c.shape != instants.shape for c in columns):
            raise BadInput("a trajectory is a list of times, and for each state as many values")
        table = numpy.ascontiguousarray(numpy.column_stack(columns))
        borrowed = self._holder is None
        try:
            states = self._find(values)
            return self._follow(Trajectory(len(columns), len(instants), ctypes.addressof(states),
                                           instants.ctypes.data, table.ctypes.data,
                                           self._expiry(expiry)), instants)
        finally:
            if borrowed:
                self.release()

    def release(self) -> None:
        """Gives up the lease, so that others may send setpoints."""
        if self._holder is not None:
            self._holder.close()
            self._holder = None

    def _follow(self, trajectory: Trajectory, times: NDArray[numpy.float64]) -> Samples:
        holder = self._lease()
        parts = [self._gather()]  # a long backlog must not be copied against the expiry
        start = ctypes.c_uint64()
        holder.call("follow_begin", ctypes.byref(trajectory), ctypes.byref(start))
        while not holder.call("follow", SLICE):
            parts.append(self._gather())
        end = start.value + math.ceil(times[-1] * self.rate * (1 - 1e-14)) + 1
        return self._collect(parts, start.value, end)

    def _lease(self) -> Connection:
        if self._holder is None:
            connection = self._connect(TIMEOUT)
            connection.call("attach", encode(self.name))
            connection.call("lease", encode(self.name))
            self._holder = connection
        return self._holder

    def _find(self, names: Iterable[str]) -> "ctypes.Array[ctypes.c_int]":
        states = [self._lease().call("state_find", encode(name)) for name in names]
        return (ctypes.c_int * len(states))(*states)

    def _expiry(self, expiry: float | None) -> float:
        return max(0.25, 3 / self.rate) if expiry is None else expiry
