"""A camera whose frames and clock a test makes, and which hears of changes only when told to."""

import time

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.detection.factory import make_detector
from facetrail.library.naming import judge_ended
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.service.cameras.group import CameraReport
from facetrail.service.events.store import EventStore
from facetrail.timelines.visits import ABSENCE, EventKind, Visits


def view_in(photo, models):
    picture = read_photo(photo)
    return FaceView.of(picture, make_detector(models).find_all(picture)[0])


class Doorway:
    def __init__(self, gallery, models, name="door"):
        self.gallery, self.name, self.identifier = gallery, name, Identifier(models, gallery)
        self.store = EventStore(gallery.database, {"hook": set(EventKind)}, True)
        self.visits, self.events, self.faces = Visits(), [], 0
        self.epoch, self.now = time.time() - 3600, 0.0

    def hear(self):
        self.identifier.refresh(None)

    def show(self, view, *, new=True):
        """For two seconds, after which its visit stays open. Gives the sighting."""
        self.faces += new
        verdict = self.identifier.identify(self.identifier.embed(view))
        face = TrackedFace(
            *(self.faces, Box(0, 0, 90, 90), FaceState.DETECTED),
            *(verdict.name, verdict.score, verdict.stranger, (view,)),
            photo=verdict.name and verdict.photo,
        )
        for _ in range(8):
            self.now += 0.25
            self.write(self.visits.update(FrameResult(None, (face,)), self.now))
        return self.events[-1]["sighting"] if self.events else None

    def end(self):
        self.now += ABSENCE + 1
        for event in self.write(self.visits.expire(self.now)):
            if event["sighting"]:
                judge_ended(self.gallery, event["sighting"], self.identifier)

    def visit(self, view):
        sighting = self.show(view)
        self.end()
        return sighting

    def write(self, changes):
        reports = [CameraReport(self.name, c, self.epoch + c.time, self.epoch) for c in changes]
        self.events += (events := self.store.write(reports))
        return events
