"""What a user can choose about tracking and naming."""

import math
from dataclasses import dataclass
from enum import StrEnum

from facetrail.core.errors import InputError

SMALLEST_FACE = 10  # px; the detectors find nothing smaller


class DetectorKind(StrEnum):
    CNN = "cnn"
    VIOLA_JONES = "viola-jones"


class MatcherKind(StrEnum):
    NEAREST = "nearest"
    SVM = "svm"
    KNN = "knn"


@dataclass(frozen=True)
class Settings:
    detector: DetectorKind | None = None
    """None takes the model set's own."""
    detect_every: int | None = None
    """Frames between full-frame detections. None goes by the clock, and by what has changed."""
    min_face: float | None = None
    """The smallest face to look for, in pixels. None follows the picture's size.

    Halving it makes a full-frame detection four times as costly.
    """
    flow: bool = True
    kalman: bool = True
    false_name_rate: float = 0.001
    """The share of strangers that may be given a name, per photo or per whole track."""
    matcher: MatcherKind = MatcherKind.NEAREST
    liveness: bool = False
    """Judge whether each face is live or a print. Faces on screens are then no longer live."""

    def __post_init__(self) -> None:
        if self.detector not in (None, *DetectorKind):
            raise InputError(f"detector is {' or '.join(DetectorKind)}, not {self.detector!r}")
        if self.matcher not in list(MatcherKind):
            raise InputError(f"matcher is {' or '.join(MatcherKind)}, not {self.matcher!r}")
        if self.detect_every is not None and self.detect_every < 1:
            raise InputError(f"detect_every must be 1 or more, not {self.detect_every}")
        if self.min_face is not None and not SMALLEST_FACE <= self.min_face < math.inf:
            raise InputError(
                f"min_face must be {SMALLEST_FACE} pixels or more, not {self.min_face}"
            )
        if not 1e-6 <= self.false_name_rate <= 0.1:
            raise InputError(
                "false_name_rate is a share from 0.000001 to 0.1 (0.001 is 0.1%), "
                f"not {self.false_name_rate}"
            )
