"""One calibrated score: from two embeddings to a false-match rate and a likelihood ratio.

An embedder crowds together the faces that it saw little of: infants, profiles, masks, blur. Such
a face scores high against part of the cohort, so the z-score that one impostor in a thousand
reaches, the *threshold*, can be predicted for each pair. `scripts/fit_scores.py` fits that.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facetrail.recognition.calibration import Calibration
from facetrail.recognition.camera_colour import COLOUR_DISTANCES, COLOUR_WEIGHTS
from facetrail.recognition.cohort import ADULTS, INFANTS
from facetrail.recognition.fusion import CAMERA_COLOUR, GAINS, HARD_LIGHT, MONOCHROME, POOR, QUALITY
from facetrail_models.arrays import Floats

MODEL_FILE = Path(__file__).parent / "data" / "scores.json"
CLOSEST = 8  # cohort scores, whose mean says how crowded a face's neighbourhood is
WEAK_TERMS = 7  # the last of `threshold_terms`, which only a weak embedder needs
RATES = np.array([0.999, 0.9, 0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-30])
"""The false-match rates whose margins the model holds. Between them the tail is exponential.

The smallest rates, which a search of a long history needs, are extrapolated: no data confirms them.
"""


class Faces(NamedTuple):
    """A row for each face."""

    values: Floats
    traits: Floats
    """What predicts its impostor scores: how it scores against the cohort, and its quality."""
    textures: Floats
    """Its texture's z-scores against the cohort, which tell its pose, light and expression."""
    moments: Floats
    """The mean and the standard deviation of its z-scores against the cohort."""

    @property
    def youth(self) -> Floats:
        """By how much it scores higher against the cohort's infants than against its adults."""
        return np.asarray(self.traits[:, 1] - self.traits[:, 2])


class ScoreModel(NamedTuple):
    """All in z-scores, so that it carries over from one embedder to another."""

    threshold: Floats
    """The weights of `threshold_terms`."""
    margins: Floats
    """The `margin` that impostors reach at each of `RATES`."""
    any_camera: Floats
    one_camera: Floats
    """The weights of `ratio_terms`, for faces from anywhere and for those of one video."""


class MatchScores(NamedTuple):
    """Each is a matrix of probes × references."""

    similarity: Floats
    cnn: Floats
    false_match_rate: Floats
    log_ratio: Floats


class MatchScorer:
    """It never changes, so threads may share it."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        weak, strong = json.loads(MODEL_FILE.read_bytes())
        ends = weak["separation"], strong["separation"]
        self.strength = float(np.interp(calibration.separation, ends, (0, 1)))
        """0 for an embedder as weak as the built-in one, up to 1 for a strong one."""
        shares = 1 - self.strength, self.strength
        self.model = ScoreModel(
            *(np.dot(shares, (weak[key], strong[key])) for key in ScoreModel._fields)
        )

    def faces(self, values: Floats) -> Faces:
        return faces_of(values, self.calibration)

    def compare(self, a: Faces, b: Faces, *, one_camera: bool = False) -> MatchScores:
        model, raw = self.model, self.calibration.compare(a.values, b.values)
        threshold = _weighed(threshold_terms(a, b), model.threshold)
        rate = np.exp(np.interp(margin(raw.z, threshold), model.margins, np.log(RATES)))
        weights = model.one_camera if one_camera else model.any_camera
        ratio = _weighed(ratio_terms(a, b, raw.z, threshold), weights)
        return MatchScores(raw.fused, raw.cnn, rate, ratio)

    def evidence(self, faces: Faces) -> Floats:
        """For each pair from one camera: the log-likelihood ratio, the z-score and its margin."""
        z = self.calibration.compare(faces.values, faces.values).z
        threshold = _weighed(threshold_terms(faces, faces), self.model.threshold)
        ratio = _weighed(ratio_terms(faces, faces, z, threshold), self.model.one_camera)
        return np.array([ratio, z, margin(z, threshold)], np.float32)


def faces_of(values: Floats, calibration: Calibration) -> Faces:
    rows, pictures, length = calibration.cohort.shape
    scores = calibration.compare(values, calibration.cohort.reshape(-1, length))
    by_row = scores.z.reshape(-1, rows, pictures).mean(axis=2)
    traits = (
        np.partition(scores.z, -CLOSEST)[:, -CLOSEST:].mean(axis=1),
        *by_row.T[[INFANTS, ADULTS]],
        *values.T[[QUALITY, POOR, HARD_LIGHT, MONOCHROME]],
        np.log(values[:, GAINS.start]),
    )
    moments = np.column_stack([scores.z.mean(axis=1), scores.z.std(axis=1)])
    return Faces(values, np.array(traits).T, scores.texture / calibration.deviations[1], moments)


def threshold_terms(a: Faces, b: Faces) -> Floats:
    """For each pair: 1, how alike their camera colours and textures are, and each trait of both.

    Those are ordered, since two infants look alike but an infant and an adult do not.

    A weak embedder also takes a room and its light for part of a face. Pooling strengthens what
    such views share, so its gain counts the more, the nearer the colours and the denser the crowd.
    """
    distances = _colour_distances(a.values, b.values)
    near = nearness(a.values, b.values, distances)
    shared = np.ones_like(near), near, a.textures @ b.textures.T / a.textures.shape[1]
    traits, moments = _crossed(a.traits, b.traits), _crossed(a.moments, b.moments)
    low, high = np.minimum(*traits), np.maximum(*traits)
    gain, crowding = low[-1] + high[-1], np.log(np.maximum(low[0], 1) / 2)
    same_room = np.exp(-distances / 2)
    weak = *np.minimum(*moments), *np.maximum(*moments), same_room, gain * near, gain * crowding
    return _stacked([*shared, *low, *high, *weak])


def _crossed(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Their columns, laid out so that they broadcast to a matrix of pairs for each."""
    return np.ascontiguousarray(a.T)[:, :, None], np.ascontiguousarray(b.T)[:, None]


def _stacked(terms: list[Floats]) -> Floats:
    """Along the last axis. In memory each stays whole, since interleaving them is slow."""
    return np.array(terms).transpose(1, 2, 0)


def _weighed(terms: Floats, weights: Floats) -> Floats:
    return np.tensordot(weights, terms.transpose(2, 0, 1), 1)


def nearness(a: Floats, b: Floats, distances: Floats | None = None) -> Floats:
    """For each pair of embeddings' values: 1 if they may share a camera, down to 0 if not.

    Colours cannot rule that out in a tiny face at the far end of a view. `distances` are those of
    their camera colours, if they are at hand.
    """
    distances = _colour_distances(a, b) if distances is None else distances
    near = np.interp(distances, COLOUR_DISTANCES, (1, 0))
    return np.asarray(np.maximum(near, np.maximum(a[:, POOR, None], b[:, POOR]) ** 2))


def _colour_distances(a: Floats, b: Floats) -> Floats:
    offsets = np.subtract(*_crossed(a[:, CAMERA_COLOUR], b[:, CAMERA_COLOUR]))
    return np.asarray(np.linalg.norm(offsets * np.reshape(COLOUR_WEIGHTS, (-1, 1, 1)), axis=0))


def margin(z: Floats, threshold: Floats) -> Floats:
    """How far a score is above its threshold. Where that is high, impostors also vary more."""
    return np.asarray((z - threshold) / np.sqrt(np.maximum(threshold, 1)))


def ratio_terms(a: Faces, b: Faces, z: Floats, threshold: Floats) -> Floats:
    """All vanish with either face's quality, so a poor face is no evidence either way.

    Pooling makes up for poor views only as far as they differ, which its gain measures.
    """
    p, q = (np.minimum(f.values[:, QUALITY] * f.values[:, GAINS.start] ** 2, 1) for f in (a, b))
    r = np.sqrt(p[:, None] * q)
    hard = np.maximum(a.values[:, HARD_LIGHT, None], b.values[:, HARD_LIGHT])
    return _stacked([r * term for term in (1, z, threshold, r, hard, z * r, z * threshold)])
