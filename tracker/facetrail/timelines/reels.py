"""Times on screen as an editor logs them: by file, frame and timecode."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from facetrail.media.files import VideoFile
from facetrail.media.images import Video
from facetrail.media.timecode import Timecode
from facetrail.timelines.analysis import Rows
from facetrail.timelines.subjects import Span, Subject
from facetrail.timelines.timeline import Timeline


class ScreenTime(NamedTuple):
    """One unbroken span of one subject."""

    subject: Subject
    span: Span
    frames: tuple[int, int]
    """The numbers of the first and the last."""
    counts: range
    """In the video's timecode."""


@dataclass(frozen=True, eq=False)
class Reel:
    """A video, and who is in it."""

    path: Path
    timecode: Timecode
    frames: Rows
    end: float
    subjects: Sequence[Subject]

    @classmethod
    def of(cls, video: Video, timeline: Timeline, subjects: Sequence[Subject]) -> Self:
        timecode = video.timecode if isinstance(video, VideoFile) else Timecode.of(video.rate)
        return cls(video.path, timecode, timeline.analysis.frames, timeline.end, subjects)

    @property
    def counts(self) -> range:
        """Of all its frames, in its timecode."""
        return range(self.timecode.start, self.timecode.count(self.end))

    def screen_times(self) -> list[ScreenTime]:
        times, numbers, found = self.frames["time"].copy(), self.frames["number"], []
        for subject, span in in_order(self.subjects):
            first, after = times.searchsorted(span)
            start, stop = map(self.timecode.count, span)
            frames = int(numbers[first]), int(numbers[max(after - 1, first)])
            found.append(ScreenTime(subject, span, frames, range(start, max(stop, start + 1))))
        return found


def in_order(subjects: Sequence[Subject]) -> list[tuple[Subject, Span]]:
    """Each span, in order of time."""
    spans = ((subject, span) for subject in subjects for span in subject.spans)
    return sorted(spans, key=lambda pair: (pair[1], pair[0].id, pair[0].name or ""))
