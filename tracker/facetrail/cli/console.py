"""Tables on standard output and progress on standard error. Users' text is never markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import Progress
from rich.table import Table


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a program that reads the table gets one line per row
    console.print(table)


def print_tables(tables: Iterable[tuple[Sequence[str], Iterable[Sequence[str]]]]) -> None:
    for index, table in enumerate(tables):
        if index:
            print()
        print_table(*table)


def progress_bar() -> Progress:
    """A bar that shows only on a terminal, and leaves nothing behind."""
    console = Console(stderr=True)
    return Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
