"""Writes a line of text on a picture, in any of the world's main scripts.

OpenCV joins and orders the letters, but its own font lacks most scripts, so ours is shipped.
"""

import functools
import os
import sys
import threading
import unicodedata
from pathlib import Path

import cv2

from facetrail_models.arrays import Image

FONT_FILE = Path(__file__).parent / "fonts" / "names.ttf"

_turn = threading.Lock()  # a font holds the size at which it was last used


def text_width(text: str, size: int) -> int:
    with _turn:
        return cv2.getTextSize((0, 0), text, (0, 0), _font(), size)[2]


def put_text(canvas: Image, text: str, x: int, y: int, size: int, ink: tuple[int, ...]) -> None:
    """From the left end of its baseline, whichever way it is read."""
    with _turn:
        cv2.putText(canvas, text, (x, y), ink, _font(), size)


def fitted(text: str, size: int, width: int, *, keep_end: bool = False) -> str:
    """Cut short with an ellipsis if it is wider, and never between a letter and its marks."""
    shown, rest = text, text
    while rest and text_width(shown, size) > width:
        starts = [i for i, one in enumerate(rest) if not i or unicodedata.category(one)[0] != "M"]
        rest = rest[[*starts, len(rest)][1] :] if keep_end else rest[: starts[-1]]
        shown = f"…{rest}" if keep_end else f"{rest}…"
    return shown


@functools.cache
def _font() -> cv2.FontFace:
    # OpenCV hands these bytes to C's `fopen`, which on Windows expects the user's code page.
    windows = sys.platform == "win32"
    path = str(FONT_FILE).encode("mbcs", "replace") if windows else os.fsencode(FONT_FILE)
    return cv2.FontFace(path)  # type: ignore[call-overload, no-any-return]
