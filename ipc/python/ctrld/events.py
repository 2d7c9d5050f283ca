"""What has changed in a loop, and when."""
from dataclasses import dataclass
from typing import Any

import numpy

from .samples import Reader, word

# What the status tells, and the member of a sample's head that changes along with it.
COMPANIONS = {"alarm": "guarantee", "cause": "mode"}


@dataclass(frozen=True)
class Event:
    """At `tick`, or by then unless `exact`, the member `kind` of the status became `value`;
    or, for `tune`, those settings changed."""

    tick: int
    kind: str  # mode, guarantee, controller, tune, alarm or cause
    value: str | None
    exact: bool


class EventLog:
    """Finds events in the state ring, in the daemon's list, and by comparing statuses."""

    def __init__(self, reader: Reader, status: dict[str, Any], first: int) -> None:
        self.reader = reader
        self.next = first  # in the daemon's list
        self._known = {kind: status[kind] for kind in ("mode", "guarantee", *COMPANIONS)}
        self._events: list[Event] = []
        self._tick = -1  # the last that was seen

    def skim(self) -> None:
        """Notes the changes in the ring, before the loop overwrites them."""
        heads = (samples := self.reader.read()).heads
        if not samples:
            return
        joined = heads["tick"] - heads["missed"] - 1 == numpy.append(self._tick, heads["tick"][:-1])
        for kind in ("mode", "guarantee"):
            codes = heads[kind]
            for i in (0, *(numpy.flatnonzero(codes[1:] != codes[:-1]) + 1)):
                self._note(int(heads["tick"][i]), kind, word(kind, codes[i]), bool(joined[i]))
        self._tick = int(heads["tick"][-1])

    def take(self, listed: dict[str, Any], status: dict[str, Any]) -> list[Event]:
        """The events since the last call, given the reply to `events` and a status after it."""
        self.skim()
        self.next = listed["next"]
        for event in listed["events"]:
            if event["kind"] in COMPANIONS:
                self._note(event["tick"], event["kind"], event["value"], True)
            else:
                self._events.append(Event(event["tick"], event["kind"], event["value"], True))
        now = status["ticks"] + status["missed"] - 1
        for kind, companion in COMPANIONS.items():
            along = [event for event in self._events if event.kind == companion]
            # A refusal to arm gives a cause with no change of mode.
            if len(along) == 1 and along[0].tick <= now and status["mode"] != "disarmed":
                self._note(along[0].tick, kind, status[kind], along[0].exact)
            else:
                self._note(now, kind, status[kind], False)
        events, self._events = self._events, []
        return sorted(events, key=lambda event: event.tick)

    def _note(self, tick: int, kind: str, value: str | None, exact: bool) -> None:
        if value != self._known[kind]:
            self._known[kind] = value
            self._events.append(Event(tick, kind, value, exact))
