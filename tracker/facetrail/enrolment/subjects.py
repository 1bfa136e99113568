"""The faces that a photo or video offers, and which of their views are worth keeping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.enrolment.report import Place
from facetrail.faces import FaceView
from facetrail.recognition.alignment import inner_face
from facetrail.recognition.fusion import Description
from facetrail.recognition.quality import MIN_QUALITY, clarity, promise

DOMINANCE = 4.0  # times the next face's area; bystanders are at least twice as far away
REPEAT_DISTANCE = 0.03  # 1 − cosine; a resized or recompressed copy of a photo stays under it
SMALL_FACE = 24.0  # px; under this, size is what spoils a view


@dataclass(frozen=True, eq=False)
class Shot:
    view: FaceView
    description: Description

    def flaw(self) -> str | None:
        """Why the view cannot be enrolled, if so."""
        face = self.view.face
        if self.description.quality >= MIN_QUALITY:
            return None
        if face.box.size < SMALL_FACE:
            return f"too small ({face.box.size:.0f} px)"
        if promise(face) < clarity(inner_face(self.view)):
            return "turned away or covered"
        return "too blurred or too dark"


@dataclass(frozen=True, eq=False)
class Subject:
    """One face of a source: a single view in a photo, several in a video."""

    shots: tuple[Shot, ...]
    prominence: float
    """Its area, summed over the frames."""
    place: Place

    @property
    def descriptions(self) -> list[Description]:
        return [shot.description for shot in self.shots]


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    subjects: tuple[Subject, ...]
    picked: bool = False
    """The user has pointed at its one subject, so nothing overrules them."""

    def main_subject(self) -> Subject | None:
        """The only face, or one beside which all others are background."""
        first, *others = sorted(self.subjects, key=lambda subject: -subject.prominence)
        return None if others and first.prominence < DOMINANCE * others[0].prominence else first


def distances(shot: Shot, others: Sequence[Shot]) -> list[float]:
    """How differently the views look, from 0 for the same picture."""
    own = shot.description
    return [
        1 - float(own.cnn @ other.description.cnn + own.texture @ other.description.texture) / 2
        for other in others
    ]


def varied(shots: Sequence[Shot], count: int) -> list[Shot]:
    """The best view, then each time the one that adds most: good, and unlike those kept."""
    quality = np.array([shot.description.quality for shot in shots]) + 1e-6
    gaps = np.full(len(shots), 2.0)
    kept: list[Shot] = []
    while len(kept) < count and (gaps > REPEAT_DISTANCE).any():
        kept.append(shots[int(np.argmax(quality * gaps * (gaps > REPEAT_DISTANCE)))])
        gaps = np.minimum(gaps, distances(kept[-1], shots))
    return kept
