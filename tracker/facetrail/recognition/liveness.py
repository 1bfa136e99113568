"""Whether each tracklet shows a living face or a print, judged on all of it so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult, TrackedFace
from facetrail_models.arrays import Image
from facetrail_models.liveness import CONTEXT, SIZE, LivenessNet

PAUSE, SETTLED_PAUSE = 0.1, 0.5  # s between looks at a face, before and after it has a verdict
LEAST_LOOKS = 3  # single frames flicker
# Mean probabilities. Between the two there is no verdict, unless there already was one.
LIVE, PRINT = 0.5, 0.2
MEMORY = 20  # looks that the mean spans, so that a long past cannot vouch for what is shown now
SMALLEST = SIZE / CONTEXT  # px of face; a smaller one would be enlarged, and look like a print


@dataclass
class _Looks:
    count: int = 0
    mean: float = 0.0
    due: float = -math.inf
    live: bool | None = None

    def add(self, probability: float, time: float) -> None:
        self.count += 1
        self.mean += (probability - self.mean) / min(self.count, MEMORY)
        if self.count >= LEAST_LOOKS and not PRINT < self.mean < LIVE:
            self.live = self.mean >= LIVE
        self.due = time + (PAUSE if self.live is None else SETTLED_PAUSE)

    def handed_on(self) -> "_Looks":
        """To the face's next tracklet: only suspicion, which one look of its own must confirm."""
        if self.mean > PRINT:
            return _Looks()
        due = self.due if self.live is None else -math.inf
        return _Looks(min(self.count, LEAST_LOOKS - 1), self.mean, due)


class Liveness:
    """For one pipeline. Each tracklet must earn its own verdict of living.

    A print that is shaken may start a new one in every frame, so the looks against it add up.
    """

    def __init__(self, network: LivenessNet) -> None:
        self._network = network
        self._looks: dict[int, _Looks] = {}
        self._by_id: dict[int, _Looks] = {}

    def judged(self, frame: Frame, faces: Sequence[TrackedFace]) -> tuple[TrackedFace, ...]:
        self._looks = {
            f.tracklet: self._looks.get(f.tracklet) or self._by_id.get(f.id, _Looks()).handed_on()
            for f in faces
        }
        self._by_id = {face.id: self._looks[face.tracklet] for face in faces}
        for face in faces:
            looks = self._looks[face.tracklet]
            if frame.time >= looks.due and face.box.size >= SMALLEST and not frame.damaged:
                looks.add(self._network(_crop(frame, face.box)), frame.time)
        return tuple(replace(face, live=self._looks[face.tracklet].live) for face in faces)


class FinalLiveness:
    """Gives the boxes of a video's timeline their tracklet's last verdict, from its first frame."""

    def __init__(self) -> None:
        self._boxes: dict[float, list[tuple[Box, int]]] = {}
        self._verdicts: dict[int, bool | None] = {}

    def add(self, result: FrameResult) -> None:
        """Each of the pipeline's results, in order."""
        if result.faces:
            self._boxes[result.frame.time] = [(face.box, face.tracklet) for face in result.faces]
            self._verdicts |= {face.tracklet: face.live for face in result.faces}

    def applied(self, result: FrameResult) -> FrameResult:
        def verdict(face: TrackedFace) -> bool | None:
            same = (
                n for box, n in self._boxes.get(result.frame.time, ()) if box.iou(face.box) > 0.9
            )
            return self._verdicts.get(next(same, -1))

        faces = tuple(replace(face, live=verdict(face)) for face in result.faces)
        return replace(result, faces=faces, liveness=True)


def _crop(frame: Frame, box: Box) -> Image:
    """As the network was trained: square, fitted inside the picture, and not smoothed."""
    side = int(min(CONTEXT * box.size, frame.width, frame.height))
    left = min(max(round(box.centre[0] - side / 2), 0), frame.width - side)
    top = min(max(round(box.centre[1] - side / 2), 0), frame.height - side)
    return cv2.resize(frame.bgr(Box(left, top, side, side)), (SIZE, SIZE))
