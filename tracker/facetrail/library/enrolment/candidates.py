"""The faces that a photo or video offers, and which of their views are worth keeping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.library.enrolment.report import Place
from facetrail.recognition.alignment import inner_face
from facetrail.recognition.fusion import CNN, TEXTURE, Embedding, stack
from facetrail.recognition.quality import MIN_QUALITY, clarity, expected_quality
from facetrail_models.arrays import Floats

DOMINANCE = 4.0  # times the next face's area; bystanders are at least twice as far away
REPEAT_DISTANCE = 0.05  # 1 − cosine; a photo that was saved again is under it, a second photo not
SMALL_FACE = 24.0  # px; under this, size is what spoils a view


@dataclass(frozen=True, eq=False)
class EmbeddedView:
    view: FaceView
    embedding: Embedding

    def flaw(self) -> str | None:
        """Why the view cannot be enrolled, if so."""
        face = self.view.face
        if self.embedding.quality >= MIN_QUALITY:
            return None
        if face.box.size < SMALL_FACE:
            return f"too small ({face.box.size:.0f} px)"
        if expected_quality(face) < clarity(inner_face(self.view)):
            return "turned away or covered"
        return "too blurred or too dark"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One face of a source: a single view in a photo, several in a video."""

    samples: tuple[EmbeddedView, ...]
    prominence: float
    """Its area, summed over the frames."""
    place: Place

    @property
    def embeddings(self) -> list[Embedding]:
        return [sample.embedding for sample in self.samples]


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    subjects: tuple[Candidate, ...]
    picked: bool = False
    """The user has pointed at its one subject, so nothing overrules them."""

    def ranked(self) -> list[Candidate]:
        return sorted(self.subjects, key=lambda subject: -subject.prominence)

    def main_subject(self) -> Candidate | None:
        """The only face, or one beside which all others are background."""
        first, *others = self.ranked()
        return None if others and first.prominence < DOMINANCE * others[0].prominence else first


def distances(rows: Sequence[EmbeddedView], columns: Sequence[EmbeddedView]) -> Floats:
    """How differently each pair of views looks, from 0 for the same picture."""
    if not rows or not columns:
        return np.empty((len(rows), len(columns)), np.float32)
    a, b = (stack([sample.embedding for sample in samples]) for samples in (rows, columns))
    return np.asarray(1 - (a[:, CNN] @ b[:, CNN].T + a[:, TEXTURE] @ b[:, TEXTURE].T) / 2)


def varied(samples: Sequence[EmbeddedView], count: int) -> list[EmbeddedView]:
    """Good views that stand for all the others, without repeats.

    Each next one most shortens the distances from the views to their nearest kept one. Taking the
    most distant instead would collect the freaks: blinks, blur and hands over the face.
    """
    quality = np.array([sample.embedding.quality for sample in samples]) + 1e-6
    between, gaps = distances(samples, samples), np.full(len(samples), 2.0)
    kept: list[EmbeddedView] = []
    while len(kept) < count and (new := gaps > REPEAT_DISTANCE).any():
        gain = np.maximum(gaps - between, 0) @ quality
        best = int(np.argmax(quality * gain * new))
        kept.append(samples[best])
        gaps = np.minimum(gaps, between[best])
        gaps[best] = 0
    return kept
