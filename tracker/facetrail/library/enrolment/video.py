"""Follows the faces of a video with the ordinary pipeline, and gathers views of each."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from facetrail.core.faces import FaceView
from facetrail.core.settings import Settings
from facetrail.detection.detector import Detector
from facetrail.identity.clustering import cluster
from facetrail.identity.linking import Linker
from facetrail.identity.tracklets import Tracklet
from facetrail.library.enrolment.candidates import Candidate, EmbeddedView, varied
from facetrail.library.enrolment.report import Place
from facetrail.media.files import VideoFile
from facetrail.recognition.identifier import Identifier
from facetrail_models.sets import ModelSet

MAX_SECONDS = 120.0  # of a video are read; a person has shown every pose by then
MAX_TRACKS = 50  # reading stops here, as a crowd is no video of one person
SAMPLE_INTERVAL = 0.2  # s; views closer in time hardly differ
HELD_SAMPLES = 24  # per tracklet; half are dropped whenever it has more
KEPT_SAMPLES = 8  # per video; enough for the front, both sides and a few expressions
KEPT_QUALITY = 0.5  # of the best view's; variety is not worth a poorer view
STRAY_RATE = 0.01  # false-match rate above which a view may be of a face that crossed


@dataclass
class _FollowedFace:
    samples: list[EmbeddedView] = field(default_factory=list)
    prominence: float = 0.0
    sampled_at: float = -math.inf
    best: tuple[float, Place] | None = None


def subjects_in_video(
    path: Path, models: ModelSet, settings: Settings, detector: Detector, identifier: Identifier
) -> tuple[tuple[Candidate, ...], str | None]:
    """The people in a video, and why some of it was not read, if so."""
    from facetrail.pipeline.driver import replay  # the tracker imports slowly, and photos need none

    tracks: defaultdict[int, _FollowedFace] = defaultdict(_FollowedFace)
    tracklets: dict[int, Tracklet] = {}
    ids = set[int]()
    with VideoFile(path) as video, contextlib.closing(replay(video, models, None, settings)) as run:
        stopped = None
        for result in run:
            frame = result.frame
            if frame.time > MAX_SECONDS or len(ids) > MAX_TRACKS:
                stopped = f"only the first {frame.time:.0f} s of {path} were used"
                break
            tracklets |= {each.number: each for each in result.tracklets}
            for face in () if frame.damaged else result.faces:
                track = tracks[face.tracklet]
                ids.add(face.id)
                track.prominence += face.box.intersection(frame.bounds).area
                if frame.time - track.sampled_at < SAMPLE_INTERVAL:
                    continue
                track.sampled_at = frame.time
                if found := detector.examine(frame, face.box):
                    view = FaceView.of(frame, found)
                    place = Place(found.box, frame.number)
                    _add(track, EmbeddedView(view, identifier.embed(view)), place)
    people = cluster(list(tracklets.values()), Linker(Identifier(models)), settings)
    subjects = [
        Candidate(_best_samples(track.samples, identifier), track.prominence, track.best[1])
        for track in (_joined([tracks[number] for number in each.numbers]) for each in people)
        if track.best
    ]
    return tuple(subjects), stopped or video.problem


def _add(track: _FollowedFace, sample: EmbeddedView, place: Place) -> None:
    track.samples.append(sample)
    if len(track.samples) > HELD_SAMPLES:
        track.samples = varied(track.samples, HELD_SAMPLES // 2)
    if track.best is None or sample.embedding.quality > track.best[0]:
        track.best = sample.embedding.quality, place


def _joined(tracks: Sequence[_FollowedFace]) -> _FollowedFace:
    best = max((each.best for each in tracks if each.best), key=lambda b: b[0], default=None)
    samples = [sample for each in tracks for sample in each.samples]
    return _FollowedFace(samples, sum(each.prominence for each in tracks), best=best)


def _best_samples(samples: list[EmbeddedView], identifier: Identifier) -> tuple[EmbeddedView, ...]:
    """Varied good views that resemble the most typical one, in case the track changed faces."""

    def rate(sample: EmbeddedView, others: list[EmbeddedView]) -> float:
        return identifier.likeness([sample.embedding], [other.embedding for other in others])

    least = KEPT_QUALITY * max(sample.embedding.quality for sample in samples)
    good = [sample for sample in samples if sample.embedding.quality >= least]
    typical = min(good, key=lambda sample: rate(sample, good))
    alike = [
        sample for sample in good if sample is typical or rate(sample, [typical]) <= STRAY_RATE
    ]
    return tuple(varied(alike, KEPT_SAMPLES))
