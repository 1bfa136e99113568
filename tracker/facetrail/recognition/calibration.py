"""Learns, for any embedder, how to weigh the features and how strangers score."""

import itertools
import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import platformdirs

from facetrail.media.outputs import replacing
from facetrail.recognition.fusion import CNN, CONDITIONS, GAINS, POOR, TEXTURE, FusedEmbedder, stack
from facetrail.recognition.strangers import distant, load_strangers, shadowed
from facetrail_models.arrays import Floats

log = logging.getLogger(__name__)

CLEAN_PHOTOS = 5  # of each stranger; the others are made distant, and shadowed
# The strangers sit still for one camera, which flatters HOG and LBP: among LFW's press photos, they
# keep about this share of their gap between one person and two. Drawn shadows flatter the CNN
# instead, which real ones trouble more.
TEXTURE_TRUST, TEXTURE_TRUST_IN_HARD_LIGHT = 0.6, 1.5
POOLING_POWER = 0.25  # strangers' scores widen by this power of the gain from pooling
POOR_PAIR_MARGIN = 1.0  # spreads; real blur and profiles make strangers more alike than shrinking

_TABLE_SHAPE = 5, 3, 3


class Comparison(NamedTuple):
    """Each is a matrix of probes × references."""

    fused: Floats
    """The weighted mean of the two cosines."""
    excess: Floats
    """By how many spreads that exceeds what strangers score in such conditions."""
    cnn: Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    table: Floats
    """5 × conditions × conditions, as `pair_statistics` gives them."""

    @property
    def texture_weight(self) -> float:
        """The share of HOG and LBP in the fusion of two clean views."""
        return float(self.table[0, 0, 0])

    @property
    def separation(self) -> float:
        """By how many spreads two clean views of one person score above strangers."""
        return float(self.table[4, 0, 0])

    def compare(self, probes: Floats, references: Floats) -> Comparison:
        """Both are descriptions' values, a row each."""
        columns = references.T
        weight, cnn_mean, texture_mean, spread = (
            probes[:, CONDITIONS] @ self.table[:4] @ columns[CONDITIONS]
        )
        cnn = probes[:, CNN] @ columns[CNN]
        fused = cnn + weight * (probes[:, TEXTURE] @ columns[TEXTURE] - cnn)
        # Pooling cancels noise, and so stretches whatever all faces share along with the person.
        cnn_gain, texture_gain = probes.T[GAINS, :, None] * columns[GAINS, None]
        spread *= (cnn_gain + weight * (texture_gain - cnn_gain)) ** POOLING_POWER
        mean = cnn_mean * cnn_gain + texture_mean * texture_gain
        excess = (_unbounded(fused) - _unbounded(mean)) * (1 - mean * mean) / spread
        return Comparison(
            fused, excess - POOR_PAIR_MARGIN * probes[:, POOR, None] * columns[POOR], cnn
        )


def _unbounded(cosines: Floats) -> Floats:
    """Fisher's transform: a cosine ends at 1, so each step towards it is rarer than the last."""
    return np.asarray(np.arctanh(cosines * 0.999))


def calibration_for(embedder: FusedEmbedder) -> Calibration:
    """Calibrate, or read the result of having done so from the user's cache folder."""
    path = platformdirs.user_cache_path("facetrail") / f"strangers-{embedder.tag}.npy"
    try:
        return Calibration(np.load(path).reshape(_TABLE_SHAPE))
    except (OSError, ValueError, EOFError):
        calibration = calibrate(embedder)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            np.save(scratch, calibration.table)
    except OSError as error:
        log.info("The calibration will be repeated at the next start: %s", error)
    return calibration


def calibrate(embedder: FusedEmbedder) -> Calibration:
    """Describe the shipped strangers in each condition, and compare all with all."""
    random, people = np.random.default_rng(0), load_strangers()
    groups = (
        [views[:CLEAN_PHOTOS] for views in people],
        [[distant(view, random) for view in views[CLEAN_PHOTOS:]] for views in people],
        [[shadowed(view, random) for view in views[CLEAN_PHOTOS:]] for views in people],
    )
    clean, poor, hard = (
        np.array([stack([embedder.embed(view) for view in views]) for views in group])
        for group in groups
    )
    table = [
        pair_statistics(
            a, b, TEXTURE_TRUST_IN_HARD_LIGHT if a is hard or b is hard else TEXTURE_TRUST
        )
        for a, b in itertools.product((clean, poor, hard), repeat=2)
    ]
    return Calibration(np.array(table, np.float32).T.reshape(_TABLE_SHAPE))


def pair_statistics(a: Floats, b: Floats, trust: float) -> tuple[float, ...]:
    """The texture's weight, each part's share of strangers' mean, their spread, the separation.

    `a` and `b` are people × photos × values, of the same people.
    """
    one_person = np.eye(len(a), dtype=bool)
    other_photo = ~np.eye(a.shape[1], b.shape[1], dtype=bool)
    scores = np.array([np.tensordot(a[..., p], b[..., p], (2, 2)) for p in (CNN, TEXTURE)], float)
    scores = scores.swapaxes(2, 3)
    strangers = scores[:, ~one_person].reshape(2, -1)
    means, covariance = strangers.mean(axis=1), np.cov(strangers) + 1e-10 * np.eye(2)
    gaps = scores[:, one_person][..., other_photo].mean(axis=(1, 2)) - means
    # Fisher would weigh each standardised score by its separation. The two err on the same faces,
    # so the weaker adds less than that; solving for their correlation is unstable on so few people.
    spreads = np.sqrt(np.diag(covariance))
    mix = np.maximum(gaps * (1, trust) / spreads, 1e-3) ** 2 / spreads
    mix /= mix.sum()
    spread = (mix @ covariance @ mix) ** 0.5
    return mix[1], *(mix * means), spread, mix @ gaps / spread
