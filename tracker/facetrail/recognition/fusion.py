"""Embeds a face by CNN, HOG and LBP features, and by the conditions it was seen in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from facetrail.core.faces import FaceView
from facetrail.recognition.alignment import align_for, inner_face
from facetrail.recognition.camera_colour import COLOUR_LENGTH, camera_colour
from facetrail.recognition.illumination import exposure_gain, hardness, local_contrast
from facetrail.recognition.quality import poorness, view_quality
from facetrail.recognition.texture import TEXTURE_DIMENSIONS, histograms, projection
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

RECIPE = 8
"""Raise it with any change to embeddings, so that stored ones are redone."""

HARDNESS_FROM, HARDNESS_TO = 0.7, 1.3  # the fusion's weights move; below, relighting is enough

# The places in an embedding's values.
QUALITY, MONOCHROME = 0, 1
CLEAN, POOR, HARD_LIGHT = 2, 3, 4
CONDITIONS = slice(CLEAN, HARD_LIGHT + 1)
"""How far the view is a clean one, a poor one, and one in hard light. They sum to 1."""
GAINS = slice(CONDITIONS.stop, CONDITIONS.stop + 2)
"""By how much pooling has stretched the CNN's vector, and the texture's."""
CAMERA_COLOUR = slice(GAINS.stop, GAINS.stop + COLOUR_LENGTH)
TEXTURE = slice(CAMERA_COLOUR.stop, CAMERA_COLOUR.stop + TEXTURE_DIMENSIONS)
CNN = slice(TEXTURE.stop, None)
FAINT = 2.0**-14  # scales all but the CNN's part in a `vector`, so that no dot product feels it


@dataclass(frozen=True, eq=False)
class Embedding:
    """One view of a face, or several pooled. It is one array, so that many stack into a matrix."""

    values: Floats

    @property
    def quality(self) -> float:
        return float(self.values[QUALITY])

    @property
    def hard_light(self) -> float:
        """0 for even light, up to 1 for deep shadow or darkness."""
        return float(self.values[HARD_LIGHT])

    @property
    def monochrome(self) -> float:
        """1 for a view without colour, such as infrared; for pooled views, their share."""
        return float(self.values[MONOCHROME])

    @property
    def texture(self) -> Floats:
        """HOG and LBP, as a unit vector."""
        return self.values[TEXTURE]

    @property
    def cnn(self) -> Floats:
        """The embedder's unit vector."""
        return self.values[CNN]

    @property
    def vector(self) -> Floats:
        """For programs: to any library it is the CNN's unit vector, and yet nothing is lost."""
        return np.concatenate([self.values[: CNN.start] * FAINT, self.cnn])

    @classmethod
    def from_vector(cls, vector: Floats) -> Self:
        return cls(np.concatenate([vector[: CNN.start] / FAINT, vector[CNN]], dtype=np.float32))

    def to_bytes(self) -> bytes:
        return self.values.astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, "<f2").astype(np.float32))


class FusedEmbedder:
    """Any thread may call it. Without `relight` the CNN sees hard light as it is."""

    def __init__(self, models: ModelSet, *, relight: bool = True) -> None:
        self.embedder = models.embedder
        self._relight = relight
        self._projection = projection()
        made_from = f"{RECIPE} {relight} {self.embedder.tag} {self._projection.tag}"
        self.tag = hashlib.sha256(made_from.encode()).hexdigest()[:16]
        """Differs between any two embedders whose embeddings must not be compared."""
        self.length = CNN.start + self.embedder.dimensions

    def embed(self, view: FaceView) -> Embedding:
        """For a crop that is already aligned, see `alignment.aligned_view`."""
        grey = inner_face(view)
        quality, light = view_quality(view, grey), hardness(grey)
        relighting = min(light, 1.0) * self._relight
        hard = min(max((light - HARDNESS_FROM) / (HARDNESS_TO - HARDNESS_FROM), 0.0), 1.0)
        poor = (1 - hard) * poorness(quality)
        colour = camera_colour(view)
        if relighting and (gain := exposure_gain(grey)) > 1:
            # Before any resampling, which would round the few levels of a dark face away.
            view = replace(view, crop=cv2.convertScaleAbs(view.crop, alpha=gain))
            grey = inner_face(view)
        texture = self._projection(histograms(grey))
        face = align_for(view, self.embedder.spec)
        values = np.empty(self.length, np.float32)
        values[QUALITY], values[GAINS] = quality, 1
        values[CONDITIONS] = 1 - poor - hard, poor, hard
        values[CAMERA_COLOUR], values[MONOCHROME] = colour
        values[TEXTURE] = texture / max(float(texture @ texture) ** 0.5, 1e-12)
        values[CNN] = self.embedder(local_contrast(face, relighting) if relighting else face)
        return Embedding(values.astype(np.float16).astype(np.float32))  # as if it were stored


def stack(embeddings: Sequence[Embedding]) -> Floats:
    """A row of values for each."""
    return np.array([embedding.values for embedding in embeddings])


def pool(embeddings: Sequence[Embedding]) -> Embedding:
    """What several views of one face have in common. They count by their quality."""
    if len(embeddings) == 1:
        return embeddings[0]
    rows = stack(embeddings)
    shares = view_weight(rows[:, QUALITY])
    return Embedding(stretched(shares @ rows / shares.sum()))


def view_weight(quality: Any) -> Any:
    """Of one quality, or of an array of them."""
    return quality * quality + 1e-4


def stretched(values: Floats) -> Floats:
    """Bring a mean of embeddings, or a row of them each, back to unit vectors, in place."""
    for place, part in enumerate((values[..., CNN], values[..., TEXTURE]), GAINS.start):
        gain = (np.vecdot(part, part) + 1e-8) ** -0.5
        part *= gain[..., None]
        values[..., place] *= gain
    return values
