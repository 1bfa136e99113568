"""Decides which face of each source is the person's. It never guesses."""

import statistics
from collections.abc import Sequence

from facetrail.enrolment.subjects import Source, Subject
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier

MATCH_CHANCE = 0.002  # that any face of a group matches the person this well, though none is theirs
MATCH_LEAD = 30.0  # times; by this much the next face must be the likelier stranger
ODD_CHANCE = 0.35  # a face that strangers equal this often is unlike the person's others...
AGREEMENT_CHANCE = 1e-3  # ...if those are typically this much like each other
COMPARED = 20  # faces at most say what the person looks like, so that time grows linearly

Face = Sequence[Embedding]


def choose_subjects(
    sources: Sequence[Source], stored: Sequence[Embedding], identifier: Identifier
) -> dict[Source, Subject]:
    """The person's face in each source where it can be told.

    Sources with one face come first. They and the stored photos then vouch for a face among
    several, even one in the background. Failing that, a dominant face is taken, and it helps to
    decide the groups.
    """
    chosen = {source: source.subjects[0] for source in sources if len(source.subjects) == 1}

    def references() -> list[Embedding]:
        return [*stored, *(each for subject in chosen.values() for each in subject.embeddings)]

    known = references()
    for source in sources:
        if source not in chosen and (main := source.main_subject()):
            chosen[source] = _matching(source, known, identifier) or main
    known = references()
    for source in sources:
        if source not in chosen and (match := _matching(source, known, identifier)):
            chosen[source] = match
    return {source: chosen[source] for source in sources if source in chosen}


def _matching(source: Source, known: Face, identifier: Identifier) -> Subject | None:
    if not known:
        return None
    chances = {face: identifier.likeness(face.embeddings, known) for face in source.subjects}
    best, second, *_ = sorted(chances, key=chances.__getitem__)
    sure = chances[best] * len(chances) <= MATCH_CHANCE
    return best if sure and chances[second] > MATCH_LEAD * chances[best] else None


def odd_ones_out(
    faces: Sequence[Face], stored: Sequence[Embedding], identifier: Identifier
) -> list[bool]:
    """Whether each face is unlike the person's others, while those agree with each other.

    Asking for agreement keeps a weak model, which doubts many true photos, from rejecting them.
    """
    everyone = [*faces, *([embedding] for embedding in stored)]

    def chance(index: int, among: Sequence[int]) -> float:
        others = [each for other in among if other != index for each in everyone[other]]
        return identifier.likeness(everyone[index], others)

    def is_odd(index: int) -> bool:
        others = [other for other in range(len(everyone)) if other != index][-COMPARED:]
        return (
            len(others) >= 2
            and chance(index, others) >= ODD_CHANCE
            and statistics.median(chance(other, others) for other in others) <= AGREEMENT_CHANCE
        )

    return [is_odd(index) for index in range(len(faces))]
