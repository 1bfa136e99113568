"""Finds all that may be a face in a video: in parts side by side, and only once for a file."""

import functools
import io
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from facetrail.core.frame import Frame
from facetrail.core.workers import Workers, report
from facetrail.detection.merging import PLAIN_SCORE
from facetrail.detection.thorough import thorough_detector
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import fingerprint, packet_checksums
from facetrail.redaction.covers import DetectedFaces
from facetrail.redaction.entrances import LONGEST
from facetrail.redaction.likeness import FaceSampler
from facetrail.redaction.recorder import ObservationRecorder
from facetrail.redaction.tracks import GUESSED, MAX_GAP, Mask, is_sure
from facetrail.timelines.analysis import BOX, Rows
from facetrail.timelines.decisions import SAME_TIME, hits
from facetrail.timelines.pieces import LEAST_PART_SIZE
from facetrail_models.cache import cached, source_of
from facetrail_models.sets import ModelSet

PART_LENGTH = 30.0  # s; entering a part costs about as much as searching 3 s of it
WHOLE = -math.inf, math.inf

Span = tuple[float, float]


def survey(
    video: Iterable[Frame],
    models: ModelSet,
    min_face: float | None = None,
    *,
    embed: bool = False,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda seconds: None,
) -> DetectedFaces:
    """Follow all that may be a face, of `min_face` pixels or more and any way up.

    To show anyone, a `Redaction` needs the faces to be embedded too. A `VideoFile` is searched on
    all cores or on `threads`, with the same result. That is kept in the user's cache, but without
    embeddings, since `forget` could not erase them there: a quick pass makes them again.
    """
    thorough_detector(models)  # refuses the built-in set before any work is handed out
    if not (isinstance(video, VideoFile) and video.path.is_file()):
        return _recorded(video, ObservationRecorder(models, min_face, embed=embed), WHOLE)
    path, fresh = video.path, list[DetectedFaces]()

    def search() -> bytes:
        packets, file = packet_checksums(path), io.BytesIO()
        work = functools.partial(_search_part, path, models, min_face, embed)

        def in_parts(spans: Sequence[Span]) -> DetectedFaces | None:
            each = (video.duration or 0.0) / len(spans)
            with Workers(work, threads) as workers:
                return _joined(list(workers.map(spans, lambda done: progress(done * each))), spans)

        found = in_parts(_spans(video)) or in_parts([WHOLE])
        assert found
        fresh.append(replace(found, packets=packets))
        np.savez(file, found.frames, found.observations, np.frombuffer(packets, np.uint8))
        return file.getvalue()

    code = source_of(Path(__file__).parents[1])
    inputs = fingerprint(path), models.yunet and models.yunet.digest, min_face, code
    with np.load(io.BytesIO(cached(search, *inputs, folder="surveys"))) as arrays:
        frames, observations, packets = arrays.values()
    found = fresh[0] if fresh else DetectedFaces(frames, observations, None, packets.tobytes())
    return _embedded(found, video, models, progress) if embed and not fresh else found


def _spans(video: VideoFile) -> list[Span]:
    """An even number, which two cores share evenly. A short file is one."""
    length = (video.duration or 0.0) * video.seekable
    pairs = min(length / PART_LENGTH / 2 + 2 / 3, video.path.stat().st_size / LEAST_PART_SIZE / 2)
    starts = np.linspace(0, length, 2 * int(pairs), endpoint=False)[1:]
    starts += SAME_TIME / 2  # off any frame's time, whose last digits differ after a seek
    return list(itertools.pairwise([-math.inf, *starts.tolist(), math.inf]))


def _search_part(
    path: Path, models: ModelSet, min_face: float | None, embed: bool, span: Span
) -> DetectedFaces | None:
    """None if the file cannot be entered there."""
    with VideoFile(path) as video:
        try:
            video.seek(max(span[0] - MAX_GAP - LONGEST, 0))
        except av.FFmpegError:
            return None
        start, end = max(span[0], 0), min(span[1], video.duration or math.inf)

        def reported(frame: Frame) -> Frame:
            report(min(max((frame.time - start) / (end - start), 0), 1))
            return frame

        recorder = ObservationRecorder(models, min_face, embed=embed)
        return _recorded(map(reported, video), recorder, span)


def _recorded(frames: Iterable[Frame], recorder: ObservationRecorder, span: Span) -> DetectedFaces:
    """The search starts early enough to bridge a gap. Entrances and exits reach further still."""
    for frame in frames:
        if span[0] - MAX_GAP <= frame.time < span[1]:
            recorder.search(frame)
        elif not recorder.watch(frame) and frame.time >= span[1]:
            break
    return recorder.finish()


def _joined(parts: Sequence[DetectedFaces | None], spans: Sequence[Span]) -> DetectedFaces | None:
    """None unless each part begins on the frames that the one before ends on, at the same times."""
    frames, observations, views, count, tracks = list[Rows](), list[Rows](), list[Rows](), 0, 0
    for part, (start, end) in zip(parts, spans, strict=True):
        if part is None:
            return None
        first, stop = part.times.searchsorted([start, end])
        seen = part.observations.copy()
        seen["frame"] += count - first
        seen["track"] += tracks
        new = np.ones(len(seen), bool)
        if frames:
            if not _are_same(frames[-1], part.frames[:first], start - MAX_GAP):
                return None
            new = _carry_on(observations[-1], seen, count)
            observations[-1] = _until_found(observations[-1], seen, count)
        frames.append(part.frames[first:stop])
        observations.append(seen[new])
        views += [] if part.views is None else [part.views[new[seen["sampled"]]]]
        count, tracks = count + stop - first, max(tracks, seen["track"].max(initial=0) + 1)
        if stop == len(part.frames):  # the file ends here, whatever its header says
            break
    embedded = np.concatenate(views) if views else None
    return DetectedFaces(np.concatenate(frames), np.concatenate(observations), embedded)


def _are_same(frames: Rows, again: Rows, since: float) -> bool:
    ours, theirs = (each[each["time"] > since + SAME_TIME] for each in (frames, again))
    same = len(ours) > 0 and np.array_equal(ours["checksum"], theirs["checksum"])
    return same and np.allclose(ours["time"], theirs["time"], 0, SAME_TIME / 10)


def _carry_on(earlier: Rows, later: Rows, start: int) -> Mask:
    """Give later tracks the numbers of those that they continue. Returns which rows are new."""
    known = np.sort(earlier[earlier["score"] != GUESSED], order="frame")
    new, taken = np.ones(len(later), bool), set[int]()
    for track in np.unique(later["track"][later["frame"] < start]):
        own = later["track"] == track
        same = known[hits(_boxes(later[own]), _boxes(known))]
        found = same["frame"][is_sure(same)].max(initial=-1)  # its way in is known already
        followed = (later["score"] == GUESSED) & (later["frame"] <= found)
        new &= ~(own & (followed | np.isin(later["frame"], same["frame"])))
        if len(same) and (number := same["track"][same["frame"].argmax()]) not in taken:
            taken.add(number)
            theirs = known["frame"][known["track"] == number]
            # One track has one box in a frame, so where the two differ, both stay.
            later["track"][own & ~np.isin(later["frame"], theirs)] = number
    return new


def _until_found(earlier: Rows, later: Rows, start: int) -> Rows:
    """A face that was followed into the next part is left to that, once it is detected there."""
    kept, later = np.ones(len(earlier), bool), np.sort(later[is_sure(later)], order="frame")
    for track in np.unique(earlier["track"][earlier["frame"] >= start]):
        own = (earlier["track"] == track) & (earlier["frame"] >= start)
        faces = later[(later["track"] == track) | (later["score"] >= PLAIN_SCORE)]
        if len(found := faces[hits(_boxes(earlier[own]), _boxes(faces))]):
            kept &= ~own | (earlier["frame"] < found["frame"].min())
    return earlier.compress(kept)


def _boxes(observations: Rows) -> Rows:
    boxes = np.zeros(len(observations), BOX)
    boxes["time"], boxes["box"] = observations["frame"], observations["box"]
    return boxes


def _embedded(
    found: DetectedFaces, video: VideoFile, models: ModelSet, progress: Callable[[float], object]
) -> DetectedFaces:
    sampler, sampled = FaceSampler(models), found.observations[found.observations["sampled"]]
    views, order = np.zeros(len(sampled), sampler.none.dtype), np.argsort(sampled["frame"])
    starts = sampled["frame"][order].searchsorted(np.arange(1, len(found.frames)))
    video.seek(0)
    for due, searched, frame in zip(np.split(order, starts), found.frames, video, strict=False):
        frame.stretch = float(searched["stretch"])
        for place in due:
            views[place] = sampler.view(frame, sampled[place])[0]
        progress(frame.time)
    return replace(found, views=views)
