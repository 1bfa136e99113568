"""When a track is worth another look. Each one costs as much as following a face for a second."""

from dataclasses import dataclass

from facetrail.recognition.quality import MIN_QUALITY

FIRST_PAUSE = 0.15  # s before looking again at an open question; it trebles with each look
LONGEST_PAUSE = 2.0  # s, while a question is open
SETTLED_PAUSE = 2.5  # s between checks of a face that is named or known to be a stranger
BETTER = 0.25  # of quality; a view that promises this much more than any before is taken early
NEARLY_AS_GOOD = 0.75  # of the last view's promise; a worse one waits twice as long


@dataclass
class Attention:
    looked_at: float = float("-inf")
    pause: float = 0.0
    best_promise: float = 0.0
    last_promise: float = 0.0

    def reopen(self, pause: float) -> None:
        """Something has happened that earlier looks cannot answer."""
        self.pause, self.last_promise = pause, 0.0

    def urgency(self, time: float, promise: float, *, settled: bool) -> float:
        """0 if no look is due; the most urgent looks are taken first."""
        waited = time - self.looked_at + 0.005
        pause = SETTLED_PAUSE if settled else self.pause
        if promise < NEARLY_AS_GOOD * self.last_promise:
            pause *= 2
        elif promise >= self.best_promise + BETTER:
            pause = min(pause, FIRST_PAUSE)
        if promise < MIN_QUALITY or waited < pause:
            return 0.0
        return promise + (not settled) + (self.pause == 0)

    def looked(self, time: float, promise: float) -> None:
        self.looked_at, self.last_promise = time, promise
        self.best_promise = max(self.best_promise, promise)
        self.pause = min(max(3 * self.pause, FIRST_PAUSE), LONGEST_PAUSE)
