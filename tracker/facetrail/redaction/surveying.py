"""The pass that finds everything that may be a face. A miss is a leak, so it spares no effort."""

import pathlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from facetrail.core.errors import InputError
from facetrail.core.exposure import UNCHANGED
from facetrail.core.faces import Detection, FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.settings import Settings
from facetrail.detection.cnn import CnnDetector
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.detector import Detector
from facetrail.detection.merging import MAX_FACES
from facetrail.detection.thorough import ThoroughSearch
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import fingerprint, packet_checksums
from facetrail.recognition.fusion import FusedEmbedder
from facetrail.redaction.covers import CLEAR, CLOSE_LOOK, Footage, Path, Sample, View
from facetrail.redaction.entrances import Entrances
from facetrail.redaction.surroundings import colours_around
from facetrail.timelines.analysis import Rows
from facetrail.tracking.pace import Pace
from facetrail.tracking.track import Track
from facetrail.tracking.tracker import Tracker
from facetrail_models.cache import cached, source_of
from facetrail_models.sets import ModelSet

LEAST_SCORE = 0.3  # enough to continue a track; below it, detections are mostly not faces at all
START_SCORE = 0.4  # enough to start one, which is then judged as a whole
EDGE = 1.3  # a box that leaves the picture when grown this much may hold only part of a face
LAPSE = 0.5  # s that are taken to pass between the frames of a time-lapse
VIEW_INTERVAL = 0.15  # s; a change of face is placed to within this, and covered from before


def thorough_detector(models: ModelSet, least_score: float = LEAST_SCORE) -> Detector:
    if models.yunet is None:
        raise InputError(
            f"blur needs the CNN detector, which the model set '{models.name}' lacks: "
            "Viola-Jones would leave too many faces visible. Use --models pretrained"
        )
    return CnnDetector(models.yunet, least_score)


def survey_once(
    video: VideoFile,
    models: ModelSet,
    min_face: float | None = None,
    watch: Callable[[Frame], object] = lambda frame: None,
    *,
    embed: bool = True,
    watch_embedding: Callable[[Frame], object] = lambda frame: None,
) -> Footage:
    """`survey` of a whole file, from the user's cache if all that it depends on is the same.

    The cache holds no embedding, since `forget` could not erase it there. A pass that takes a
    fraction of the time makes them again. Only a `Redaction` that has no identifier can do without.
    """
    fresh: list[Footage] = []

    def watched(watch: Callable[[Frame], object]) -> Iterator[Frame]:
        video.seek(0)
        for frame in video:
            watch(frame)
            yield frame

    def make() -> bytes:
        packets = np.frombuffer(packet_checksums(video.path), np.uint8)
        fresh.append(
            replace(survey(watched(watch), models, min_face, embed=embed), packets=packets)
        )
        return fresh[0].to_bytes()

    code = source_of(pathlib.Path(__file__).parents[1])
    inputs = fingerprint(video.path), models.yunet and models.yunet.digest, min_face, code
    footage = Footage.from_bytes(bytes(cached(make, *inputs, folder="surveys")))
    if fresh or not embed:
        return next(iter(fresh), footage)
    embedder, numbers = FusedEmbedder(models), footage.rows["number"][footage.embedded]
    values = [
        _embedded(embedder, frame, look)
        for number, frame in enumerate(watched(watch_embedding), 1)
        for look in footage.looks[slice(*numbers.searchsorted([number, number + 1]))]
    ]
    return replace(footage, embeddings=np.array(values, np.float16))


def survey(
    frames: Iterable[Frame], models: ModelSet, min_face: float | None = None, *, embed: bool = True
) -> Footage:
    """Follow all that may be a face, of `min_face` pixels or more and any way up."""
    detector, cuts = thorough_detector(models), Cuts()
    search = ThoroughSearch(detector, min_face)
    tracker = Tracker(detector, Settings(), sure_score=START_SCORE)
    times, shots, crowded = array("d"), [0], []
    paths: dict[Track, Path] = {}
    ended: list[Path] = []
    pace, clock, held = Pace(), array("d"), dict[Track, int]()  # with their breaks so far
    entrances, embedder = Entrances(), FusedEmbedder(models)
    for index, frame in enumerate(frames):
        times.append(frame.time)
        if (cut := cuts.before(frame)) is Cut.SHOT:
            shots.append(index)
        faces = search.faces(frame, [(t.box, t.roll) for t in tracker.visible], cut=cut is not None)
        tracker.feed(frame, faces, cut=cut is not None, flash=cut is Cut.FLASH)
        lost = [] if cut else [not t.detection or t.breaks > breaks for t, breaks in held.items()]
        pace.update(frame.time, lost, cuts.is_choppy)
        step = max(frame.time - times[index - 1], LAPSE * pace.leaps)
        clock.append(clock[-1] + step if clock else frame.time)
        held = {t: t.breaks for t in tracker.visible if t.detection and t.detection.score >= CLEAR}
        if max(len(faces), len(tracker.tracks)) >= MAX_FACES:
            crowded.append((index, frame.bounds))
        samples, dull = {}, frame.levels != UNCHANGED
        for track in tracker.visible:
            found = track.detection
            box, score = (found.box, found.score) if found else (track.box, 0.0)
            at_edge = not frame.bounds.holds(box.grown(EDGE))
            sample = Sample(index, *box, track.roll, score, track.breaks, at_edge, dull)
            path = paths.setdefault(track, Path())
            path.add(sample)
            samples[path] = sample
            due = not path.views or clock[-1] - clock[next(reversed(path.views))] >= VIEW_INTERVAL
            if found and due and cut is not Cut.FLASH:
                face = detector.examine(frame, box, track.roll) or found
                parts = face.box, face.score, face.landmarks, face.roll, frame.stretch
                look = np.array(parts, CLOSE_LOOK)
                colours = colours_around(frame, box)
                values = _embedded(embedder, frame, look) if embed else np.empty(0, np.float16)
                path.views[index] = View(colours, look, values)
        if cut is not Cut.FLASH:
            entrances.add(index, frame, samples, cut=cut is Cut.SHOT or pace.leaps)
        gone = [paths.pop(track) for track in list(paths) if track not in tracker.tracks]
        ended += [path for path in gone if path.is_worth_keeping]
    entrances.finish()
    ended += paths.values()
    footage = Footage.of(np.array(times), shots, ended, crowded, np.array(clock))
    return footage if embed else replace(footage, embeddings=footage.embeddings[:0])


def _embedded(embedder: FusedEmbedder, frame: Frame, look: Rows) -> NDArray[np.float16]:
    score, roll, frame.stretch = (float(look[key]) for key in ("score", "roll", "stretch"))
    face = Detection(Box(*look["box"].tolist()), score, look["landmarks"], roll=roll)
    return embedder.embed(FaceView.of(frame, face)).values.astype(np.float16)
