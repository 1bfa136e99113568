"""What counts as a person's name, and when two spellings are one person."""

# ruff: noqa: RUF001

import re
import unicodedata

from facetrail.core.errors import InputError

MAX_NAME_LENGTH = 100  # characters

# These come along unseen when text is copied: zero-width space, word joiner, soft hyphen,
# byte-order mark, and the marks that set the direction of writing.
_UNSEEN = dict.fromkeys(
    [0x200B, 0x2060, 0xAD, 0xFEFF, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
)
# Keyboards, phones and word processors give different characters for one mark.
_ALIKE = {
    "'": "‘’‚‛ʼʻʽʹʾʿˈ`´′‵׳՚ꞌ",
    '"': "“”„‟″«»״",
    "-": "‐‑‒–—―−⁃˗־֊﹘﹣－",
    "σ": "ς",
}
_FOLDED = {ord(form): mark for mark, forms in _ALIKE.items() for form in forms}
# Joiners and variation selectors change only how letters are drawn. The dot is left by İ.lower().
_UNREAD = re.compile("[\u200c\u200d\u034f\u061c\ufe00-\ufe0f\U000e0100-\U000e01ef]|(?<=i)\u0307")


def clean_name(typed: str) -> str:
    """The name as it is stored and shown: in NFC, with single spaces and none around it."""
    name = typed.translate(_UNSEEN).strip()
    kinds = {unicodedata.category(character) for character in name}
    if "Cs" in kinds:
        raise InputError(f"the name {name[:MAX_NAME_LENGTH]!a} is not valid UTF-8 text")
    if kinds & {"Cc", "Zl", "Zp"}:
        raise InputError(
            f"the name {name[:MAX_NAME_LENGTH]!r} has a line break or another control character"
        )
    if kinds <= {"Cf", "Zs"}:
        raise InputError("a name cannot be empty")
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a name has at most {MAX_NAME_LENGTH} characters, not {len(name)}")
    return name


def name_key(typed: str) -> str:
    """What is compared. Case, width, ligatures and the kind of apostrophe or hyphen do not count.

    Letters and accents do: Weiß and Weiss are two people, as are Zoë and Zoe.
    """
    plain = unicodedata.normalize("NFKC", clean_name(typed).translate(_FOLDED))
    folded = _UNREAD.sub("", plain.lower().translate(_FOLDED))
    return unicodedata.normalize("NFC", re.sub(" ?- ?", "-", " ".join(folded.split())))


def spelling(typed: str) -> str:
    """Tells apart the people of one `name_key`, which a store of format 1 may have brought."""
    return unicodedata.normalize("NFC", clean_name(typed).lower())
