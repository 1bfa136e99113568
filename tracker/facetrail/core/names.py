"""What counts as a person's name, and when two spellings are one person."""

import unicodedata

from facetrail.core.errors import InputError

MAX_NAME_LENGTH = 100  # characters

# These come along unseen when text is copied: zero-width space, word joiner, soft hyphen,
# byte-order mark, and the marks that set the direction of writing.
_UNSEEN = dict.fromkeys(
    [0x200B, 0x2060, 0xAD, 0xFEFF, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
)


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
    """What is compared. Letter case makes no difference, but Weiß and Weiss are two people."""
    return unicodedata.normalize("NFC", clean_name(typed).lower())
