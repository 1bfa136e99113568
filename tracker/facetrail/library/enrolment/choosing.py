"""Decides which face of each source is the person's, and whether they all show one person."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from facetrail.library.enrolment.candidates import Candidate, Source
from facetrail.recognition.fusion import Embedding, pool
from facetrail.recognition.identifier import Identifier

MATCH_RATE = 0.002  # false-match rate, summed over a group's faces, at which one is the person
MATCH_LEAD = 30.0  # the next face's false-match rate must be this many times higher

Face = Sequence[Embedding]


def choose_subjects(
    sources: Sequence[Source], stored: Sequence[Embedding], identifier: Identifier
) -> dict[Source, Candidate]:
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


def _matching(source: Source, known: Face, identifier: Identifier) -> Candidate | None:
    if not known:
        return None
    rates = {face: identifier.likeness(face.embeddings, known) for face in source.subjects}
    best, second, *_ = sorted(rates, key=rates.__getitem__)
    sure = rates[best] * len(rates) <= MATCH_RATE
    return best if sure and rates[second] > MATCH_LEAD * rates[best] else None


def belonging(
    faces: Sequence[Face], stored: Sequence[Embedding], identifier: Identifier, rate: float
) -> list[bool]:
    """Whether each face joins the stored photos or, if there are none, most of the faces.

    Faces are clustered by average linkage of their z-scores against impostors. Two clusters are
    two people if their false-match rate is above `rate`.
    """
    everyone = [*map(pool, faces), *stored]
    if not faces or len(everyone) == 1:
        return [True] * len(faces)

    from scipy.cluster.hierarchy import fcluster, linkage  # SciPy is slow to import
    from scipy.special import ndtri

    least = 1e-12  # keeps z-scores finite, and distances from being negative
    rates = np.asarray(identifier.false_match_rates(everyone, everyone), np.float64)
    z = ndtri(rates.clip(least, 1 - least))
    tree = linkage(((z + z.T) / 2)[np.triu_indices(len(z), 1)] - ndtri(least), "average")
    clusters = fcluster(tree, ndtri(rate) - ndtri(least), "distance").tolist()
    new, known = clusters[: len(faces)], clusters[len(faces) :]
    own = known or [cluster for cluster, size in Counter(new).items() if 2 * size > len(new)]
    return [cluster in own for cluster in new]
