"""What a user can decide about a face, and the one rule by which that and the gallery name it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, Self, TypeVar

LISTED = 20  # of the latest decisions, from which one is chosen to be undone

Who = TypeVar("Who", bound=Hashable)
"""A person: their name, or their id in the store."""


class Verb(StrEnum):
    """The values are stored."""

    NAME = "name"
    MERGE = "merge"
    SPLIT = "split"
    NOT_THIS_PERSON = "not this person"
    UNKNOWN = "unknown"
    """It is nobody who is enrolled."""
    NOT_A_FACE = "not a face"
    HIDE = "hide"
    SHOW = "show"
    COVER = "cover"
    UNCOVER = "uncover"
    ERASE = "erase"
    FORGET = "forget"


BLUR_VERBS = Verb.HIDE, Verb.SHOW, Verb.COVER, Verb.UNCOVER
"""They say what `blur` covers, and nothing about who is who."""
ERASURES = Verb.ERASE, Verb.FORGET
"""They keep a new analysis from storing a face again, and cannot be undone."""


@dataclass(frozen=True)
class Ruling(Generic[Who]):
    """What all the decisions on a face come to."""

    given: Who | None = None
    refused: frozenset[Who] = frozenset()
    unknown: bool = False
    not_a_face: bool = False
    erased: bool = False

    @classmethod
    def after(cls, before: Sequence[Self], verb: Verb, who: Who | None) -> Self:
        """Of a decision that reaches faces with these rulings, of which the latest comes last."""
        refused = frozenset[Who]().union(*(each.refused for each in before))
        own = frozenset[Who]() if who is None else frozenset([who])
        erased = verb in ERASURES or all(each.erased for each in before)
        match verb:
            case Verb.NAME:
                return cls(who, refused - own)
            case Verb.MERGE:
                given = next((each.given for each in reversed(before) if each.given), None)
                return cls(given, refused - own, erased=erased)
        return cls(None, refused | own, verb is Verb.UNKNOWN, verb is Verb.NOT_A_FACE, erased)

    @classmethod
    def of(cls, decisions: Iterable[tuple[Verb, Who | None]]) -> Self:
        """For one face, from the decisions on it in their order."""
        ruling = cls()
        for verb, who in decisions:
            ruling = cls.after([ruling], verb, who)
        return ruling

    @property
    def is_final(self) -> bool:
        """Recognition has no say."""
        return bool(self.given or self.unknown or self.not_a_face)

    def resolve(self, recognised: Iterable[Who | None]) -> Who | None:
        """Who the face is, given whom it was recognised as, the likeliest first."""
        if self.is_final:
            return self.given
        return next((who for who in recognised if who and who not in self.refused), None)
