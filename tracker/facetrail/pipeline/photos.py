"""Names the faces in a photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail_models.sets import ModelSet


@dataclass(frozen=True)
class NamedFace:
    box: Box
    name: str | None
    score: float | None
    """The fused similarity to the closest enrolled person. It is not a percentage."""

    def to_json(self) -> dict[str, Any]:
        score = None if self.score is None else round(self.score, 3)
        return {"box": self.box.rounded(), "name": self.name, "score": score}


class PhotoIdentifier:
    """Make one for any number of photos. It follows changes to the gallery."""

    def __init__(
        self, models: ModelSet, gallery: PhotoSource, settings: Settings | None = None
    ) -> None:
        settings = settings or Settings()
        self._detector = make_detector(models, settings.detector)
        self._identifier = Identifier(models, gallery, settings)

    def identify(self, photo: str | Path | bytes | Picture) -> list[NamedFace]:
        """The faces, largest first. Of several that match one person, the surest gets the name."""
        picture = photo if isinstance(photo, Picture) else read_photo(photo)
        identifier = self._identifier
        identifier.refresh()
        faces = self._detector.find_all(picture)
        verdicts = [identifier.identify(identifier.embed(FaceView.of(picture, f))) for f in faces]
        owners: dict[str | None, int] = {}
        for index in sorted(range(len(faces)), key=lambda i: verdicts[i].false_match_rate):
            owners.setdefault(verdicts[index].name, index)
        return [
            NamedFace(face.box, verdict.name if owners[verdict.name] == i else None, verdict.score)
            for i, (face, verdict) in enumerate(zip(faces, verdicts, strict=True))
        ]
