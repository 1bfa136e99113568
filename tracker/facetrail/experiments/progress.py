"""How long jobs tell their caller where they are."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from rich.progress import Progress

T = TypeVar("T")


class ShowProgress(Protocol):
    def __call__(self, items: Sequence[T], doing: str, /) -> Iterable[T]:
        """Give the items one by one, and show how many have been taken."""


def progress_in(bar: Progress) -> ShowProgress:
    """Shows each job as a line of the bar, for as long as it runs."""

    def progress(items: Sequence[T], doing: str, /) -> Iterable[T]:
        task = bar.add_task(doing, total=len(items))
        yield from bar.track(items, task_id=task)
        bar.remove_task(task)

    return progress
