"""The one reader of CSV-like files, as Windows, spreadsheets and people save them.

Any line ends, a byte-order mark, tabs, semicolons, commas or spaces between cells, quotes, empty
rows, titles above the table, and column names in any order and letter case read as the clean file.
"""

import contextlib
import csv
import io
import itertools
import math
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from facetrail.core.errors import InputError
from facetrail.media.store_files import check_path

MAX_BYTES = 50_000_000  # over a million boxes: an hour of video with ten faces in every frame
MAX_TITLE_LINES = 50
SEPARATORS = "\t;, "  # a comma may also be a decimal mark and a space padding, so they come last

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_SURE_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b|(\d{4}|\b0),\d")
_CODE_FENCE = re.compile(r"^```.*$", re.MULTILINE)

Table = tuple[Sequence[str], Sequence[Sequence[str]]]
"""Headings and rows, for the terminal and for reports."""


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]
    """By column name: in Unicode's composed form, without surrounding spaces."""
    decimal_comma: bool

    def text(self, column: str) -> str:
        """A cell that must not be empty."""
        if not self.cells.get(column):
            raise self.error(f"{column} is empty")
        return self.cells[column]

    def number(self, column: str) -> float:
        cell = self.text(column)
        if ("." if self.decimal_comma else ",") in cell and _NUMBER.fullmatch(cell):
            raise self.error(
                f"{column} {cell!r} could hold decimals or thousands; "
                "write every number like 1234.5"
            )
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} must be a number, not {cell[:40]!r}")
        return value

    def whole_number(self, column: str) -> int:
        value = self.number(column)
        if not value.is_integer() or abs(value) >= 2**53:
            raise self.error(f"{column} must be a whole number, not {self.cells[column][:40]!r}")
        return int(value)

    def error(self, problem: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.path}, line {self.line}: {problem}")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    numeric: bool = False,
    ordinal: bool = False,
) -> Iterator[Row]:
    """The rows under a header that names the `required` columns. Other columns are left out.

    Column names are given in lower case; `aliases` maps other spellings to them, best first. A
    `numeric` table needs no header: its columns then stand in the order given here. In an
    `ordinal` one a row's place has a meaning, so a row of empty cells cannot just be passed over.
    """
    text = _table_text(path)
    columns = [*required, *optional]
    dialect = _find_dialect(path, text, required, columns, aliases or {}, numeric)
    decimal_comma = dialect.separator != "," and bool(_SURE_DECIMAL_COMMA.search(text))
    lines = itertools.islice(io.StringIO(text), dialect.skipped, None)
    reader = csv.reader(
        (line.strip() for line in lines) if dialect.separator == " " else lines,
        delimiter=dialect.separator,
        skipinitialspace=True,
    )
    end, hole = dialect.skipped, None
    try:
        for cells in reader:
            start, end = end + 1, dialect.skipped + reader.line_num
            cells = [cell.strip() for cell in cells]
            if not any(cells):
                hole = hole or (start if ordinal and len(cells) > 1 else None)
                continue
            if hole:
                raise InputError(
                    f"{path}, line {hole}: the cells are empty, and every row counts; "
                    "fill them with 0, or delete the row"
                )
            named = {name: cell for name, cell in zip(dialect.names, cells, strict=False) if name}
            row = Row(path, start, dict.fromkeys(columns, "") | named, decimal_comma)
            if any("\n" in cell for cell in named.values()):
                raise row.error("a cell runs over several lines; is a closing quote missing?")
            if dialect.has_header and any(cells[len(dialect.names) :]):
                raise row.error(
                    f"more cells than the header names; put quotes around text that holds "
                    f"{dialect.separator!r}"
                )
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, line {end + 1}: {error}") from error


def as_text(cell: str) -> str:
    """For a CSV file that we write: a spreadsheet runs a cell like a formula, even in quotes.

    One that splits lines at semicolons also starts a cell after each of those.
    """
    return re.sub(r"(^|;)(?= *[-=+@])", r"\1'", cell)


def write_csv(file: TextIO, parts: Iterable[str]) -> None:
    """Without a byte-order mark, Excel reads a file in the system's code page.

    Some programs take the mark for part of the first column's name. So only a file that needs it
    gets one: not plain ASCII, nor a pipe, nor what is added to a file.
    """
    parts = iter(parts)
    if _is_empty_file(file):
        plain = []
        for part in parts:
            plain.append(part)
            if not part.isascii():
                file.write("\N{BYTE ORDER MARK}")
                break
        file.writelines(plain)
    file.writelines(parts)


def _is_empty_file(file: TextIO) -> bool:
    with contextlib.suppress(io.UnsupportedOperation):
        status = os.fstat(file.fileno())
        return stat.S_ISREG(status.st_mode) and not status.st_size
    return False


@dataclass(frozen=True)
class _Dialect:
    separator: str
    skipped: int
    """Lines above the first row of data."""
    names: Sequence[str | None]
    """For each column. None is one that nobody asked for."""
    has_header: bool


def read_text(path: Path, limit: int, save_as: str = "UTF-8") -> str:
    """A user's text file of at most `limit` characters, with or without a byte-order mark."""
    check_path(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:  # it holds the content, which may be secret
        raise InputError(f"{path} is not UTF-8 text; save it as {save_as}") from None
    if len(text) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 10**6} MB")
    return text


def _table_text(path: Path) -> str:
    text = read_text(path, MAX_BYTES, '"CSV UTF-8"')
    if not text.strip():
        raise InputError(f"{path} is empty")
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")
    return _CODE_FENCE.sub("", unicodedata.normalize("NFC", text))


def _find_dialect(
    path: Path,
    text: str,
    required: Sequence[str],
    columns: Sequence[str],
    aliases: Mapping[str, str],
    numeric: bool,
) -> _Dialect:
    """The table starts at the first line that is its header or, if numeric, mostly numbers."""
    above = ""
    for index, line in enumerate(itertools.islice(io.StringIO(text), MAX_TITLE_LINES + 1)):
        splits = {separator: _split(line, separator) for separator in SEPARATORS}
        for separator, cells in splits.items():
            names = [cell.lstrip("# ").strip("<>").casefold() for cell in cells]
            for alias, column in aliases.items():
                if alias in names and column not in names:
                    names[names.index(alias)] = column
            if set(required) <= set(names):
                if twice := [name for name in columns if names.count(name) > 1]:
                    raise InputError(f"{path}, line {index + 1}: two columns are {twice[0]}")
                known = [name if name in columns else None for name in names]
                return _Dialect(separator, index + 1, known, has_header=True)
        separator = max(splits, key=lambda s: _count_numbers(splits[s][: len(required)]))
        if numeric and 2 * _count_numbers(splits[separator]) > len(required):
            # A header that is not ours may mean other things, such as corners in place of sizes.
            if separator != " " and sum(map(bool, _split(above, separator))) >= len(required):
                break
            return _Dialect(separator, index, columns, has_header=False)
        above = line if line.strip() else above
    wanted = ", ".join(required)
    raise InputError(
        f"{path} needs the columns {wanted}: in that order, or under a header with those names"
        if numeric
        else f"{path} needs a header with the columns {wanted}"
    )


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()].strip("\n ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(len(cell) < 40 and bool(_NUMBER.fullmatch(cell)) for cell in cells)
