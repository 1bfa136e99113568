"""Starts Qt, or says in one line what it lacks."""

import ctypes
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from facetrail.core.errors import FacetrailError

if TYPE_CHECKING:
    from PyQt6.QtWidgets import QApplication

DEBIAN_PACKAGES = (
    "libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon0 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-image0 libxcb-util1 libxcb-randr0 "
    "libxcb-render-util0 libxcb-shape0 libxcb-xkb1 fonts-dejavu-core"
)
_WITHOUT = "run it on a desktop or through 'ssh -X', or use 'facetrail serve' and a browser"


class DisplayError(FacetrailError):
    """The window cannot be shown here."""


def check_qt() -> None:
    """Raise if Qt or a system library that it needs is missing. It needs no display."""
    try:
        from PyQt6 import QtCore, QtSvgWidgets  # noqa: F401
    except ModuleNotFoundError as error:
        raise DisplayError("the window needs PyQt6: pip install 'facetrail[gui]'") from error
    except ImportError as error:
        raise DisplayError(_library_advice(error)) from error


def start_qt() -> "QApplication":
    """Where Qt would abort for want of a display, the process ends with one line instead."""
    check_qt()
    from PyQt6.QtCore import QtMsgType, qInstallMessageHandler
    from PyQt6.QtWidgets import QApplication

    def on_message(kind: QtMsgType, _: object, text: str | None) -> None:
        if kind is QtMsgType.QtFatalMsg:
            print(f"facetrail: {_why_no_display()}", file=sys.stderr, flush=True)
            os._exit(1)  # Qt aborts as soon as this returns

    if sys.platform == "linux" and os.environ.get("WAYLAND_DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "wayland;xcb")
    qInstallMessageHandler(on_message)
    try:
        # Not the real arguments: they may hold a camera's password, and Qt would publish them.
        return QApplication(["facetrail"])
    finally:
        qInstallMessageHandler(None)


def _why_no_display() -> str:
    from PyQt6.QtCore import QLibraryInfo

    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform and not re.search("xcb|wayland", platform):
        return f"Qt cannot start with QT_QPA_PLATFORM={platform}: unset it"
    if sys.platform != "linux":
        return "Qt cannot start: pip install --force-reinstall PyQt6 PyQt6-Qt6"
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not display:
        return f"there is no display for the window: {_WITHOUT}"
    plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    try:
        ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
    except OSError as error:
        return _library_advice(error)
    return f"the display {display} does not answer: {_WITHOUT}"


def _library_advice(error: Exception) -> str:
    if missing := re.match(r"(lib\S+): cannot open shared object", str(error)):
        return (
            f"Qt needs the system library {missing[1]}. "
            f"On Debian or Ubuntu: sudo apt install {DEBIAN_PACKAGES}"
        )
    return f"Qt cannot be loaded ({error}): pip install --force-reinstall PyQt6 PyQt6-Qt6"
