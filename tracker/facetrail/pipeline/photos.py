"""Names the faces in a photo, and compares two faces."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.results import Face
from facetrail.core.settings import Settings
from facetrail.detection.factory import make_detector
from facetrail.identity.naming import MARGIN
from facetrail.media.photos import AnyPicture, read_picture
from facetrail.recognition.closeup import Closeup
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail.recognition.quality import GOOD_QUALITY, POOR_QUALITY
from facetrail.recognition.references import ONE_CAMERA_TRIES
from facetrail.recognition.scoring import nearness
from facetrail.recognition.template import Template
from facetrail.tracking.landmarks import Anchor, LandmarkFilter, Whereabouts
from facetrail_models.sets import ModelSet, load_models

DIFFERENT = math.log(1 / 10)  # the likelihood ratio, one person against two, that says two
CHILD = 1.5  # the youth that 5% of FairFace's adults exceed, and 80% of its children of 3 to 9
LISTED = 8  # faces whose boxes a message gives


@dataclass(frozen=True, eq=False)
class NamedFace(Face):
    box: Box
    name: str | None
    score: float | None
    """The fused similarity to the closest enrolled person. It is not a percentage."""

    def to_json(self, *, landmarks: bool = False) -> dict[str, Any]:
        score = None if self.score is None else round(self.score, 3)
        plain = {"box": self.box.rounded(), "name": self.name, "score": score}
        return plain | self.landmarks_json() if landmarks else plain


@dataclass(frozen=True)
class Verification:
    """Whether two faces are one person's. Its fields can also be read as keys."""

    same: bool | None
    """None for a near miss or a poor view."""
    similarity: float
    false_match_rate: float
    """How often two different people look as alike."""

    def to_json(self) -> dict[str, Any]:
        rate = float(f"{self.false_match_rate:.3g}")
        return {
            "same": self.same,
            "similarity": round(self.similarity, 3),
            "false_match_rate": rate,
        }

    def __getitem__(self, key: str) -> Any:
        return asdict(self)[key]


class PhotoIdentifier:
    """Make one for any number of photos. It follows changes to the gallery, if it has one."""

    def __init__(
        self, models: ModelSet, gallery: PhotoSource | None = None, settings: Settings | None = None
    ) -> None:
        settings = settings or Settings()
        self._detector = make_detector(models, settings.detector)
        self._identifier = Identifier(models, gallery, settings)
        self._gate = models.embedder.spec.threshold or -1.0
        self._made_of = models, gallery, settings

    def __reduce__(self) -> tuple[object, ...]:
        """A worker makes its own."""
        return PhotoIdentifier, self._made_of

    def identify(self, photo: AnyPicture) -> list[NamedFace]:
        """The faces, largest first. Of several that match one person, the surest gets the name."""
        picture, identifier = read_picture(photo), self._identifier
        identifier.refresh()
        faces = self._detector.find_all(picture)
        embeddings = [identifier.embed(FaceView.of(picture, face)) for face in faces]
        verdicts = [identifier.identify(embedding) for embedding in embeddings]
        owners: dict[str | None, int] = {}
        for index in sorted(range(len(faces)), key=lambda i: verdicts[i].false_match_rate):
            owners.setdefault(verdicts[index].name, index)
        return [
            NamedFace(
                face.box,
                verdict.name if owners[verdict.name] == i else None,
                verdict.score,
                details=self._closeup(picture, face, embeddings[i]),
            )
            for i, (face, verdict) in enumerate(zip(faces, verdicts, strict=True))
        ]

    def compare(self, a: AnyPicture | Face, b: AnyPicture | Face) -> Verification:
        """Each is a photo of one face, a face, or an embedding.

        They are the same person if one would get the other's name, were only that one enrolled,
        and neither view is poor. A child is never called different, since a face changes so much
        as it grows that the same person scores like a stranger.
        """
        scorer, dial = self._identifier.scorer, self._identifier.settings.false_name_rate
        one, other = self._embedding(a), self._embedding(b)
        rows = one.values[None], other.values[None]
        faces = [scorer.faces(row) for row in rows]
        scores = scorer.compare(*faces)
        similarity, cnn, rate, ratio = (float(each.item()) for each in scores)
        rate = min(rate * ONE_CAMERA_TRIES ** float(nearness(*rows).item()), 1.0)
        quality, same = min(one.quality, other.quality), None
        if rate <= dial and cnn >= self._gate and quality >= POOR_QUALITY:
            same = True
        elif rate > dial * MARGIN and ratio <= DIFFERENT and quality >= GOOD_QUALITY:
            same = None if any(face.youth > CHILD for face in faces) else False
        return Verification(same, similarity, rate)

    def only_face(self, photo: AnyPicture, box: Box | None = None, option: str = "") -> NamedFace:
        """In the photo, or in a box of it. The error for several says how to pick one."""
        faces = [f for f in self.identify(photo) if not box or box.contains(*f.box.centre)]
        label = str(photo) if isinstance(photo, str | Path) else "the picture"
        label = f"that box of {label}" if box else label
        if not faces:
            raise InputError(f"no face was found in {label}")
        if len(faces) > 1:
            boxes = (",".join(str(round(value)) for value in f.box) for f in faces[:LISTED])
            picks = " or ".join(f"{option} {each}" for each in boxes)
            how = f"with {picks}" if option else "from PhotoIdentifier.identify"
            raise InputError(f"{label} shows {len(faces)} faces. Pick one {how}")
        return faces[0]

    def _embedding(self, given: AnyPicture | Face) -> Embedding:
        is_vector = isinstance(given, np.ndarray) and given.ndim == 1
        vector = np.asarray(given) if is_vector else self._face(given).embedding
        if vector is None:
            raise InputError("this face has no embedding yet")
        length = self._identifier.embedder.length
        if len(vector) != length or not abs(np.linalg.norm(vector) - 1) < 0.01:
            raise InputError(f"an embedding of these models is a unit vector of {length} numbers")
        return Embedding.from_vector(vector)

    def _face(self, given: AnyPicture | Face) -> Face:
        return given if isinstance(given, Face) else self.only_face(given)

    def _closeup(self, picture: Picture, face: Detection, embedding: Embedding) -> Closeup:
        where = Whereabouts(face.box, Anchor.of(face.box), close_look=face, roll=face.roll)
        locate = partial(LandmarkFilter().locate, self._detector, where)
        closeup = Closeup(picture, locate, Template.of(embedding))
        _ = closeup.view  # now, since the photo is not kept
        return closeup


def compare(
    a: AnyPicture | Face,
    b: AnyPicture | Face,
    models: ModelSet | str | Path | None = None,
    settings: Settings | None = None,
) -> Verification:
    """`PhotoIdentifier.compare`, for a single pair."""
    models = models if isinstance(models, ModelSet) else load_models(models)
    return PhotoIdentifier(models, None, settings).compare(a, b)
