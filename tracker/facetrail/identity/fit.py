"""All that `scripts/fit_identity.py` has fitted. It holds for any embedder."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facetrail_models.arrays import Floats

FIT_FILE = Path(__file__).with_name("fit.json")


class LinkModel(NamedTuple):
    """A logistic regression on the cues, with a small hidden layer beside it."""

    means: Floats
    """What stands in for a cue that cannot be had."""
    direct: Floats
    hidden: Floats
    biases: Floats
    output: Floats
    bias: Floats

    def log_odds(self, cues: Floats) -> Floats:
        centred = np.where(np.isnan(cues), 0, cues - self.means)
        inner = np.tanh(centred @ self.hidden + self.biases)
        return np.asarray(centred @ self.direct + inner @ self.output + self.bias)


class Fit(NamedTuple):
    resemblance: float
    jump: float
    """Correlations of patches that two different faces all but never, and seldom, reach."""
    motion: Floats
    """The weights of `cues.motion_terms`."""
    network: LinkModel
    sure: float
    """The log-odds from which a link passes a name on, at the default false-name rate."""
    naming: Floats
    naming_means: Floats
    """The weights of `Namer.terms`, and the terms of a claim with even odds."""
    named: float
    """The log-odds from which a name is given, at the default false-name rate."""


def _with_arrays(fields: dict[str, object]) -> dict[str, object]:
    return {k: np.array(v, np.float32) if isinstance(v, list) else v for k, v in fields.items()}


def _load() -> Fit:
    fit = json.loads(FIT_FILE.read_bytes(), object_hook=_with_arrays)
    return Fit(**fit | {"network": LinkModel(**fit["network"])})


FIT = _load()
