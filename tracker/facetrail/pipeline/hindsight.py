"""The loop for a video that is judged as a whole: nobody waits for a frame's answer.

So it links and names nothing, keeps no vigil for a swap of faces, and leaves out frames whose
boxes can be interpolated. What it gives depends on the frames alone, and not on threads or timing.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Generator, Iterable, Iterator
from enum import StrEnum

import cv2

from facetrail.cameras.idle.decoder import Gate, KeyFrames
from facetrail.cameras.idle.thinning import Thinner
from facetrail.core.frame import Frame
from facetrail.core.results import FaceState, TrackedFace
from facetrail.core.settings import Settings
from facetrail.detection.cuts import CUT_DIFFERENCE
from facetrail.detection.factory import make_detector
from facetrail.detection.scene import INTERVAL, default_min_face
from facetrail.identity.following import Follower
from facetrail.identity.recogniser import InlineRecogniser
from facetrail.identity.tracklets import Row, TrackedFrame
from facetrail.media.clock import LEAST_STEP
from facetrail.media.decoding import Decoder, read_ahead
from facetrail.media.files import MakeDecoder, VideoFile
from facetrail.recognition.closeup import Closeup
from facetrail.tracking.backtracking import Backtracker
from facetrail.tracking.track import TENTATIVE_LIFE, Track, TrackState
from facetrail.tracking.tracker import Tracker
from facetrail_models.sets import ModelSet

STRIDE = 0.07  # s from one analysed frame to the next, at most: 12 to 15 a second
CALM_STRIDE = 0.17  # s; the same, while no face and little of the picture moves
EMPTY_STRIDE = 0.21  # s; the same, without any face
CALM_PICTURE = CUT_DIFFERENCE / 2  # grey levels of mean change over that time
EMPTY_REACH = 0.11  # s after a decoded frame in which, without any face, others need not be
ERRATIC = 0.25  # face sizes from where it was expected; such a path cannot be interpolated,
ERRATIC_TIME = 1.0  # and for so many seconds no frame is left out
PATIENCE = 1.9  # times as long as live, between searches; a new face is then followed back


class Reading(StrEnum):
    """Which of a video's frames are analysed."""

    ALL = "all"
    ACTIVE = "active"
    """Six to fifteen a second, and none while nothing happens."""
    KEY = "key"


class Hindsight:
    """Follows the faces through one stretch of video. A face's id is only its track's."""

    def __init__(
        self, models: ModelSet, settings: Settings, reading: Reading = Reading.ACTIVE
    ) -> None:
        self.skipped: list[tuple[int, float]] = []
        """The numbers and times of the frames that were passed over, in no order."""
        self._settings, self._reading = settings, reading
        if settings.detect_every and reading is Reading.ACTIVE:  # it counts frames
            self._reading = Reading.ALL
        detector = make_detector(models, settings.detector)
        patience = PATIENCE if self._reading is Reading.ACTIVE else 1.0
        self._tracker = Tracker(detector, settings, patience=patience)
        self._erratic_until, self._erratic, self._reach = -math.inf, False, STRIDE
        """The decoder's thread reads the last."""
        unnoticed = INTERVAL * patience + EMPTY_STRIDE + TENTATIVE_LIFE
        self._backtracker = Backtracker(detector, unnoticed)
        recogniser = InlineRecogniser(models, settings)
        self._follower = Follower(recogniser, lambda seen: None, live=False, hindsight=True)

    @property
    def shot(self) -> int:
        return self._follower.shot

    def run(
        self,
        frames: Iterable[Frame],
        start: float = 0.0,
        end: float = math.inf,
        *,
        overlap: bool = False,
    ) -> Generator[TrackedFrame, None, None]:
        """From `start` up to and including the first frame from `end` on.

        With `overlap`, a file is decoded on a thread of its own.
        """
        with contextlib.ExitStack() as stack:
            if isinstance(frames, VideoFile):
                gate = Gate(self._min_face, lambda *frame: self.skipped.append(frame), start, end)
                decoders: dict[Reading, MakeDecoder] = {
                    Reading.ALL: Decoder,
                    Reading.ACTIVE: functools.partial(
                        Thinner, gate=gate, reach=lambda: self._reach
                    ),
                    Reading.KEY: KeyFrames,
                }
                decoded = frames.entered(start).frames(decoders[self._reading])
                wanted = functools.partial(self._tell, gate)
                ahead = read_ahead(_through(decoded, start, end), wanted, overlap=overlap)
                frames = stack.enter_context(contextlib.closing(ahead))
            before = None
            for frame, after in itertools.pairwise(itertools.chain(frames, [None])):
                assert frame
                if before and after and self._may_skip(frame, after, before):
                    self.skipped.append((frame.number, frame.time))
                else:
                    before = frame
                    yield self.step(frame, last=not after)

    def step(self, frame: Frame, *, last: bool) -> TrackedFrame:
        tracker, follower = self._tracker, self._follower
        plan = tracker.update(frame)
        if plan.cut is None and any(map(_is_erratic, tracker.visible)):
            self._erratic_until = frame.time + ERRATIC_TIME
        self._erratic = frame.time < self._erratic_until
        follower.update(frame, tracker.tracks, tracker.detector, plan.cut, hurried=False)
        if last:
            follower.finish(tracker.detector)
        shown = {track: entry.tracklet for track, entry in follower.open.items()}
        faces = tuple(
            TrackedFace(
                tracklet.first.track,
                track.box,
                FaceState.DETECTED if track.detection else FaceState.FOLLOWED,
                tracklet=tracklet.number,
                details=Closeup(frame, track.locator(tracker.detector)),
            )
            for track, tracklet in shown.items()
        )
        tracklets = (*follower.ended, *shown.values())
        self._backtracker.add(frame, {f.id: f.box for f in faces}, cut=plan.cut is not None)
        lead_ins = {
            tracklet.number: self._traced(follower.lead_ins[tracklet.number], frame, face, track)
            for (track, tracklet), face in zip(shown.items(), faces, strict=True)
            if tracklet.number in follower.lead_ins
        }
        return TrackedFrame(frame, faces, plan.regions, tracklets, lead_ins)

    def _traced(self, known: list[Row], frame: Frame, face: TrackedFace, track: Track) -> list[Row]:
        """A new tracklet's boxes in earlier frames, of which the last few may be `known`."""
        number, box = (known[0][0], known[0][2]) if known else (frame.number, face.box)
        earlier = self._backtracker.before(face.id, number, box, track.roll)
        return [(each.number, each.time, at, False) for each, at in earlier][::-1] + known

    def _may_skip(self, frame: Frame, after: Frame, before: Frame) -> bool:
        """An encoder puts a key frame at a cut, so both sides of one are analysed."""
        seconds = after.time - before.time
        if self._reading is not Reading.ACTIVE or self._erratic or frame.is_key or after.is_key:
            return False
        calm = [_is_calm(track) for track in self._tracker.tracks if not track.is_thing]
        if seconds > (EMPTY_STRIDE if not calm else CALM_STRIDE if all(calm) else STRIDE):
            return False
        change = cv2.norm(after.glimpse, before.glimpse, cv2.NORM_L1) / after.glimpse.size
        return change < (CUT_DIFFERENCE if seconds <= STRIDE else CALM_PICTURE)

    def _min_face(self, frame: Frame) -> float:
        return self._settings.min_face or default_min_face(frame)

    def _tell(self, gate: Gate) -> bool:
        """A face is not waited for once the picture is as it was before it came."""
        gate.busy = any(
            track.state is not TrackState.HIDDEN or track.detected_at >= gate.restored_at
            for track in self._tracker.tracks
            if not track.is_thing
        )
        self._reach = 0.0 if self._erratic else STRIDE if gate.busy else EMPTY_REACH
        return gate.busy


def _is_calm(track: Track) -> bool:
    return not track.moving and track.state is not TrackState.TENTATIVE


def _is_erratic(track: Track) -> bool:
    strayed = math.dist(track.box.centre, track.predicted.centre) / track.box.size
    return strayed > ERRATIC and track.moving


def _through(frames: Iterable[Frame], start: float, end: float) -> Iterator[Frame]:
    for frame in frames:
        if frame.time >= start - LEAST_STEP / 2:
            yield frame
        if frame.time >= end - LEAST_STEP / 2:
            return
