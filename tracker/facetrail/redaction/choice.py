"""Whom the user wants hidden, and which faces that means. A doubt is settled by hiding."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.core.settings import Settings
from facetrail.identity.naming import Namer
from facetrail.library.gallery import Gallery
from facetrail.recognition.identifier import Identifier, Verdict
from facetrail.recognition.template import Template
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline

SURE = Settings(false_name_rate=1e-4)  # to show a face by its name: a tenth of the usual rate
UNLIKE = 0.2  # a false-match rate; a face that strangers outdo this often is not that person's
UNLIKE_LOG_RATIO = -8.0  # the same, within a video; one person's profile and front can give -5
CLEAR_MATCH = math.log(20)  # a likelihood ratio that one in a hundred faces of a video reaches
LIKE = 0.01  # a false-match rate; a face that is this close to someone's photos may well be theirs
SEEN_WELL = 0.8  # the quality from which being unlike a person's photos rules that person out


@dataclass(frozen=True)
class Choice:
    """Everyone is hidden but these people or, with `only`, nobody but them."""

    names: frozenset[str] = frozenset()
    ids: frozenset[int] = frozenset()
    """Of the video's timeline."""
    only: bool = False

    @classmethod
    def of(cls, words: Collection[str], gallery: Gallery, *, only: bool = False) -> Self:
        """A word is an enrolled name, or an id: `id:3`, or just `3` if nobody has that name."""
        people = {name_key(person.name) for person in gallery.people()}
        names, ids = set(), set()
        for word in words:
            number = word.removeprefix("id:")
            if number.isascii() and number.isdecimal() and name_key(word) not in people:
                ids.add(int(number))
            else:
                names.add(gallery.enrolled(word).name)
        return cls(frozenset(names), frozenset(ids), only)

    @property
    def skim(self) -> bool:
        """Whether a timeline made from some of the frames serves it.

        A name must be sure, which every frame helps. Ids are those that `replay` prints.
        """
        return bool(self.ids) or not self.names

    def chosen(self, timeline: Timeline) -> list[Subject]:
        named = [subject for subject in timeline.subjects if subject.name in self.names]
        return [*named, *map(timeline.subject, sorted(self.ids))]

    def shown(self, timeline: Timeline, identifier: Identifier) -> set[int]:
        """The ids of the subjects that stay visible."""
        chosen = self.chosen(timeline)
        if not self.only:
            sure = (s for s in chosen if s.id in self.ids or self._is_kept(s, timeline, identifier))
            return {each.id for each in sure}
        others = (subject for subject in timeline.subjects if subject not in chosen)
        return {each.id for each in others if self._is_none_of(each, chosen, identifier)}

    def shown_in_photo(
        self, faces: Sequence[Template | None], identifier: Identifier
    ) -> list[bool]:
        """Whether each face stays visible. None is one that is too poor to embed."""
        sure = SURE if self.only else self._keeping(identifier)
        verdicts = [identifier.identify(face, sure) if face else Verdict() for face in faces]
        names = [verdict.name for verdict in verdicts]
        if not self.only:
            return [name in self.names and names.count(name) == 1 for name in names]
        if self.names <= set(names):
            theirs = [f for f, name in zip(faces, names, strict=True) if f and name in self.names]
            return [
                name not in self.names if name else not (f and self.matches(f, theirs, identifier))
                for f, name in zip(faces, names, strict=True)
            ]
        return [bool(f and self._is_unlike(v, f)) for f, v in zip(faces, verdicts, strict=True)]

    def matches(self, face: Template, theirs: Sequence[Template], identifier: Identifier) -> bool:
        """Whether a face is clearly like one of the chosen, by their photos or by these views.

        That outranks being on screen beside them, as in a mirror or a call's self-view.
        """
        verdict = identifier.identify(face)
        if verdict.closest in self.names and verdict.false_match_rate <= LIKE:
            return True
        return bool((identifier.log_ratios([face], theirs) >= CLEAR_MATCH).any())

    def all_found(self, chosen: Sequence[Subject]) -> bool:
        return self.names <= {subject.name for subject in chosen}

    def check_for_photos(self) -> None:
        if self.ids:
            raise InputError(f"nobody called '{min(self.ids)}' is enrolled, and photos have no ids")

    def _keeping(self, identifier: Identifier) -> Settings:
        """A stranger who is taken for anyone else in the gallery stays covered."""
        share = len(self.names) / max(identifier.enrolled, len(self.names), 1) or 1.0
        rate = min(SURE.false_name_rate / share, Settings.false_name_rate)
        return Settings(false_name_rate=rate)

    def _is_kept(self, subject: Subject, timeline: Timeline, identifier: Identifier) -> bool:
        """It earns its name as the timeline gave it, but at a stricter rate."""
        rivals = (s for s in timeline.subjects if s is not subject and subject.meets(s) is not None)
        namer = Namer(identifier, self._keeping(identifier))
        verdict = namer.judge(subject.identity, (each.identity for each in rivals))
        return subject.by_hand or verdict.name == subject.name

    def _is_none_of(
        self, subject: Subject, chosen: Sequence[Subject], identifier: Identifier
    ) -> bool:
        if subject.name and _is_sure(subject, identifier):
            return True
        known = [each.template for each in chosen if each.template]
        if subject.template and self.matches(subject.template, known, identifier):
            return False
        rivals = [each for each in chosen if subject.meets(each) is None]
        if not rivals and self.all_found(chosen):
            return True
        face, theirs = subject.template, [each.template for each in rivals if each.template]
        if face is None or len(theirs) < len(rivals):
            return False
        # Where their photos rule the face out too, the video has only half of the work to do.
        enrolled = all(each.name and not each.by_hand for each in rivals)
        well = face.count > 1 and face.embedding.quality >= SEEN_WELL
        share = 0.5 if enrolled and well and identifier.identify(face).stranger else 1.0
        if theirs and identifier.log_ratios([face], theirs).max() > share * UNLIKE_LOG_RATIO:
            return False
        return self.all_found(chosen) or self._is_unlike(identifier.identify(face, SURE), face)

    def _is_unlike(self, verdict: Verdict, face: Template) -> bool:
        """It is surely someone else, or it was seen well and is far from all who are chosen."""
        if verdict.name:
            return verdict.name not in self.names
        return face.embedding.quality >= SEEN_WELL and verdict.false_match_rate > UNLIKE


def _is_sure(subject: Subject, identifier: Identifier) -> bool:
    face = subject.template
    return subject.by_hand or bool(face and identifier.identify(face, SURE).name == subject.name)
