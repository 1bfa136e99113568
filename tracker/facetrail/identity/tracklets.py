"""The values that identity is worked out on: tracklets, and the identities that they join into."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.media.drawing import annotate
from facetrail.recognition.fusion import CNN
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats, Image

KEPT_VIEWS = 5
"""A face's best, from which it is enrolled: users vouch for the face, not for each poor view."""
SINGLES = 8  # embeddings that a tracklet keeps beside its template
EXEMPLARS = 6  # tracklets that stand for an identity once its links are made

Views = tuple[tuple[float, FaceView], ...]
"""The best views with their quality, best first."""

Row = tuple[int, float, Box, bool]
"""A frame's number and time, a box in it, and whether that was detected."""

SPAN = np.dtype([("source", int), ("number", int), ("start", float), ("end", float)])
"""A tracklet's time on screen. Spans of one source share a clock."""


@dataclass(frozen=True)
class Position:
    box: Box
    time: float
    velocity: complex = 0j
    """Pixels a second: x is the real part, y the imaginary."""
    shot: int = 0
    """Positions in different shots say nothing about each other."""
    at_edge: bool = False
    """The picture's edge is so near that the face may be coming or going by it."""
    still: bool = True
    """The face has lately stayed at about this spot and size, and so in the same light."""
    track: int = 0
    """Tracklets of one track share it."""
    abrupt: bool = False
    """Since the frame before, the track's pixels have changed as they do for another face."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is known of how one face looks."""

    template: Template | None = None
    """None until a view has been embedded."""
    singles: tuple[Template, ...] = ()
    """Some of the embeddings in it, each alone: one may have the pose of a photo."""
    context: Floats | None = None
    """The sum of its `context.context_of`."""
    views: Views = ()

    def merged(self, other: "Appearance") -> "Appearance":
        template = self.template or other.template
        if self.template and other.template:
            template = self.template.merged(other.template)
        contexts = [each.context for each in (self, other) if each.context is not None]
        context = functools.reduce(np.add, contexts) if contexts else None
        singles = _varied([*self.singles, *other.singles])
        return Appearance(template, singles, context, best_views(self.views, other.views))

    @property
    def weight(self) -> float:
        """The quality that its embeddings add up to."""
        return self.template.weight if self.template else 0.0


def best_views(*some: Views) -> Views:
    return tuple(sorted(itertools.chain(*some), key=lambda pair: -pair[0])[:KEPT_VIEWS])


def _varied(singles: list[Template]) -> tuple[Template, ...]:
    """While there are too many, the poorer of the two most alike goes."""
    while len(singles) > SINGLES:
        vectors = np.array([each.mean[CNN] for each in singles])
        pair = divmod(int(np.triu(vectors @ vectors.T + 1, 1).argmax()), len(singles))
        del singles[min(pair, key=lambda place: singles[place].weight)]
    return tuple(singles)


@dataclass(frozen=True, eq=False)
class Tracklet:
    """A stretch of a track that shows one face throughout.

    It ends at a cut, a gap or a jump, and where a view contradicts it. Linking repairs a needless
    end, and nothing repairs a mix of two faces.
    """

    number: int
    first: Position
    last: Position
    """Where the face was last known to be. Flow may have carried the box on, until `end`."""
    end: float
    appearance: Appearance = field(default_factory=Appearance)


@dataclass(frozen=True, eq=False)
class Identity:
    """One face, across the tracklets that have shown it."""

    spans: NDArray[np.void]
    """A `SPAN` for each of them."""
    template: Template | None
    """Of them all."""
    tracklets: tuple[Tracklet, ...] = ()
    """Those that it is compared by."""

    @classmethod
    def of(cls, tracklet: Tracklet) -> Self:
        span = np.array([(0, tracklet.number, tracklet.first.time, tracklet.end)], SPAN)
        return cls(span, tracklet.appearance.template, (tracklet,))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        templates = [part.template for part in parts if part.template]
        return cls(
            np.concatenate([part.spans for part in parts]),
            Template.joined(templates) if templates else None,
            tuple(tracklet for part in parts for tracklet in part.tracklets),
        )

    def condensed(self) -> Self:
        """With only its latest tracklet and the best seen, so that it takes bounded room."""
        if len(self.tracklets) <= EXEMPLARS:
            return self
        *earlier, latest = sorted(self.tracklets, key=lambda each: each.end)
        earlier.sort(key=lambda each: each.appearance.weight)
        return replace(self, tracklets=(*earlier[1 - EXEMPLARS :], latest))

    @functools.cached_property
    def start(self) -> float:
        return float(self.spans["start"].min())

    @functools.cached_property
    def end(self) -> float:
        return float(self.spans["end"].max())

    @property
    def weight(self) -> float:
        return self.template.weight if self.template else 0.0


def seen_together(identities: Sequence[Identity]) -> NDArray[np.bool_]:
    """For each pair, whether one source showed both at once. They are then two people."""
    together = np.zeros((len(identities),) * 2, bool)
    together[*pairs_together(identities).T] = True
    return together


def pairs_together(identities: Sequence[Identity]) -> NDArray[np.intp]:
    """The places of those that were `seen_together`, in both orders and perhaps repeated."""
    spans = np.concatenate([each.spans for each in identities])
    owners = np.repeat(np.arange(len(identities)), [len(each.spans) for each in identities])
    # Complex numbers sort by their real part first.
    starts, ends = (spans["source"] + 1j * spans[edge] for edge in ("start", "end"))
    order = starts.argsort()
    counts = starts[order].searchsorted(ends[order], "right") - np.arange(len(order))
    earlier = np.repeat(np.arange(len(order)), counts)
    later = earlier + np.arange(len(earlier)) - np.repeat(counts.cumsum() - counts, counts)
    pairs = owners[order[np.column_stack([earlier, later])]]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return np.concatenate([pairs, pairs[:, ::-1]])


@dataclass(frozen=True, eq=False)
class TrackedFrame(FrameResult):
    """A frame's result with the evidence behind it, from which hindsight can judge again."""

    tracklets: tuple[Tracklet, ...] = ()
    """Those on screen, and those that have just ended or had a late answer, as they now stand.

    One may have ended some frames ago. Its later boxes then belong to the next of its track.
    """
    lead_ins: Mapping[int, Sequence[Row]] = field(default_factory=dict)
    """By new tracklet: its boxes from before it was known to be a face."""

    def draw(self, *, landmarks: bool = False) -> Image:
        """A BGR copy of the frame, with boxes and names."""
        return annotate(replace(self, with_landmarks=landmarks))
