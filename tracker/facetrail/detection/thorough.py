"""Searches every frame for all that may be a face, of any size and at any angle, as blur must."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence

from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Picture
from facetrail.detection.cnn import LARGEST_FACE, LEAST_FACE
from facetrail.detection.detector import QUARTER_TURNS, SLANTS, TURNS, Detector, apart
from facetrail.detection.merging import SURE_SCORE, distinct, same_face, surest_first
from facetrail.detection.squeeze import Squeeze

FULL_DETAIL = 1080  # px; a video with a longer short side is searched at this size
SCALE_STEP = 4  # between passes; each finds sizes over a range of 20, so they overlap well
CROWD, CROWD_SIDE = 150, 20  # candidates, and the least side of a region in smallest faces
PROBE_INTERVAL = 0.2  # s between searches at the quarter turns that have shown no face
PROBE_COARSENESS = 1.6  # times the smallest face
SLANT_INTERVAL, SLANT_COARSENESS = 0.6, 2.5  # the same for one slant, while all faces are upright
TURNED_SCORE = 0.85  # of a face at another turn, for that turn to be searched in every frame
TURN_MEMORY = 20.0  # s for which it then is
TRIED = 16  # places of doubtful candidates that were tried at a slant, and are not tried again
LEANING = 25  # degrees from a quarter turn at which its search begins to miss faces


def detect_all(
    detector: Detector, picture: Picture, min_face: float, turn: int, step: float = SCALE_STEP
) -> Iterator[Detection]:
    """Candidates of every size from `min_face` up. One face may come several times."""
    while True:
        yield from _detect_in(detector, picture, picture.bounds, min_face, turn)
        if min(Corrected(picture).bounds[2:]) * LEAST_FACE / min_face <= LARGEST_FACE:
            return
        min_face *= step


def _detect_in(
    detector: Detector, picture: Picture, region: Box, min_face: float, turn: int
) -> list[Detection]:
    """One call gives at most `MAX_FACES`, so a crowd is searched again in overlapping quarters."""
    faces = detector.detect(picture, [region], min_face, turn)
    if len(faces) >= CROWD and min(region[2:]) > CROWD_SIDE * min_face:
        (x, y), (width, height) = region.centre, region.grown(0.6)[2:]
        for across, down in itertools.product((-width / 3, width / 3), (-height / 3, height / 3)):
            quarter = Box.around(x + across, y + down, width, height)
            faces += _detect_in(detector, picture, quarter, min_face, turn)
    return faces


def turns_in(
    detector: Detector, picture: Picture, min_face: float, known: Sequence[Detection], turn: int
) -> bool:
    """Whether a face lies at this turn which is no better explained by one of those known."""
    faces = detect_all(detector, picture, min_face, turn)
    return any(_is_turned(detector, picture, face, known) for face in faces)


def _is_turned(
    detector: Detector, picture: Picture, face: Detection, known: Sequence[Detection]
) -> bool:
    rival = max((other.score for other in known if same_face(face.box, other.box)), default=0)
    if face.score < max(SURE_SCORE, rival) or (face.roll % 90 and rival >= TURNED_SCORE):
        return False
    close = detector.close_look(picture, face.box, face.roll)
    return close is not None and close.score >= TURNED_SCORE


class ThoroughSearch:
    """Every frame of one video is searched upright, and at each turn that lately had a face."""

    def __init__(self, detector: Detector, min_face: float | None) -> None:
        self._detector, self._min_face = detector, min_face
        self._seen_at = dict.fromkeys(TURNS[1:], -math.inf)
        self._probed_at = self._slanted_at = -math.inf
        self._next_slant = itertools.cycle(SLANTS)
        self._tried: deque[Box] = deque(maxlen=TRIED)
        self._bounds: Box | None = None

    def faces(
        self, frame: Frame, followed: Sequence[tuple[Box, float]], *, cut: bool
    ) -> list[Detection]:
        """`followed` has the box and the roll of each face in the frame before."""
        detector, side = self._detector, min(frame.width, frame.height)
        size = self._min_face or LEAST_FACE * max(1.0, side / FULL_DETAIL)
        detector.prepare(frame, size)
        if fresh := frame.bounds != self._bounds:
            self._bounds, self._squeeze = frame.bounds, Squeeze(detector.close_look, frame)
        frame.stretch = self._squeeze.stretch
        found = list(detect_all(detector, frame, size, 0))
        if self._squeeze.learn(frame, distinct(surest_first(found)), frame.time):
            found += detect_all(detector, frame, size, 0)
        probes = self._probes(frame, found, followed, fresh=fresh, cut=cut)
        for turn, seen_at in sorted(self._seen_at.items(), key=lambda item: -item[1]):
            known = frame.time - seen_at < TURN_MEMORY
            if turn in probes and turns_in(detector, frame, size * probes[turn], found, turn):
                self._seen_at[turn], known = frame.time, True
            if known:
                found += detect_all(detector, frame, size, turn)
        found = distinct(surest_first(found))
        # A crop that is stood up and brightened finds tilted and dark faces that the frame hides.
        sure = [face.box for face in found if face.score >= TURNED_SCORE]
        weak = [each for each in followed if not any(same_face(each[0], box) for box in sure)]
        crops = detector.redetect(frame, *zip(*weak, strict=True)) if weak else []
        return distinct(surest_first([*found, *crops]))

    def _probes(
        self,
        frame: Frame,
        found: Sequence[Detection],
        followed: Sequence[tuple[Box, float]],
        *,
        fresh: bool,
        cut: bool,
    ) -> dict[int, float]:
        """The turns to try in this frame, each with its coarseness."""
        if not (fresh or cut or frame.time - self._probed_at >= PROBE_INTERVAL):
            return {}
        self._probed_at = frame.time
        if fresh or frame.time - max(self._seen_at.values()) < TURN_MEMORY:
            return dict.fromkeys(TURNS[1:], PROBE_COARSENESS)
        probes = dict.fromkeys(QUARTER_TURNS[1:], PROBE_COARSENESS)
        if cut or frame.time - self._slanted_at >= SLANT_INTERVAL:
            self._slanted_at = frame.time
            probes |= dict.fromkeys(SLANTS if cut else [next(self._next_slant)], SLANT_COARSENESS)
        rolls = [roll for _, roll in followed] + self._hinted(frame, found)
        leaning = (s for s in SLANTS if any(apart(s, roll) <= 45 - LEANING for roll in rolls))
        return probes | dict.fromkeys(leaning, PROBE_COARSENESS)

    def _hinted(self, frame: Frame, found: Sequence[Detection]) -> list[float]:
        """The slant, if any, at which the surest doubtful candidate at a new place looks better."""
        for face in distinct(surest_first(found)):
            if face.score < TURNED_SCORE and not any(same_face(face.box, b) for b in self._tried):
                self._tried.append(face.box)
                turned = self._detector.other_turn(frame, face.box, 0, SLANTS)
                return [turned.roll] if turned and turned.score > face.score else []
        return []
