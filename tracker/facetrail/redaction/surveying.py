"""The pass that finds everything that may be a face. A miss is a leak, so it spares no effort."""

import hashlib
import itertools
import math
import pathlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.core.settings import Settings
from facetrail.detection.cnn import LARGEST_FACE, LEAST_FACE, CnnDetector
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.detector import TURNS, Detector
from facetrail.detection.merging import MAX_FACES, SURE_SCORE, distinct, same_face, surest_first
from facetrail.media.files import VideoFile
from facetrail.redaction.covers import SURROUNDINGS, Footage, Path, Sample
from facetrail.redaction.resuming import colours_around
from facetrail.tracking.track import Track
from facetrail.tracking.tracker import Tracker
from facetrail_models.cache import cached, source_of
from facetrail_models.sets import ModelSet

LEAST_SCORE = 0.3  # enough to continue a track; below it, detections are mostly not faces at all
START_SCORE = 0.4  # enough to start one, which is then judged as a whole
EDGE = 1.3  # a box that leaves the picture when grown this much may hold only part of a face
FULL_DETAIL = 1080  # px; a video with a longer short side is searched at this size
SCALE_STEP = 4  # between passes; each finds sizes over a range of 20, so they overlap well
CROWD, CROWD_SIDE = 150, 20  # candidates, and the least side of a region in smallest faces
PROBE_INTERVAL = 0.2  # s between searches at the turns that have shown no face
PROBE_COARSENESS = 1.6  # times the smallest face
TURNED_SCORE = 0.85  # of a face at another turn, for that turn to be searched in every frame
TURN_MEMORY = 20.0  # s for which it then is
SURROUNDINGS_EVERY = 5  # frames


def thorough_detector(models: ModelSet, least_score: float = LEAST_SCORE) -> Detector:
    if models.yunet is None:
        raise InputError(
            f"blur needs the CNN detector, which the model set '{models.name}' lacks: "
            "Viola-Jones would leave too many faces visible. Use --models pretrained"
        )
    return CnnDetector(models.yunet, least_score)


def detect_all(
    detector: Detector, picture: Picture, min_face: float, turn: int, step: float = SCALE_STEP
) -> Iterator[Detection]:
    """Candidates of every size from `min_face` up. One face may come several times."""
    while True:
        yield from _detect_in(detector, picture, picture.bounds, min_face, turn)
        if min(picture.width, picture.height) * LEAST_FACE / min_face <= LARGEST_FACE:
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
    for face in detect_all(detector, picture, min_face, turn):
        rivals = (other.score for other in known if same_face(face.box, other.box))
        if face.score >= max(SURE_SCORE, *rivals, 0):
            close = detector.close_look(picture, face.box, turn)
            if close and close.score >= TURNED_SCORE:
                return True
    return False


def survey_once(
    video: VideoFile,
    models: ModelSet,
    min_face: float | None = None,
    watch: Callable[[Frame], object] = lambda frame: None,
) -> Footage:
    """`survey` of a whole file, from the user's cache if all that it depends on is the same."""

    def watched() -> Iterator[Frame]:
        video.seek(0)
        for frame in video:
            watch(frame)
            yield frame

    def make() -> bytes:
        return survey(watched(), models, min_face).to_bytes()

    with video.path.open("rb") as file:  # all of it: a survey of another cut would miss faces
        content = hashlib.file_digest(file, "sha256").digest()
    code = source_of(pathlib.Path(__file__).parents[1])
    inputs = content, models.yunet and models.yunet.digest, min_face, code
    return Footage.from_bytes(bytes(cached(make, *inputs, folder="surveys")))


def survey(frames: Iterable[Frame], models: ModelSet, min_face: float | None = None) -> Footage:
    """Follow all that may be a face, of `min_face` pixels or more and any way up."""
    detector, cuts = thorough_detector(models), Cuts()
    search = _Search(detector, min_face)
    tracker = Tracker(detector, Settings(), sure_score=START_SCORE)
    times, shots, crowded = array("d"), [0], []
    paths: dict[Track, Path] = {}
    ended: list[Path] = []
    surroundings = bytearray()
    for index, frame in enumerate(frames):
        times.append(frame.time)
        if (cut := cuts.before(frame)) is Cut.SHOT:
            shots.append(index)
        faces = search.faces(frame, tracker.visible, cut=cut is not None)
        tracker.feed(frame, faces, cut=cut is not None)
        if max(len(faces), len(tracker.tracks)) >= MAX_FACES:
            crowded.append((index, frame.bounds))
        for track in tracker.visible:
            found = track.detection
            box, score = (found.box, found.score) if found else (track.box, 0.0)
            at_edge = not frame.bounds.holds(box.grown(EDGE))
            sample = Sample(index, *box, track.roll, score, track.breaks, at_edge)
            paths.setdefault(track, Path()).add(sample)
            if found and index % SURROUNDINGS_EVERY == 0:
                row = frame.time, box, colours_around(frame, box)
                surroundings += np.array(row, SURROUNDINGS).tobytes()
        gone = [paths.pop(track) for track in list(paths) if track not in tracker.tracks]
        ended += [path for path in gone if path.is_worth_keeping]
    ended += paths.values()
    return Footage.of(np.array(times), shots, ended, crowded, bytes(surroundings))


class _Search:
    """Every frame is searched upright, and at each turn at which a face was lately seen."""

    def __init__(self, detector: Detector, min_face: float | None) -> None:
        self._detector, self._min_face = detector, min_face
        self._seen_at = dict.fromkeys(TURNS[1:], -math.inf)
        self._probed_at = -math.inf

    def faces(self, frame: Frame, tracks: Sequence[Track], *, cut: bool) -> list[Detection]:
        detector, side = self._detector, min(frame.width, frame.height)
        size = self._min_face or LEAST_FACE * max(1.0, side / FULL_DETAIL)
        detector.prepare(frame, size)
        found = list(detect_all(detector, frame, size, 0))
        probing = cut or frame.time - self._probed_at >= PROBE_INTERVAL
        self._probed_at = frame.time if probing else self._probed_at
        for turn, seen_at in sorted(self._seen_at.items(), key=lambda item: -item[1]):
            known = frame.time - seen_at < TURN_MEMORY
            if probing and turns_in(detector, frame, size * PROBE_COARSENESS, found, turn):
                self._seen_at[turn], known = frame.time, True
            if known:
                found += detect_all(detector, frame, size, turn)
        found = distinct(surest_first(found))
        # A crop that is stood up and brightened finds tilted and dark faces that the frame hides.
        sure = [face.box for face in found if face.score >= TURNED_SCORE]
        weak = [track for track in tracks if not any(same_face(track.box, box) for box in sure)]
        boxes, rolls = [track.box for track in weak], [track.roll for track in weak]
        return distinct(surest_first([*found, *detector.redetect(frame, boxes, rolls)]))
