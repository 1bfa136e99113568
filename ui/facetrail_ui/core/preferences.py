"""What the window remembers, in a file of the data folder."""

import logging
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from facetrail.outputs import replacing
from facetrail.settings import Settings

log = logging.getLogger(__name__)

FILE_NAME = "window.json"


class Theme(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


class Preferences(BaseModel):
    model_config = ConfigDict(frozen=True)

    tracking: Settings = Settings()
    theme: Theme = Theme.SYSTEM
    trails: bool = False
    inspect: bool = False
    mirror: bool = True
    start_webcam: bool = True
    sidebar: bool = True
    webcam: str = ""
    """The name of the one used last."""
    addresses: tuple[str, ...] = ()
    """Of the cameras used last, without user or password."""
    geometry: str = ""
    """The window's size and place, as Qt saves them, in hexadecimal."""


def read_preferences(folder: Path) -> Preferences:
    path = folder / FILE_NAME
    try:
        return Preferences.model_validate_json(path.read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Preferences()
    except (OSError, UnicodeError, ValidationError):
        log.warning("%s cannot be read, so the window starts with its default settings.", path)
        return Preferences()


def write_preferences(folder: Path, preferences: Preferences) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(folder / FILE_NAME) as scratch:
        scratch.chmod(0o600)
        scratch.write_text(preferences.model_dump_json(indent=2), "utf-8")
