"""A timeline as the files that editors and researchers take away."""

import contextlib
import csv
import html
import io
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path

import av

from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.results import FrameResult
from facetrail.core.threads import cores
from facetrail.media.decoding import read_ahead
from facetrail.media.drawing import Palette, colour_of
from facetrail.media.exports import json_line, mot_rows
from facetrail.media.files import VideoFile
from facetrail.media.images import Video, open_video
from facetrail.media.outputs import check_outputs, check_suffix, replacing, text_output
from facetrail.media.sound import IN_STEP
from facetrail.media.tables import as_text, write_csv
from facetrail.media.writer import VideoWriter
from facetrail.timelines.cast_picture import CAST_SUFFIXES, cast_picture
from facetrail.timelines.edit_lists import EDIT_SUFFIXES, edit_list
from facetrail.timelines.reels import Reel, in_order
from facetrail.timelines.subjects import Span, Subject
from facetrail.timelines.timeline import Timeline

SUBTITLE_SUFFIXES = ".srt", ".vtt"
SUFFIXES = ".csv", *SUBTITLE_SUFFIXES, ".jsonl", ".json", ".txt", *CAST_SUFFIXES, *EDIT_SUFFIXES
COLUMNS = "id", "name", "start", "end", "seconds"
REEL_COLUMNS = "file", "first_frame", "last_frame", "timecode_in", "timecode_out"

# SRT has no escapes, and players read tags and ASS codes in it. Full-width forms look the same.
_SRT_MARKUP = re.compile(r"[<>{}\\]|&(?=#?\w+;)")
_FULL_WIDTH = 0xFEE0


def export(
    timeline: Timeline,
    path: str | Path,
    palette: Palette = colour_of,
    video: str | Path | None = None,
) -> None:
    """Write what the suffix asks for: `.csv`, `.srt`, `.vtt`, `.jsonl`, `.txt`, a picture, or one
    of the edit lists `.otio`, `.edl` and `.fcpxml`.

    `.txt` is MOTChallenge text, and the picture shows the cast. An edit list needs the `video`, and
    subtitles do if its picture starts later than its sound.
    """
    path = Path(path)
    check_suffix(path, SUFFIXES)
    suffix = path.suffix.lower()
    if suffix in CAST_SUFFIXES:
        with replacing(path) as scratch:
            scratch.write_bytes(cast_picture(timeline.subjects, timeline.end, suffix, palette))
        return
    with text_output(path) as file:
        if suffix == ".csv":
            write_csv(file, [csv_text(timeline.subjects)])
        elif suffix in EDIT_SUFFIXES:
            if video is None:
                raise InputError("an edit list needs the video that the timeline is of")
            with VideoFile(video) as footage:
                file.write(edit_list([Reel.of(footage, timeline, timeline.subjects)], path))
        elif suffix in SUBTITLE_SUFFIXES:
            with open_video(video) if video else contextlib.nullcontext() as source:
                file.write(subtitles(timeline.subjects, suffix, source.delay if source else 0.0))
        else:
            file.writelines(map(mot_rows if suffix == ".txt" else json_line, results(timeline)))


def export_video(
    timeline: Timeline,
    video: str | Path,
    path: str | Path,
    palette: Palette = colour_of,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda seconds: None,
) -> None:
    """Write the video that the timeline is of, with boxes, names and its sound."""
    check_outputs([Path(path)], [Path(video)])
    threads = threads or cores()
    with (
        open_video(video) as source,
        VideoWriter(path, source, threads, palette=palette) as writer,
        contextlib.closing(pictured_results(timeline, source, threads)) as pictured,
    ):
        for result in pictured:
            writer.write(result)
            progress(result.frame.time)


def results(timeline: Timeline) -> Iterator[FrameResult]:
    """The answer for each frame, without decoding: the frames are blank."""
    blank = av.VideoFrame(2, 2)
    for number, time, faces in timeline.frames():
        frame = Frame(blank, number, time)
        yield FrameResult(frame, faces, with_landmarks=timeline.has_landmarks)


def pictured_results(
    timeline: Timeline, video: Video, threads: int = 1
) -> Generator[FrameResult, None, None]:
    """The same, with the frames decoded again. What a file has gained since is left out."""
    video.seek(0)
    with contextlib.closing(read_ahead(video, overlap=threads > 1)) as frames:
        for frame, (_, time, faces) in zip(frames, timeline.frames(), strict=False):
            frame.time = time
            yield FrameResult(frame, faces, with_landmarks=timeline.has_landmarks)


def csv_text(subjects: Sequence[Subject]) -> str:
    """A row for each unbroken time on screen, in order of time."""
    return _table(COLUMNS, (_cells(*each) for each in in_order(subjects)))


def reels_csv(reels: Sequence[Reel]) -> str:
    """The same of one video after the other, with each row's file, frames and timecode."""
    rows = (
        [
            *_cells(each.subject, each.span),
            as_text(os.fsencode(reel.path).decode(errors="replace")),
            *each.frames,
            *map(reel.timecode.label, (each.counts.start, each.counts.stop)),
        ]
        for reel in reels
        for each in reel.screen_times()
    )
    return _table([*COLUMNS, *REEL_COLUMNS], rows)


def subtitles(subjects: Sequence[Subject], suffix: str, delay: float = 0.0) -> str:
    """A cue for each stretch in which the same people are on screen, as `.srt` or `.vtt`.

    They run on a player's clock, on which the first frame comes after the video's `delay`.
    """
    shift = round(delay * 1000) if delay > IN_STEP else 0
    vtt = suffix.lower() == ".vtt"
    cues = ["WEBVTT\n\n"] if vtt else []
    for number, (start, end, labels) in enumerate(_line_ups(subjects), 1):
        times = " --> ".join(_stamp(time + shift, "." if vtt else ",") for time in (start, end))
        text = ", ".join(labels)
        if vtt:
            text = html.escape(text, quote=False)
        else:
            text = _SRT_MARKUP.sub(lambda mark: chr(ord(mark[0]) + _FULL_WIDTH), text)
        cues.append(f"{number}\n{times}\n{text}\n\n")
    return "".join(cues)


def _cells(subject: Subject, span: Span) -> list[object]:
    start, end = (round(time, 3) for time in span)
    return [subject.id, as_text(subject.name or ""), start, end, round(end - start, 3)]


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    text.write(f"{','.join(columns)}\n")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _line_ups(subjects: Sequence[Subject]) -> Iterator[tuple[int, int, list[str]]]:
    """Start and end in milliseconds, and who is there, the named first."""
    changes = sorted(
        (round(time * 1000), step, (not each.name, each.id, each.label))
        for each in subjects
        for span in each.spans
        for time, step in zip(span, (1, -1), strict=True)
    )
    present: Counter[tuple[bool, int, str]] = Counter()
    for (time, step, who), (until, *_) in itertools.pairwise(changes):
        present[who] += step
        if not present[who]:
            del present[who]
        if until > time and present:
            yield time, until, [label for *_, label in sorted(present)]


def _stamp(milliseconds: int, mark: str) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest // 1000:02}{mark}{rest % 1000:03}"
