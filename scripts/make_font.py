"""Merges Noto Sans and WenQuanYi Micro Hei into the one font in which names are drawn.

    python scripts/make_font.py /usr/share/fonts/truetype

The folder is that of Debian's `fonts-noto-core` and `fonts-wqy-microhei`. OpenCV takes one font for
a text, and a server may have no fonts at all.
"""

import sys
import tempfile
from pathlib import Path

from fontTools import subset
from fontTools.merge import Merger
from fontTools.ttLib import TTFont
from fontTools.ttLib.scaleUpem import scale_upem

from facetrail.media.text import FONT_FILE

SCRIPTS = """Arabic Armenian Bengali CanadianAboriginal Cherokee Devanagari Ethiopic Georgian
Gujarati Gurmukhi Hebrew Kannada Khmer Lao Malayalam MeeteiMayek Myanmar NKo OlChiki Oriya Sinhala
Syriac Tamil Telugu Thaana Thai Tifinagh""".split()
UNITS = 1000  # to the em, as in Noto
NAMES = {
    0: "Copyright Google LLC, and the WenQuanYi Project Board of Trustees. See README.md.",
    1: "facetrail names",
    2: "Regular",
    4: "facetrail names",
    6: "facetrail-names",
    13: "SIL Open Font License 1.1; the CJK glyphs are also under the Apache License 2.0",
}


def main(folder: Path) -> None:
    sources = [folder / f"noto/NotoSans{script}-Regular.ttf" for script in ["", *SCRIPTS]]
    sources += [folder / "noto/NotoSerifTibetan-Regular.ttf", folder / "wqy/wqy-microhei.ttc"]
    with tempfile.TemporaryDirectory() as scratch:
        parts, taken = [], set[int]()
        for source in sources:
            font = TTFont(source, fontNumber=0, recalcTimestamp=False)
            own = set(font.getBestCmap())
            trim(font, own - taken if source.suffix == ".ttc" else own)
            taken |= own
            font.save(part := Path(scratch, f"{source.stem}.ttf"))
            parts.append(part)
        merged = Merger().merge(parts)
    first = TTFont(sources[0])
    for table, fields in ("hhea", "ascent descent"), ("OS/2", "usWinAscent usWinDescent"):
        for field in fields.split():  # or else lines would be as tall as Tibetan's
            setattr(merged[table], field, getattr(first[table], field))
    merged["name"].names = []
    for number, text in NAMES.items():
        merged["name"].setName(text, number, 3, 1, 0x409)
    merged["post"].formatType = 3.0  # without the glyphs' names
    merged.save(FONT_FILE)


def trim(font: TTFont, characters: set[int]) -> None:
    """Leave out hints and vertical layout, which the parts do not have in common."""
    options = subset.Options(hinting=False, layout_features=["*"], notdef_outline=True)
    options.drop_tables += ["vhea", "vmtx", "BASE", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=characters)
    subsetter.subset(font)
    if font["head"].unitsPerEm != UNITS:
        scale_upem(font, UNITS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
