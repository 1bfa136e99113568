"""Follows the faces of a video with the ordinary pipeline, and gathers views of each."""

import contextlib
import math
from dataclasses import dataclass, field
from pathlib import Path

from facetrail.core.faces import FaceView
from facetrail.core.settings import Settings
from facetrail.detection.base import Detector
from facetrail.enrolment.report import Place
from facetrail.enrolment.subjects import Shot, Subject, varied
from facetrail.media.files import VideoFile
from facetrail.recognition.identifier import Identifier
from facetrail_models.sets import ModelSet

MAX_SECONDS = 120.0  # of a video are read; a person has shown every pose by then
MAX_TRACKS = 50  # reading stops here, as a crowd is no video of one person
SHOT_INTERVAL = 0.2  # s; views closer in time hardly differ
HELD_SHOTS = 24  # per track; half are dropped whenever it has more
KEPT_SHOTS = 8  # per video; enough for the front, both sides and a few expressions
KEPT_QUALITY = 0.5  # of the best view's; variety is not worth a poorer view
JOIN_RATE = 1e-4  # false-match rate below which two tracks are one person
STRAY_RATE = 0.01  # false-match rate above which a view may be of a face that crossed


@dataclass
class _Track:
    shots: list[Shot] = field(default_factory=list)
    frames: set[int] = field(default_factory=set)
    prominence: float = 0.0
    shot_at: float = -math.inf
    best: tuple[float, Place] | None = None


def subjects_in_video(
    path: Path, models: ModelSet, settings: Settings, detector: Detector, identifier: Identifier
) -> tuple[tuple[Subject, ...], str | None]:
    """The people in a video, and why some of it was not read, if so."""
    from facetrail.pipeline.driver import replay  # the tracker imports slowly, and photos need none

    tracks: dict[int, _Track] = {}
    with VideoFile(path) as video, contextlib.closing(replay(video, models, None, settings)) as run:
        stopped = None
        for result in run:
            frame = result.frame
            if frame.time > MAX_SECONDS or len(tracks) > MAX_TRACKS:
                stopped = f"only the first {frame.time:.0f} s of {path} were used"
                break
            for face in () if frame.damaged else result.faces:
                track = tracks.setdefault(face.id, _Track())
                track.frames.add(frame.number)
                track.prominence += face.box.intersection(frame.bounds).area
                if frame.time - track.shot_at < SHOT_INTERVAL:
                    continue
                track.shot_at = frame.time
                if found := detector.examine(frame, face.box):
                    view = FaceView.of(frame, found)
                    place = Place(found.box, frame.number)
                    _add(track, Shot(view, identifier.embed(view)), place)
    subjects = [
        Subject(_best_shots(track.shots, identifier), track.prominence, track.best[1])
        for track in _joined([track for track in tracks.values() if track.shots], identifier)
        if track.best
    ]
    return tuple(subjects), stopped or video.problem


def _add(track: _Track, shot: Shot, place: Place) -> None:
    track.shots.append(shot)
    if len(track.shots) > HELD_SHOTS:
        track.shots = varied(track.shots, HELD_SHOTS // 2)
    if track.best is None or shot.embedding.quality > track.best[0]:
        track.best = shot.embedding.quality, place


def _joined(tracks: list[_Track], identifier: Identifier) -> list[_Track]:
    """Join the tracks of a face that was lost and found again. Two seen at once are two people."""
    people: list[_Track] = []
    for track in sorted(tracks, key=lambda track: -track.prominence):
        own = [shot.embedding for shot in track.shots]
        for person in people:
            theirs = [shot.embedding for shot in person.shots]
            apart = person.frames.isdisjoint(track.frames)
            if apart and identifier.likeness(own, theirs) <= JOIN_RATE:
                person.shots += track.shots
                person.frames |= track.frames
                person.prominence += track.prominence
                break
        else:
            people.append(track)
    return people


def _best_shots(shots: list[Shot], identifier: Identifier) -> tuple[Shot, ...]:
    """Varied good views that resemble the most typical one, in case the track changed faces."""

    def rate(shot: Shot, others: list[Shot]) -> float:
        return identifier.likeness([shot.embedding], [other.embedding for other in others])

    least = KEPT_QUALITY * max(shot.embedding.quality for shot in shots)
    good = [shot for shot in shots if shot.embedding.quality >= least]
    typical = min(good, key=lambda shot: rate(shot, good))
    alike = [shot for shot in good if shot is typical or rate(shot, [typical]) <= STRAY_RATE]
    return tuple(varied(alike, KEPT_SHOTS))
