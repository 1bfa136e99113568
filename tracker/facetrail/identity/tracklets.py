"""The values that identity is worked out on: tracklets, and the identities that they join into."""

from dataclasses import dataclass, field, replace
from typing import Self

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.quality import poorness
from facetrail.recognition.template import Template

KEPT_VIEWS = 5  # as many as a person is enrolled from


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
    burden: float = 0.0
    """After a view has contradicted the track's earlier face: the ratio that would clear it."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is known of how one face looks, and whose it is."""

    template: Template | None = None
    """None until a view has been embedded."""
    verdict: Verdict = field(default_factory=Verdict)
    views: tuple[tuple[float, FaceView], ...] = ()
    """The best views with their quality, best first."""

    def with_views(self, *views: tuple[float, FaceView]) -> Self:
        if not views:
            return self
        ranked = sorted([*self.views, *views], key=lambda pair: -pair[0])
        return replace(self, views=tuple(ranked[:KEPT_VIEWS]))

    def merged(self, other: "Appearance") -> Self:
        """Of two that surely show one face. The stronger verdict stands until it is judged anew."""
        template = self.template or other.template
        if self.template and other.template:
            template = self.template.merged(other.template)
        verdict = max(self.verdict, other.verdict, key=lambda v: (bool(v.name), v.log_ratio))
        return replace(self, template=template, verdict=verdict).with_views(*other.views)

    @property
    def count(self) -> int:
        """Of its embeddings."""
        return self.template.count if self.template else 0

    @property
    def poorness(self) -> float:
        """0 for views as good as an ordinary photo, up to 1 for the poorest, or for none."""
        return poorness(self.template.embedding.quality) if self.template else 1.0

    def unjudged(self) -> Self:
        return replace(self, verdict=Verdict())

    @property
    def strength(self) -> tuple[bool, float]:
        """Which of two should stand for a face, where they cannot be merged."""
        return bool(self.verdict.name), self.template.weight if self.template else 0.0


@dataclass(frozen=True, eq=False)
class Tracklet:
    """A stretch of a track that shows one face throughout.

    It ends at a cut, a gap or a crossing, and where a view contradicts it. Linking repairs a
    needless end, and nothing repairs a mix of two faces.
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

    id: int
    spans: tuple[tuple[float, float], ...]
    """The first and last time of each tracklet, in order."""
    last: Position
    appearance: Appearance
    former_ids: tuple[int, ...] = ()
    """Ids under which the face was shown before it was linked to this one."""

    @property
    def end(self) -> float:
        return self.spans[-1][1]

    def overlaps(self, other: "Identity") -> bool:
        """Two faces that were on screen at once are never one."""
        return any(a <= z and b <= y for a, y in self.spans for b, z in other.spans)


@dataclass(frozen=True, eq=False)
class TrackedFrame(FrameResult):
    """A frame's result with the evidence behind it, from which hindsight can judge again."""

    tracklets: tuple[Tracklet, ...] = ()
    """Those on screen, and those that have just ended or had a late answer, as they now stand."""
