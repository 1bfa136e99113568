"""Finds out from its faces whether a picture is squeezed, where no aspect tag says so.

The picture's size gives the few stretches that are plausible. A face is looked at under each, and
the one wins under which it scores best and has a face's proportions.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Corrected, Picture
from facetrail.core.pose import proportions_of
from facetrail.detection.merging import SURE_SCORE

SHOWN_SHAPES = 16 / 9, 4 / 3  # what a squeezed picture is meant to be shown as
USUAL_SHAPES = 9 / 16, 3 / 4, 4 / 5, 1.0  # of pictures with square pixels, and
WIDE_SHAPES = 1.3, 2.45  # anything from 4:3 to the cinema's
RECORDER_SIZES = {
    *((352, 480), (352, 576), (360, 576), (480, 576)),  # half D1, SVCD
    *((640, 240), (704, 240), (704, 288), (720, 240), (720, 288)),  # one field
    *((640, 720), (944, 1080), (960, 1080), (960, 1088), (1280, 1440)),  # "720N" to "4M-N"
    *((1280, 1944), (1296, 1944), (1920, 2160), (1280, 1080)),
}
"""Sizes that recorders and camcorders store squeezed. Until a face tells, they are shown 16:9."""
DOUBTFUL_SIZES = {(1440, 1080), (960, 480), (360, 480), (480, 480)}  # as often squeezed as not
LEAST_STRETCH = math.log(1.25)  # an embedder hardly minds less, and faces differ by as much
MOST_STRETCH = math.log(3.2)  # no face is found in a picture that is squeezed more

# Measured on 119 faces of twelve television scenes, each at eleven stretches.
FACE_SHAPE = 0.755  # width over height of a detector's box
SHAPE_RESPONSE = 0.38  # the power of a stretch by which that changes
SPREAD = 0.2  # the standard deviation of the logarithm of the stretch that one face suggests
SCORE_WORTH = 40.0  # of log-likelihood for a unit of score; squeezed to half, a face loses 0.07
NO_FACE = 0.6 * SCORE_WORTH - 8  # the log-likelihood where the face is not found at all
USUAL_ODDS, ODD_ODDS, RECORDER_ODDS = 6.0, 3.5, 1.5  # log-odds for the likeliest stretch
ODD_MISFIT, USUAL_MISFIT = 0.2, 0.5  # the mean misfit of faces at which they are tried
FRONTAL = 0.3  # the nose's offset in face heights from eyes to mouth; a profile is narrow anyway
TELLING_SCORE = 0.82  # a face that scores less under every stretch is covered, or is none
LEAST_SIZE = 20  # px; the proportions of a smaller face are mostly the detector's guess
TRIALS, AT_ONCE = 8, 3  # faces whose trials are remembered, and that are tried in one picture
USUAL_TRIALS = 3  # before a picture of a usual shape is stretched: a half-covered face misleads
INDEPENDENT = 2  # trials; more add no certainty, since they may all be of one face
PAUSES = 0.2, 20.0  # s between trials: at first, and at most once they keep changing nothing

Look = Callable[[Picture, Box, float], Detection | None]
"""A detector's `close_look`."""


class Squeeze:
    """One for each video or photo, of one size."""

    def __init__(self, look: Look, picture: Picture) -> None:
        self._look, size = look, (picture.width, picture.height)
        shape = picture.width / picture.height
        usual = any(math.isclose(shape, other, rel_tol=0.03) for other in USUAL_SHAPES)
        usual |= WIDE_SHAPES[0] < shape < WIDE_SHAPES[1]
        self.is_odd = not usual or size in RECORDER_SIZES | DOUBTFUL_SIZES
        self.stretches = [1.0]
        """The plausible ones."""
        # A narrow face passes for one that is mildly squeezed, so no more are tried than need be.
        shapes = SHOWN_SHAPES if size in RECORDER_SIZES | DOUBTFUL_SIZES else SHOWN_SHAPES[:1]
        for stretch in *(shown / shape for shown in shapes), 2.0, 0.5:
            nearest = min(abs(math.log(stretch / other)) for other in self.stretches)
            if nearest > LEAST_STRETCH and abs(math.log(stretch)) < MOST_STRETCH:
                self.stretches.append(stretch)
        self._prior = np.zeros(len(self.stretches))
        if size in RECORDER_SIZES:
            self._prior[:2] = RECORDER_ODDS / 2, RECORDER_ODDS
        else:
            self._prior[0] = ODD_ODDS if self.is_odd else USUAL_ODDS
        self.stretch = self.stretches[int(self._prior.argmax())]
        self._trials: deque[list[float]] = deque(maxlen=TRIALS)
        self._misfit: float | None = None
        self._pause, self._due_at = PAUSES[0], -math.inf

    def learn(self, picture: Picture, faces: Sequence[Detection], time: float = 0.0) -> bool:
        """Set the picture's `stretch` anew if these faces call for that, and say whether so."""
        faces = [face for face in faces if _tells(picture, face)]
        faces = [face for face in faces if self.is_odd or _is_frontal(face)][:AT_ONCE]
        for face in faces:
            if face.score >= SURE_SCORE or self.is_odd:
                misfit = _misfit(face, picture.stretch)
                self._misfit = misfit if self._misfit is None else 0.7 * self._misfit + 0.3 * misfit
        least = ODD_MISFIT if self.is_odd else USUAL_MISFIT
        if not faces or time < self._due_at or abs(self._misfit or 0) < least:
            return False
        changed = self.try_on(picture, faces)
        self._pause = PAUSES[0] if changed else min(3 * self._pause, PAUSES[1])
        self._due_at = time + self._pause
        return changed

    def try_on(self, picture: Picture, faces: Sequence[Detection]) -> bool:
        """`learn`, whatever the faces look like as they are."""
        self._trials.extend(filter(None, (self._trial(picture, face) for face in faces)))
        if len(self._trials) < (1 if self.is_odd else USUAL_TRIALS):
            return False
        odds = np.median(self._trials, axis=0) * min(len(self._trials), INDEPENDENT)
        odds += self._prior
        before, self.stretch = self.stretch, self.stretches[int(odds.argmax())]
        picture.stretch = self.stretch
        if self.stretch != before:
            self._misfit = None
        return self.stretch != before

    def _trial(self, picture: Picture, face: Detection) -> list[float] | None:
        """The log-likelihood of each stretch. None unless one of them shows a face well."""
        views = (Corrected(picture, face.roll, stretch) for stretch in self.stretches)
        looks = [self._look(view, view.box_in_view(face.box), 0) for view in views]
        best = max(filter(None, looks), key=lambda look: look.score, default=None)
        if not best or best.score < TELLING_SCORE:
            return None
        return [_log_likelihood(look) for look in looks]


def _tells(picture: Picture, face: Detection) -> bool:
    whole = picture.bounds.holds(face.box)
    return whole and not face.roll % 90 and face.box.size >= LEAST_SIZE


def _is_frontal(face: Detection) -> bool:
    return abs(proportions_of(face).nose.real) < FRONTAL


def _misfit(face: Detection, stretch: float = 1.0) -> float:
    """The logarithm of the stretch that a face seems to have left, once it is given this one."""
    shape = math.log(face.box.width * stretch / face.box.height) * (-1 if face.turn % 180 else 1)
    return (shape - math.log(FACE_SHAPE)) / SHAPE_RESPONSE


def _log_likelihood(look: Detection | None) -> float:
    fit = look and SCORE_WORTH * look.score - (_misfit(look) / SPREAD) ** 2 / 2
    return max(fit or NO_FACE, NO_FACE)
