"""Hides the faces of a camera, in the window and in whatever is saved of its picture."""

from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.look import Look
from facetrail.core.results import FrameResult
from facetrail.redaction import Cover, LiveCovers, Painter
from facetrail_models.sets import ModelSet
from facetrail_ui.core.wording import describe_error


class CoveredResult(FrameResult):
    """Its faces are hidden, so it lists none."""


class Hider:
    """On a feed's thread. Without models that can find every face, it covers the whole picture."""

    def __init__(self, models: ModelSet | None, min_face: float | None) -> None:
        self.made_of = models, min_face
        self.problem = ""
        self._painter, self._covers = Painter(), None
        try:
            self._covers = LiveCovers(models, min_face) if models else None
        except InputError as error:
            self.problem = describe_error(error)

    def update(self, frame: Frame, look: Look) -> list[CoveredResult]:
        """Those that are due, which are this one's forerunners."""
        if self._covers is None:
            return [veiled(frame, look)]
        self._painter.look = look
        due = self._covers.update(frame)
        return [CoveredResult(self._painter.frame(*each), ()) for each in due]


def veiled(frame: Frame, look: Look) -> CoveredResult:
    """All of it is covered."""
    return CoveredResult(Painter(look).frame(frame, [Cover.whole(frame.bounds)]), ())
