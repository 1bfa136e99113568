"""Thins a pipeline's results to the few a second that the list of who was seen needs."""

import time
from dataclasses import dataclass

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult, TrackedFace
from facetrail.storage.views import pack_view, unpack_view
from facetrail_models.arrays import Image
from facetrail_ui.core.pixels import portrait

SLOT = 0.2  # s between samples
KEPT_VIEWS = 3


@dataclass(frozen=True, eq=False)
class Views:
    """A face's best views, packed to a tenth of their size."""

    packed: tuple[bytes, ...]
    portrait: Image
    size: float
    """Of the best view's face, in pixels."""

    def unpack(self) -> list[FaceView]:
        return [unpack_view(packed) for packed in self.packed]


@dataclass(frozen=True)
class Glimpse:
    track: int
    box: Box
    name: str | None
    stranger: bool
    in_doubt: bool
    views: Views | None
    """None if they are the same as in the last sample."""


@dataclass(frozen=True)
class Sample:
    run: object
    """Track ids mean something only among the samples of one run."""
    time: float
    """Seconds into a file, or since 1970 for a camera."""
    glimpses: tuple[Glimpse, ...]


class Sampler:
    """One for each pipeline, on its thread. Every run over a file samples the same frames."""

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._run = object()
        self._slot: int | None = None
        self._sent: dict[int, tuple[FaceView, ...]] = {}

    def sample(self, result: FrameResult) -> Sample | None:
        moment = result.frame.time
        last, self._slot = self._slot, int(moment / SLOT + 1e-6)
        if last == self._slot or (last is None and moment > 0):
            return None
        glimpses = tuple(map(self._glimpse, result.faces))
        self._sent = {face.id: face.views[:KEPT_VIEWS] for face in result.faces}
        return Sample(self._run, time.time() if self._live else moment, glimpses)

    def _glimpse(self, face: TrackedFace) -> Glimpse:
        best, views = face.views[:KEPT_VIEWS], None
        if best and best != self._sent.get(face.id):
            packed = tuple(pack_view(view, exact=False) for view in best)
            views = Views(packed, portrait(best[0]), best[0].face.box.size)
        return Glimpse(face.id, face.box, face.name, face.stranger, face.in_doubt, views)
