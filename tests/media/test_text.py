"""Names in any script are drawn as their readers write them."""

import unicodedata

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, features

from facetrail import Subject
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.media.drawing import annotate, colour_of
from facetrail.media.text import FONT_FILE, fitted, put_text, text_width
from facetrail.timelines.analysis import BOX
from facetrail.timelines.cast_picture import cast_picture

NAMES = [
    "Nguyễn", "Ελένη", "Иван", "王小明", "陳淑惠", "やまだ", "김민준",
    "प्रिया", "क्षितिज", "น้ำผึ้ง", "محمد",
    "שרה", "শ্রী", "முருகன்", "కృష్ణ", "ኃይሌ", "გიორგი", "Արամ", "ស្រី", "ကျော်",
]  # fmt: skip
SIZE = 60


def drawn(text):
    canvas = np.zeros((3 * SIZE, 10 * SIZE, 3), np.uint8)
    put_text(canvas, text, SIZE, 2 * SIZE, SIZE, (255, 255, 255))
    return canvas[..., 0]


def outline(picture):
    left, top, width, height = cv2.boundingRect(picture)
    ink = picture[top : top + height, left : left + width]
    return cv2.resize(ink, (48, 16), interpolation=cv2.INTER_AREA).ravel()


@pytest.mark.skipif(not features.check("raqm"), reason="Raqm needs libfribidi")
@pytest.mark.parametrize("name", NAMES)
def test_a_name_looks_as_raqm_lays_it_out(name):
    """Raqm, in Pillow, is a second opinion on how letters are ordered, joined and stacked."""
    font = ImageFont.truetype(FONT_FILE, SIZE, layout_engine=ImageFont.Layout.RAQM)
    expected = Image.new("L", (10 * SIZE, 3 * SIZE))
    ImageDraw.Draw(expected).text((SIZE, SIZE), name, 255, font)
    assert np.corrcoef(outline(drawn(name)), outline(np.array(expected)))[0, 1] > 0.85


def test_a_face_without_a_name_is_drawn_with_its_number():
    def drawn(id, name):
        face = TrackedFace(id, Box(40, 60, 50, 50), FaceState.DETECTED, name)
        frame = Frame.from_array(np.zeros((160, 200, 3), np.uint8), 1, 0.0)
        return annotate(FrameResult(frame, (face,)), lambda _: colour_of(None)).tobytes()

    assert drawn(7, None) == drawn(1, "Unknown 7") != drawn(8, None)


def test_two_chinese_names_differ_on_a_video_and_in_the_cast():
    def pictures(name):
        face = TrackedFace(1, Box(40, 60, 50, 50), FaceState.DETECTED, name)
        frame = Frame.from_array(np.zeros((160, 200, 3), np.uint8), 1, 0.0)
        cast = [Subject(1, name, None, np.empty(0, BOX), ((0.0, 1.0),), ())]

        def palette(_):
            return colour_of(None)

        video = annotate(FrameResult(frame, (face,)), palette).tobytes()
        return video, cast_picture(cast, 1.0, ".png", palette)

    assert all(a != b for a, b in zip(pictures("王小明"), pictures("陳淑惠"), strict=True))


@given(
    st.lists(st.sampled_from(NAMES), min_size=1).map(" ".join), st.integers(30, 200), st.booleans()
)
def test_shortened_text_fits_and_no_letter_loses_a_mark(text, width, keep_end):
    shown = fitted(text, 15, width, keep_end=keep_end)
    assert text_width(shown, 15) <= width
    if text_width(text, 15) <= width:
        assert shown == text
    elif kept := shown.strip("…"):
        cut = len(text) - len(kept) if keep_end else len(kept)
        assert kept == (text[cut:] if keep_end else text[:cut])
        assert unicodedata.category(text[cut])[0] != "M"
