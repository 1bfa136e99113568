"""Reads where the faces really are: MOTChallenge text or OTB rectangles, and who they are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.core.names import clean_name, name_key
from facetrail.media.exports import MOT_ORIGIN
from facetrail.media.tables import Row, read_table

NAMES_FILE = "names.csv"
OTB_PREFIX = "groundtruth_rect"
MAX_BOXES_PER_FRAME = 1000
MAX_COORDINATE = 1e6  # px

_BOX_COLUMNS = ("left", "top", "width", "height")
_ALIASES = {
    **{f"bb_{column}": column for column in _BOX_COLUMNS},
    **dict(zip("xywh", _BOX_COLUMNS, strict=True)),
    **{"conf": "flag", "confidence": "flag", "frame_id": "frame", "track_id": "id"},
}
# MOT16's classes. A tracker is neither asked nor blamed for finding a distractor.
_DISTRACTOR_CLASSES = {2, 7, 8, 12}
_OTHER_CLASSES = range(2, 14)


@dataclass(frozen=True, slots=True)
class TruthBox:
    id: int
    box: Box
    counts: bool = True
    """False for an ignored box, which need not be found."""
    excuses: bool = False
    """A tracker's box on it is left out of the scores instead of being called false."""


@dataclass(frozen=True)
class Truth:
    frames: Mapping[int, Sequence[TruthBox]]
    """By frame number, from 1. A frame that is not here has no face."""
    names: Mapping[int, str] | None = None
    """By id. An id without a name is a stranger. None where the truth does not say who is who."""
    length: int | None = None
    """How many frames it speaks of, where the format tells."""

    def not_among(self, enrolled: Iterable[str]) -> list[str]:
        """The people it names who are not enrolled, perhaps only because of a spelling."""
        known = set(map(name_key, enrolled))
        names = dict.fromkeys((self.names or {}).values())
        return [name for name in names if name_key(name) not in known]


def read_truth(path: str | Path) -> Truth:
    """Read a truth file, and the `names.csv` beside it if there is one."""
    path = Path(path)
    frames: dict[int, list[TruthBox]] = {}
    rows = _otb_rows(path) if path.name.lower().startswith(OTB_PREFIX) else None
    boxes = _mot_boxes(path) if rows is None else _otb_boxes(rows)
    seen = set()
    for row, number, box in boxes:
        if box.counts and (number, box.id) in seen:
            raise row.error(f"id {box.id} has two boxes in frame {number}")
        if box.counts:
            seen.add((number, box.id))
        frames.setdefault(number, []).append(box)
        if len(frames[number]) > MAX_BOXES_PER_FRAME:
            raise row.error(f"frame {number} has over {MAX_BOXES_PER_FRAME} boxes, the limit")
    if not seen:
        raise InputError(f"{path} has no box that counts: each needs a flag and a class of 1")
    names, ids = names_file(path), {box.id for found in frames.values() for box in found}
    return Truth(frames, _read_names(names, ids) if names else None, len(rows) if rows else None)


def names_file(truth: Path) -> Path | None:
    return next((path for path in truth.parent.iterdir() if path.name.lower() == NAMES_FILE), None)


def _mot_boxes(path: Path) -> Iterator[tuple[Row, int, TruthBox]]:
    required, optional = ("frame", "id", *_BOX_COLUMNS), ("flag", "class", "visibility", "z")
    for row in read_table(path, required, optional, aliases=_ALIASES, numeric=True):
        if not row.cells["width"] and not row.cells["height"]:
            raise row.error(
                f"expected {', '.join(required)}; a file of OTB rectangles must be named "
                f"{OTB_PREFIX}.txt"
            )
        number = row.whole_number("frame")
        if number < 1:
            raise row.error(f"frames count from 1, and this is frame {number}")
        flagged = bool(row.cells["flag"]) and row.number("flag") == 0
        # MOT15 has ten columns, which end in a position and hold no class.
        kind = row.whole_number("class") if row.cells["class"] and not row.cells["z"] else 1
        counts = not flagged and kind not in _OTHER_CLASSES
        box = TruthBox(row.whole_number("id"), _box(row), counts, kind in _DISTRACTOR_CLASSES)
        yield row, number, box


def _otb_rows(path: Path) -> list[Row]:
    rows = read_table(path, _BOX_COLUMNS, ("rest",), aliases=_ALIASES, numeric=True, ordinal=True)
    return list(rows)


def _otb_boxes(rows: Sequence[Row]) -> Iterator[tuple[Row, int, TruthBox]]:
    """A row per frame. Four zeros or four NaN say that the face is absent."""
    for number, row in enumerate(rows, 1):
        if row.cells["rest"]:
            raise row.error(f"expected four numbers: {', '.join(_BOX_COLUMNS)}")
        if all(row.cells[column].lower() == "nan" for column in _BOX_COLUMNS):
            continue
        if any(row.number(column) for column in _BOX_COLUMNS):
            yield row, number, TruthBox(1, _box(row))


def _box(row: Row) -> Box:
    """OTB counts pixels as MOTChallenge does."""
    left, top, width, height = map(row.number, _BOX_COLUMNS)
    box = Box(left - MOT_ORIGIN, top - MOT_ORIGIN, width, height)
    if min(box.width, box.height) <= 0:
        raise row.error(f"a box cannot be {box.width:g} wide and {box.height:g} high")
    if max(map(abs, box)) > MAX_COORDINATE:
        raise row.error(f"a box lies beyond the limit of {MAX_COORDINATE:,.0f} pixels")
    return box


def _read_names(path: Path, ids: set[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    for row in read_table(path, ("id", "name"), aliases={"person": "name"}):
        id = row.whole_number("id")
        try:
            name = row.cells["name"] and clean_name(row.cells["name"])
        except InputError as error:
            raise row.error(str(error)) from error
        if id not in ids:
            raise row.error(f"the truth has no box with id {id}")
        if names.setdefault(id, name) != name:
            raise row.error(f"id {id} is already {names[id]!r}")
    return {id: name for id, name in names.items() if name}
