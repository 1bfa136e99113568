"""How models tell widgets of a change, and how other threads reach the interface thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVarTuple

Values = TypeVarTuple("Values")

Post = Callable[[Callable[[], object]], None]
"""Runs a function on the interface thread, soon and in order. Any thread may call it."""


class Signal(Generic[*Values]):
    def __init__(self) -> None:
        self._slots: list[Callable[[*Values], object]] = []

    def connect(self, slot: Callable[[*Values], object]) -> None:
        self._slots.append(slot)

    def disconnect(self, slot: Callable[[*Values], object]) -> None:
        self._slots = [each for each in self._slots if each != slot]

    def emit(self, *values: *Values) -> None:
        for slot in tuple(self._slots):
            slot(*values)


@dataclass(frozen=True)
class Notice:
    """One line for the user about something that has happened."""

    text: str
    problem: bool = False
    details: tuple[str, ...] = ()
