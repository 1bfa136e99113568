"""Tables as people save them give the clean table's rows, or a message that names the cause."""

import contextlib
import csv
import io
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.media import tables
from facetrail.media.tables import read_table

CLEAN = 'path,person,light\na/1.jpg,José Núñez,dark\nb/2.jpg,"Lee, Ann",\n'
ROWS = [
    {"path": "a/1.jpg", "person": "José Núñez", "light": "dark"},
    {"path": "b/2.jpg", "person": "Lee, Ann", "light": ""},
]
NUMBERS = "1,758.2,30\n2,1204,31.5\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def people(path):
    return [row.cells for row in read_table(path, ["path", "person"], ["light"])]


def numbers(path):
    rows = read_table(path, ["n", "x", "y"], numeric=True)
    return [(row.whole_number("n"), row.number("x"), row.number("y")) for row in rows]


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"Lee{separator}", "Lee,")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        separated(";").replace('"', ""),
        separated("\t"),
        separated(", "),
        "sep=;\n" + separated(";"),
        "Photos, as of May\n\nExported by,me\n" + CLEAN,
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("path,person,light", " Path ,PERSON,Light "),
        CLEAN.replace("José ", " José\N{NO-BREAK SPACE}"),
        unicodedata.normalize("NFD", CLEAN),
        f"```csv\n{CLEAN}```\n",
        'light,note,person,path\ndark,"two\nlines",José Núñez,a/1.jpg\n,,"Lee, Ann",b/2.jpg\n',
        CLEAN.removesuffix(",\n"),
    ],
)
def test_a_saved_table_reads_as_the_clean_one(saved, text):
    assert people(saved(text)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        NUMBERS,
        NUMBERS.replace(",", "\t"),
        NUMBERS.replace(",", ", "),
        "  1   758.2  30\n  2  1204    31.5  \n",
        "1;758,2;30\r\n2;1204;31,5\r\n",
        '"1","758.2","30"\n"2","1204","31.5"\n',
        "1.0,7.582e2,3e1\n2.0,1.204E+3,31.5\n",
        "Boxes of camera 2\n\n" + NUMBERS,
        "# n, x, y\n" + NUMBERS,
        "Y;N;X\n30;1;758.2\n31.5;2;1204\n",
    ],
)
def test_numbers_read_the_same_with_or_without_a_header(saved, text):
    assert numbers(saved(text)) == [(1, 758.2, 30), (2, 1204, 31.5)]


def test_three_decimals_after_a_comma_are_read_when_other_cells_settle_it(saved):
    assert numbers(saved("1;758,213;30,5\n")) == [(1, 758.213, 30.5)]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (people, "", "is empty"),
        (people, CLEAN.encode("cp1252"), "not UTF-8"),
        (people, CLEAN.encode("utf-16"), "not UTF-8"),
        (people, "path,name\na,b\n", "needs a header with the columns path, person"),
        (people, "path,person,Person\na,b,c\n", "line 1: two columns are person"),
        (people, "path,person\n\na.jpg,Lee, Ann\n", "line 3: more cells than the header"),
        (people, 'path,person\na,"Lee\nb,Ann\n', "line 2: .* closing quote"),
        (people, "path,person\na," + "x" * 200_000, "line 2: field larger"),
        (numbers, "1,n/a,30\n" + NUMBERS, "line 1: x must be a number, not 'n/a'"),
        (numbers, NUMBERS + "3,inf,1\n", "line 3: x must be a number"),
        (numbers, NUMBERS + "3,4\n", "line 3: y is empty"),
        (numbers, "1.5,2,3\n", "n must be a whole number"),
        (numbers, "1;1,204;30\n", "'1,204' could hold decimals or thousands"),
        (numbers, "1;1.204;30,5\n", "'1.204' could hold decimals or thousands"),
        (numbers, "n,y1,y2\n" + NUMBERS, "needs the columns n, x, y"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_is_refused_with_its_cause(saved, read, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_a_missing_file_and_one_past_the_limit(saved, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot read .*No such file"):
        people(tmp_path / "absent.csv")
    monkeypatch.setattr(tables, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(InputError, match="larger than the limit"):
        people(saved(CLEAN))


CELLS = st.text('ab한é ,;\t"', min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5),
    separator=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_whatever_a_spreadsheet_writes_comes_back(saved, rows, separator, end):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([list(ROWS[0]), *rows])
    assert [tuple(row.values()) for row in people(saved(text.getvalue()))] == rows


@given(st.text('nxy12.,;e-" \t\r\n\0'))
def test_any_text_gives_finite_numbers_or_an_input_error(saved, text):
    with contextlib.suppress(InputError):
        assert all(abs(value) < float("inf") for row in numbers(saved(text)) for value in row)


def test_a_csv_file_gets_one_byte_order_mark_at_its_start_and_a_pipe_none(tmp_path):
    lines, path = CLEAN.splitlines(keepends=True), tmp_path / "a.csv"
    for _ in range(2):
        with path.open("a", encoding="utf-8") as file:
            tables.write_csv(file, lines)
    assert path.read_bytes() == (2 * CLEAN).encode("utf-8-sig")
    source, sink = os.pipe()
    with os.fdopen(sink, "w", encoding="utf-8") as file:
        tables.write_csv(file, lines)
    with os.fdopen(source, "rb") as file:
        assert file.read() == CLEAN.encode()
