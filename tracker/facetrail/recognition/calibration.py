"""Learns, for any embedder, how to weigh the features and how it sees the cohort."""

import io
import zlib
from typing import NamedTuple

import numpy as np

from facetrail.recognition import cohort
from facetrail.recognition.fusion import CNN, CONDITIONS, TEXTURE, FusedEmbedder, stack
from facetrail.recognition.input_scale import SEPARATION_GAIN, check_input_scale
from facetrail_models.arrays import Floats
from facetrail_models.cache import cached

PARTS = CNN, TEXTURE
# The calibration set sat for one camera, which flatters HOG and LBP: in press photos they keep
# about this share of their gap between one person and two. Drawn shadows flatter the CNN instead.
TEXTURE_TRUST, TEXTURE_TRUST_IN_HARD_LIGHT = 0.5, 1.5


class Comparison(NamedTuple):
    """Each is a matrix of probes × references."""

    fused: Floats
    """The weighted mean of the CNN's cosine and that of HOG and LBP."""
    z: Floats
    """Its z-score among unrelated faces, which is on one scale for all embedders."""
    cnn: Floats
    texture: Floats


class Calibration(NamedTuple):
    weights: Floats
    """The share of HOG and LBP in the fusion, for each pair of conditions."""
    separation: Floats
    """By how many standard deviations two clean views of one person score above two people's."""
    means: Floats
    deviations: Floats
    """Of the CNN's cosines between unrelated faces, and of the texture's."""
    cohort: Floats
    """The cohort's embeddings: rows × pictures × values."""

    def compare(self, probes: Floats, references: Floats) -> Comparison:
        """Both are embeddings' values, a row each."""
        weight = probes[:, CONDITIONS] @ self.weights @ references[:, CONDITIONS].T
        cnn, texture = (probes[:, part] @ references[:, part].T for part in PARTS)
        fused = cnn + weight * (texture - cnn)
        mean = self.means[0] + weight * (self.means[1] - self.means[0])
        deviation = np.hypot((1 - weight) * self.deviations[0], weight * self.deviations[1])
        # Fisher's transform: a cosine ends at 1, so each step towards it is rarer than the last.
        z = (np.arctanh(fused * 0.999) - np.arctanh(mean * 0.999)) * (1 - mean * mean) / deviation
        return Comparison(fused, z, cnn, texture)


def calibration_for(embedder: FusedEmbedder) -> Calibration:
    """Calibrate, or read the result of having done so from the user's cache folder.

    An embedder whose input is scaled wrongly is refused, and so has no result there.
    """

    def make() -> bytes:
        check_input_scale(embedder.embedder)
        np.savez(file := io.BytesIO(), **calibrate(embedder)._asdict())
        return file.getvalue()

    faces = zlib.crc32(cohort.COHORT_FILE.read_bytes())
    recipe = TEXTURE_TRUST, TEXTURE_TRUST_IN_HARD_LIGHT, SEPARATION_GAIN
    stored = cached(make, embedder.tag, faces, recipe, folder="calibrations")
    return Calibration(**np.load(io.BytesIO(stored)))


def calibrate(embedder: FusedEmbedder) -> Calibration:
    """Embed the cohort, and the calibration set as it is, far away and in shadow."""
    random, people = np.random.default_rng(0), cohort.load_sheet(cohort.CALIBRATION_SET_FILE)
    sheets = (
        [views[:3] for views in people],
        [[cohort.distant(view, random) for view in views[3:5]] for views in people],
        [[cohort.shadowed(view, random) for view in views[5:7]] for views in people],
        cohort.load_sheet(cohort.COHORT_FILE),
    )
    *conditions, composites = (
        np.array([stack([embedder.embed(view) for view in row]) for row in sheet])
        for sheet in sheets
    )
    clean, _, hard = conditions
    table = np.array(
        [
            _mix(a, b, TEXTURE_TRUST_IN_HARD_LIGHT if a is hard or b is hard else TEXTURE_TRUST)
            for a in conditions
            for b in conditions
        ],
        np.float32,
    )
    unrelated = _cosines(clean, composites).reshape(2, -1)
    moments = unrelated.mean(axis=1), unrelated.std(axis=1) + 1e-6
    return Calibration(table[:, 0].reshape(3, 3), table[0, 1], *moments, composites)


def _cosines(a: Floats, b: Floats) -> Floats:
    """Parts × a's people × b's people × a's photos × b's photos."""
    return np.array([np.tensordot(a[..., p], b[..., p], (2, 2)) for p in PARTS]).swapaxes(2, 3)


def _mix(a: Floats, b: Floats, trust: float) -> tuple[float, float]:
    """The texture's weight and the separation, from two sets of photos of the same people."""
    scores, one_person = _cosines(a, b).astype(float), np.eye(len(a), dtype=bool)
    other_photo = ~np.eye(a.shape[1], b.shape[1], dtype=bool) | (a is not b)
    impostors = scores[:, ~one_person].reshape(2, -1)
    covariance = np.cov(impostors) + 1e-10 * np.eye(2)
    gaps = scores[:, one_person][..., other_photo].mean(axis=(1, 2)) - impostors.mean(axis=1)
    # Fisher would weigh each standardised score by its separation. The two err on the same faces,
    # so the weaker adds less than that; solving for their correlation is unstable on so few people.
    deviations = np.sqrt(np.diag(covariance))
    mix = np.maximum(gaps * (1, trust) / deviations, 1e-3) ** 2 / deviations
    mix /= mix.sum()
    return mix[1], mix @ gaps / (mix @ covariance @ mix) ** 0.5
