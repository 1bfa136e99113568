"""SMPTE timecode: the labels by which editing programs count a video's frames."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import av

STANDARD_RATES = (
    *(Fraction(rate) for rate in (24, 25, 30, 48, 50, 60)),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60)),
)
DROP_RATES = Fraction(30_000, 1001), Fraction(60_000, 1001)
UNSTEADY = 0.02  # the share by which a phone's average rate may miss the one that it was set to
LEAST_KEPT = 0.6  # of its frames, by a file that drops some; at a half, the rate is that of fields

_LABEL = re.compile(r"(\d\d):([0-5]\d):([0-5]\d)([:;.,])(\d{2,3})", re.ASCII)


@dataclass(frozen=True)
class Timecode:
    """That of one video. A count is a number of frames since 00:00:00:00."""

    rate: Fraction
    start: int = 0
    """The count of the first frame."""
    drop_frame: bool = False
    """Some labels are skipped, so that they keep up with the clock. No picture is."""
    stated: bool = False
    """It comes from the file."""

    @classmethod
    def of(cls, rate: float | Fraction, label: str = "") -> Self:
        """From zero, unless `label` is a timecode. A rate near a standard one is taken for it."""
        exact = min(STANDARD_RATES, key=lambda each: abs(float(each - rate)))
        if abs(float(exact / rate) - 1) > UNSTEADY:
            exact = Fraction(rate).limit_denominator(1001)
        if not (match := _LABEL.fullmatch(label.strip())):
            return cls(exact)
        hours, minutes, seconds, frames = (int(match[group]) for group in (1, 2, 3, 5))
        zero = cls(exact, drop_frame=match[4] != ":" and exact in DROP_RATES)
        minutes += 60 * hours
        skipped = zero._skipped * (minutes - minutes // 10)
        start = (60 * minutes + seconds) * zero.base + frames - skipped
        return cls(exact, start, zero.drop_frame, stated=True)

    @classmethod
    def of_stream(cls, stream: av.VideoStream) -> Self:
        """QuickTime tags the stream or a track beside it, and MXF and Matroska the whole file."""
        average = stream.average_rate or stream.guessed_rate or 25
        steady = stream.guessed_rate and LEAST_KEPT < average / stream.guessed_rate < 1 + UNSTEADY
        file = stream.container
        tags = stream.metadata, *(each.metadata for each in file.streams.data), file.metadata
        labels = (each[key] for each in tags for key in each if key.lower() == "timecode")
        return cls.of((steady and stream.guessed_rate) or average, next(labels, ""))

    @property
    def base(self) -> int:
        """Labels in a second."""
        return max(round(self.rate), 1)

    def count(self, seconds: float) -> int:
        """At this time after the first frame."""
        return self.start + round(seconds * self.rate)

    def label(self, count: int) -> str:
        """Such as `01:00:00:00`, or `01:00:00;00` in drop-frame. It wraps at midnight."""
        skipped, minute = self._skipped, 60 * self.base
        tens, rest = divmod(count, 10 * minute - 9 * skipped)
        count += skipped * (9 * tens + max(rest - skipped, 0) // (minute - skipped))
        seconds, frames = divmod(count, self.base)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drop_frame else ':'}{frames:02}"

    @property
    def _skipped(self) -> int:
        """Labels, at the start of each minute but every tenth."""
        return self.base // 15 if self.drop_frame else 0
