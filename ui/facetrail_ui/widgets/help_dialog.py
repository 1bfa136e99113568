"""The version, and the keys that no menu shows."""

from importlib.metadata import version

from PyQt6.QtWidgets import QFormLayout, QWidget

from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog

_KEYS = {
    "Up, Down": "Go through the faces in the video",
    "Enter": "Name the face",
    "Space": "Play or pause",
    "Left, Right": "Go back or forward",
    "Comma, full stop": "Step by one frame",
    "F2, Delete": "Rename or forget the selected person",
}


def show_help(parent: QWidget) -> None:
    keys = QFormLayout()
    keys.setHorizontalSpacing(20)
    for key, effect in _KEYS.items():
        keys.addRow(parts.label(key, "muted"), parts.label(effect))
    about = "Finds, follows and names faces in video. They stay on this computer."
    dialog = Dialog(parent, "Keys and version")
    title = parts.heading(f"facetrail {version('facetrail')}")
    dialog.assemble(title, parts.label(about, wrap=True), keys, width=480, dismiss="Close")
    dialog.open()
