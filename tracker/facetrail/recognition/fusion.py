"""Describes a face by CNN, HOG and LBP features, and by the conditions it was seen in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facetrail.faces import FaceView
from facetrail.recognition.alignment import align, inner_face
from facetrail.recognition.illumination import hardness, local_contrast
from facetrail.recognition.quality import clarity, promise
from facetrail.recognition.texture import TEXTURE_DIMENSIONS, histograms, projection
from facetrail_models.arrays import Floats, Image
from facetrail_models.sets import ModelSet

RECIPE = 1
"""Raise it with any change to how descriptions are computed, so that stored ones are redone."""

MONOCHROME_SPREAD = 1.5  # grey levels; the colour differences that compression alone leaves
_CONDITIONS = 3


@dataclass(frozen=True, eq=False)
class Description:
    """One view of a face, or several pooled, as one array."""

    values: Floats

    @property
    def quality(self) -> float:
        return float(self.values[0])

    @property
    def hard_light(self) -> float:
        """0 for even light, up to 1 for deep shadow or darkness."""
        return float(self.values[1])

    @property
    def monochrome(self) -> float:
        """1 for a view without colour, such as infrared; for pooled views, their share."""
        return float(self.values[2])

    @property
    def texture(self) -> Floats:
        """HOG and LBP, as a unit vector."""
        return self.values[TEXTURE]

    @property
    def cnn(self) -> Floats:
        """The embedder's unit vector."""
        return self.values[CNN]

    def to_bytes(self) -> bytes:
        return self.values.astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, "<f2").astype(np.float32))


CONDITIONS = slice(_CONDITIONS)
TEXTURE = slice(_CONDITIONS, _CONDITIONS + TEXTURE_DIMENSIONS)
CNN = slice(TEXTURE.stop, None)


class Describer:
    """Any thread may call it. Without `relight` the CNN sees hard light as it is."""

    def __init__(self, models: ModelSet, *, relight: bool = True) -> None:
        self._embedder = models.embedder
        self._relight = relight
        self._projection = projection()
        made_from = f"{RECIPE} {relight} {self._embedder.tag} {self._projection.tag}"
        self.tag = hashlib.sha256(made_from.encode()).hexdigest()[:16]
        """Differs between any two describers whose descriptions must not be compared."""
        self.length = CNN.start + self._embedder.dimensions

    def describe(self, view: FaceView) -> Description:
        """For a crop that is already aligned, see `alignment.aligned_view`."""
        spec, grey = self._embedder.spec, inner_face(view)
        face = align(
            view, spec.size, eyes_only=spec.alignment == "eyes", margin=spec.margin, drop=spec.drop
        )
        hard_light = hardness(grey)
        values = np.empty(self.length, np.float32)
        values[CONDITIONS] = promise(view.face) * clarity(grey), hard_light, _is_monochrome(face)
        values[TEXTURE] = _unit(self._projection(histograms(grey)))
        if hard_light and self._relight:
            face = local_contrast(face, hard_light)
        values[CNN] = self._embedder(face)
        return Description(values.astype(np.float16).astype(np.float32))  # as if it were stored


def pool(
    descriptions: Sequence[Description], weights: Sequence[float] | None = None
) -> Description:
    """What several views of one face have in common. By default they count by their quality."""
    if len(descriptions) == 1:
        return descriptions[0]
    rows = np.array([description.values for description in descriptions])
    shares = view_weight(rows[:, 0]) if weights is None else np.array(weights, np.float32)
    return Description(normalised(shares @ rows / shares.sum()))


def view_weight(quality: Floats) -> Floats:
    return quality * quality + np.float32(1e-4)


def normalised(values: Floats) -> Floats:
    """Bring averaged descriptions (one, or one per row) back to unit length, in place."""
    for part in values[..., TEXTURE], values[..., CNN]:
        part /= np.sqrt(np.vecdot(part, part) + 1e-12)[..., None]
    return values


def _unit(vector: Floats) -> Floats:
    return vector / max(float(vector @ vector) ** 0.5, 1e-12)


def _is_monochrome(face: Image) -> bool:
    """A tint is no colour: what counts is whether hue varies over the picture."""
    samples = face[::4, ::4].reshape(-1, 3).astype(np.float32)
    return bool((samples[:, 2] - samples[:, 1]).std() < MONOCHROME_SPREAD)
