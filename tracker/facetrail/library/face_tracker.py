"""One object for a program's own loop: a picture in, named faces out."""

import contextlib
from pathlib import Path

from facetrail.core.closing import Closing
from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import TrackedFrame
from facetrail.library.gallery import Gallery
from facetrail.media.photos import AnyPicture
from facetrail.pipeline.detections import Boxes, OwnDetector
from facetrail.pipeline.loop import Pipeline
from facetrail_models.sets import ModelSet, load_models


class FaceTracker(Closing):
    """Follows and names the faces of one video. Close it, or use it in a `with` block.

    `models` is a loaded set or what `load_models` takes, and `gallery` an open one or its folder.
    Both default to the user's own. A `detector` is called in place of ours when a detection is due.
    """

    def __init__(
        self,
        models: ModelSet | str | Path | None = None,
        gallery: Gallery | str | Path | None = None,
        settings: Settings | None = None,
        *,
        detector: OwnDetector | None = None,
    ) -> None:
        if not (detector is None or callable(detector)):
            raise InputError("detector is a function of a picture; Settings chooses among ours")
        self.models = models if isinstance(models, ModelSet) else load_models(models)
        with contextlib.ExitStack() as stack:
            self.gallery = (
                gallery if isinstance(gallery, Gallery) else stack.enter_context(Gallery(gallery))
            )
            recogniser = stack.enter_context(Recogniser(self.models, self.gallery, settings))
            self._pipeline: Pipeline | None = Pipeline(recogniser, settings, detector=detector)
            self._stack = stack.pop_all()

    def update(
        self, image: AnyPicture, time: float | None = None, detections: Boxes | None = None
    ) -> TrackedFrame:
        """`Pipeline.process`, but each face keeps its frame, and so can be read at any time."""
        if not self._pipeline:
            raise InputError("this FaceTracker is closed")
        result = self._pipeline.process(image, time, detections)
        for face in result.faces:
            assert face.details
            face.details.hold()
        return result

    def close(self) -> None:
        self._pipeline = None
        self._stack.close()
