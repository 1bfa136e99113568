"""What the window remembers, in a file of the data folder."""

import logging
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from facetrail.core.look import Look
from facetrail.core.settings import Settings
from facetrail.media.outputs import replacing
from facetrail.storage.folder import PREFERENCES_FILE, make_folder

log = logging.getLogger(__name__)


class Theme(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


class Preferences(BaseModel):
    model_config = ConfigDict(frozen=True)

    tracking: Settings = Settings()
    look: Look = Look()
    hide_faces: bool = False
    """On every camera."""
    models: str = ""
    """A set's name or folder, once the user has chosen one."""
    theme: Theme = Theme.SYSTEM
    trails: bool = False
    landmarks: bool = False
    inspect: bool = False
    mirror: bool = True
    start_webcam: bool = True
    sidebar: bool = True
    library: bool = False
    muted: bool = False
    transport_height: int = Field(0, ge=0, le=100_000)
    """Points for the controls and lanes under a file. 0 until the user has dragged their edge."""
    webcam: str = ""
    """The name of the one used last."""
    addresses: tuple[str, ...] = ()
    """Of the cameras used last, without user or password."""
    recent_files: tuple[str, ...] = ()
    """The videos that were opened last, the latest first."""
    geometry: str = ""
    """The window's size and place, as Qt saves them, in hexadecimal."""


def read_preferences(folder: Path) -> Preferences:
    path = folder / PREFERENCES_FILE
    try:
        return Preferences.model_validate_json(path.read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Preferences()
    except (OSError, UnicodeError, ValidationError):
        log.warning("%s cannot be read, so the window starts with its default settings.", path)
        return Preferences()


def change_preferences(folder: Path, changes: Mapping[str, object]) -> None:
    """The others stay as the file has them: a restore or a second window may have set them."""
    write_preferences(folder, read_preferences(folder).model_copy(update=changes))


def write_preferences(folder: Path, preferences: Preferences) -> None:
    make_folder(folder)
    with replacing(folder / PREFERENCES_FILE) as scratch:
        scratch.chmod(0o600)
        scratch.write_text(preferences.model_dump_json(indent=2), "utf-8")
