"""Follows a new face back through the latest frames, to where it came into view."""

from collections import deque
from collections.abc import Iterator

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.detection.detector import Detector
from facetrail.detection.merging import SURE_SCORE
from facetrail.tracking import flow
from facetrail.tracking.track import INSIDE, STILL, UNSEEN_LIKENESS

TAKEN_IOU = 0.2  # with another face's box; from here on, flow would go off with that one


class Backtracker:
    """It holds the frames of so many `seconds`."""

    def __init__(self, detector: Detector, seconds: float) -> None:
        self._detector, self._seconds = detector, seconds
        self._recent: deque[tuple[Frame, dict[int, Box]]] = deque()

    def add(self, frame: Frame, faces: dict[int, Box], *, cut: bool) -> None:
        """The faces are by their tracks."""
        recent = self._recent
        while recent and (cut or frame.time - recent[0][0].time > self._seconds):
            recent.popleft()
        recent.append((frame, faces))

    def before(self, track: int, number: int, box: Box, roll: float) -> Iterator[tuple[Frame, Box]]:
        """Where the face of this frame was, latest first, while it was in view and not followed."""
        recent = [each for each in self._recent if each[0].number <= number]
        if len(recent) < 2 or recent[-1][0].number != number:
            return
        later, velocity = recent.pop()[0], 0j
        patch = detected = flow.seed(later.luma, box)
        for frame, faces in reversed(recent):
            if track in faces or frame.bounds != later.bounds or frame.damaged:
                return
            seconds, centre = max(later.time - frame.time, 0.001), complex(*box.centre)
            ahead = centre + velocity * seconds
            expected = Box.around(ahead.real, ahead.imag, *box[2:])
            (carried,) = flow.follow(frame.luma, [flow.Move(patch, box, expected, STILL)])
            if carried and detected.likeness(carried[0], 4) >= UNSEEN_LIKENESS:
                patch, box = carried
            elif found := self._found(frame, carried[1] if carried else expected, roll):
                box = found
                patch = detected = flow.seed(frame.luma, box)
            else:
                return
            taken = any(box.iou(other) > TAKEN_IOU for other in faces.values())
            if taken or box.shared(frame.bounds) < INSIDE * box.area:
                return
            later, velocity, faces[track] = frame, (complex(*box.centre) - centre) / seconds, box
            yield frame, box

    def _found(self, frame: Frame, near: Box, roll: float) -> Box | None:
        faces = self._detector.redetect(frame, [near], [roll])
        sure = (face.box for face in faces if face.score >= SURE_SCORE)
        return next((box for box in sure if box.iou(near) > TAKEN_IOU), None)
