"""When a track is worth another look. Each one costs as much as following a face for a second."""

from dataclasses import dataclass

from facetrail.core.faces import Detection
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, promise

FIRST_PAUSE = 0.15  # s before looking again at an open question; it trebles with each look
LONGEST_PAUSE = 2.0  # s, while a question is open
SETTLED_PAUSE = 2.5  # s between checks of a face that is named or known to be a stranger
STRANGER_PAUSE = 5.0  # s; the same for a stranger who is far from everyone
HURRIED_PAUSE = 1.5  # s at least between looks at such a face, while time is short
BETTER = 0.25  # of quality; a view that promises this much more than any before is taken early
GROWN = 1.35  # a nameless face that has grown by this factor has come into another light and pose
FULL_SIZE = 160  # px; growing beyond this shows nothing new
CLOSE_CHANCE = 0.02  # a nameless face this close to someone is seldom a stranger's
CLOSE_PAUSE = 0.15  # s between looks at such a face, until it counts as a stranger's
FAR_CHANCE = 0.3  # a face this unlike everyone gains little from a second view like the first
NEARLY_AS_GOOD = 0.75  # of the last view's promise; a worse one waits twice as long


@dataclass
class Attention:
    looked_at: float = float("-inf")
    pause: float = 0.0
    best_promise: float = 0.0
    last_promise: float = 0.0
    largest: float = 0.0

    def reopen(self, pause: float) -> None:
        """Something has happened that earlier looks cannot answer."""
        self.pause, self.last_promise = pause, 0.0

    def urgency(
        self, time: float, face: Detection, verdict: Verdict, *, settled: bool, hurried: bool
    ) -> float:
        """0 if no look is due; the most urgent looks are taken first."""
        expected = promise(face)
        nameless = verdict.name is None and verdict.score is not None
        far = nameless and verdict.chance > FAR_CHANCE
        closer = nameless and GROWN * self.largest <= min(face.box.size, FULL_SIZE)
        waited = time - self.looked_at + 0.005
        pause = self.pause
        if settled:
            pause = STRANGER_PAUSE if far else SETTLED_PAUSE
        elif nameless and verdict.chance < CLOSE_CHANCE:
            pause = min(pause, CLOSE_PAUSE)
        elif far:
            pause = min(3 * pause, SETTLED_PAUSE)
            if expected < GOOD_QUALITY and self.last_promise:
                pause = SETTLED_PAUSE  # it could not even count towards "stranger"
        if expected < NEARLY_AS_GOOD * self.last_promise:
            pause *= 2
        elif expected >= self.best_promise + BETTER or closer:
            pause = min(pause, FIRST_PAUSE)
        if hurried and far and self.pause:
            pause = max(pause, HURRIED_PAUSE)
        if expected < MIN_QUALITY or waited < pause:
            return 0.0
        return expected + (not settled) + (self.pause == 0)

    def looked(self, time: float, face: Detection) -> None:
        self.looked_at, self.last_promise = time, promise(face)
        self.best_promise = max(self.best_promise, self.last_promise)
        self.largest = max(self.largest, face.box.size)
        self.pause = min(max(3 * self.pause, FIRST_PAUSE), LONGEST_PAUSE)
