"""The folder that a long job will write to."""

import tempfile
from pathlib import Path

from facetrail.errors import OutputError


def make_folder(folder: Path) -> None:
    """Find out before the job, not after it, that its result cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"cannot write in {folder}: {error.strerror}") from error
