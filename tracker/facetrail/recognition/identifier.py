"""Decides who a face is, or that it is nobody enrolled."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facetrail.faces import FaceView
from facetrail.recognition.calibration import calibrate, tail
from facetrail.recognition.evidence import Evidence
from facetrail.recognition.fusion import Describer, Description, pool
from facetrail.recognition.quality import GOOD_QUALITY
from facetrail.recognition.references import ReferenceLoader, References
from facetrail.settings import Settings
from facetrail.storage.gallery import Gallery
from facetrail_models.sets import ModelSet

DESCRIBED_PER_REFRESH = 16


@dataclass(frozen=True)
class Verdict:
    name: str | None = None
    score: float | None = None
    """The fused similarity to the closest enrolled person. None if nobody is enrolled."""
    stranger: bool = False
    """Good views have matched nobody. False while there is too little to go by."""
    chance: float = 1.0
    """That a stranger would match someone this well. Of two claims to a name, the smaller wins."""
    closest: str | None = None
    """Whom the face is most like, named or not."""


class Identifier:
    """Any thread may call it."""

    def __init__(
        self, models: ModelSet, gallery: Gallery | None = None, settings: Settings | None = None
    ) -> None:
        self.describer = Describer(models)
        self.tag = self.describer.tag
        self._calibration = calibrate(self.describer)
        self._settings = settings or Settings()
        self._lock = threading.Lock()
        self._loader = None if gallery is None else ReferenceLoader(gallery, self.describer)
        self._references: References | None = self._loader.load() if self._loader else None

    def describe(self, view: FaceView) -> Description:
        return self.describer.describe(view)

    def configure(self, settings: Settings) -> None:
        self._settings = settings

    def refresh(self) -> bool:
        with self._lock:
            fresh = self._loader.load(DESCRIBED_PER_REFRESH) if self._loader else None
            self._references = fresh or self._references
        return fresh is not None

    def identify(self, description: Description) -> Verdict:
        references = self._references
        if references is None or not references.names:
            return Verdict(stranger=description.quality >= GOOD_QUALITY)
        fused, excess = self._calibration.compare(description, references.means)
        best = int(np.argmax(excess))
        chance = min(1.0, tail(float(excess[best])) * len(excess) * 2)
        named, closest = chance <= self._settings.false_name_rate, references.names[best]
        stranger = chance > 0.1 and description.quality >= GOOD_QUALITY
        return Verdict(closest if named else None, float(fused[best]), stranger, chance, closest)

    def judge(self, evidence: Evidence, held: str | None = None) -> Verdict:
        if not evidence.descriptions:
            return Verdict()
        return self.identify(pool(evidence.descriptions, evidence.weights()))

    def likeness(self, a: Sequence[Description], b: Sequence[Description]) -> float:
        if not a or not b:
            return 1.0
        return tail(float(self._calibration.compare(pool(a), pool(b).values[None])[1][0]))
