"""Where a user's data is kept."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """`FACETRAIL_HOME`, or the platform's folder for a user's data."""
    home = os.environ.get("FACETRAIL_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("facetrail", False)
