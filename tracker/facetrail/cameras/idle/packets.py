"""The books of a decoder that puts packets off: which it keeps, when they came, what it showed."""

import bisect
import math
import threading
import time
from collections import deque
from typing import NamedTuple

from facetrail.media.decoding import Packet

MOST_KEPT = 8_000_000  # bytes since a key frame
NAP = 0.15  # s between reads of an idle camera; waking for each packet costs a key frame


class Kept(NamedTuple):
    packet: Packet
    time: float
    arrived: float


class KeptPackets:
    """Those from which the decoder could start again, and those that it has yet to get."""

    def __init__(self) -> None:
        self.group: list[Kept] = []
        """From the last key frame on, or empty if that is too much to keep."""
        self.ended: list[Kept] = []
        """The group before."""
        self.owed: deque[Kept] = deque()
        self._bytes = 0

    def add(self, kept: Kept) -> None:
        self.owed.append(kept)
        self._bytes += kept.packet.size
        if kept.packet.is_keyframe:
            self.ended, self.group, self._bytes = self.group, [kept], 0
        elif self.group and self._bytes <= MOST_KEPT:
            self.group.append(kept)
        else:
            self.group = []


class Unshown:
    """The timestamps of the packets that have given no frame yet."""

    def __init__(self) -> None:
        self.spared = -math.inf
        """Before this one, pictures have been left out on purpose."""
        self.left_out: set[int] = set()
        """Nor are these to be decoded."""
        self._stamps: list[int] = []

    def add(self, stamp: int) -> None:
        bisect.insort(self._stamps, stamp)

    def __len__(self) -> int:
        return len(self._stamps)

    def __contains__(self, stamp: object) -> bool:
        return stamp in self._stamps

    def show(self, stamp: int) -> tuple[list[int], bool]:
        """The spared ones that come before it, and whether the decoder has lost any other."""
        place = self._stamps.index(stamp)
        before, self._stamps = self._stamps[:place], self._stamps[place + 1 :]
        spared = [each for each in before if each < self.spared or each in self.left_out]
        self.left_out.difference_update(before)
        return spared, len(spared) < len(before)


class Arrivals:
    """When packets came. One that had to wait while we were away is dated to when it was due."""

    def __init__(self) -> None:
        self.spacing = 0.0
        """Seconds from one to the next, usually."""
        self.latest = self._back_at = self._asked_at = self._key_at = -math.inf
        self._since_key = 0

    def date(self, packet: Packet) -> float:
        due = self.latest + self.spacing
        self.latest = due if self.latest < due < self._back_at else time.monotonic()
        if packet.is_keyframe:
            self.spacing = (self.latest - self._key_at) / self._since_key if self._since_key else 0
            self._key_at, self._since_key = self.latest, 0
        self._since_key += self._key_at > -math.inf
        return self.latest

    def note_absence(self) -> None:
        """Whatever has come by now has waited."""
        self._back_at = time.monotonic()

    def has_waited(self, kept: Kept) -> bool:
        return kept.arrived <= self._back_at

    def nap(self, alarm: threading.Event) -> None:
        """Let some packets gather, if we had to wait for the last one."""
        if self.spacing and self.latest > max(self._back_at, self._asked_at + self.spacing / 10):
            alarm.wait(NAP)
            alarm.clear()
            self.note_absence()
        self._asked_at = time.monotonic()
