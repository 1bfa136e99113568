"""Tells from the names in a folder whom its photos and videos show."""

import logging
import re
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.media.folders import LeftOut, is_photo, is_video, people_in

log = logging.getLogger(__name__)

# What systems add to the name of a second file: "Ada (2)", "Ada - Copy", "Ada copy 2".
_COPY_MARK = re.compile(r"( ?\(\d+\)|( -)? copy( \d+)?)+$", re.I)
# What cameras, phones and apps call a file: no letter at all, a stock word, a date, or a hash.
_MADE_UP = re.compile(
    r"[\W\d_]*|[\da-f-]{16,}|.*(\d{8}|\d{4}-\d\d-\d\d).*"
    r"|_?(mg|img(_e|p)?|dsc[fn]?|dji|gopr|mvi|mov|vid|image|photo|picture|pic|video|scan|untitled"
    r"|screenshot)([\W_]*\d.*)?|p\d{7}",
    re.I,
)


def is_source(path: Path) -> bool:
    return is_photo(path) or is_video(path)


def sources_by_person(folder: str | Path, left_out: LeftOut = log.warning) -> dict[str, list[Path]]:
    """A subfolder is one person, and so is a file beside the subfolders, such as `Ada.jpg`."""
    people = people_in(folder, is_source, left_out, person_in)
    if not people:
        raise InputError(f"{folder} has no subfolder or photo that is named after a person")
    return people


def person_in(file: Path) -> str:
    """The name that a file bears. One such as `IMG_0012.jpg` bears none."""
    name = _COPY_MARK.sub("", file.stem.strip())
    if _MADE_UP.fullmatch(name):
        raise InputError("its name is not a person's")
    return name
