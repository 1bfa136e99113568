"""What programs read of a face in one picture. Each part is worked out when it is first read."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Self

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection, FaceView
from facetrail.core.picture import Picture
from facetrail.recognition.alignment import align
from facetrail.recognition.quality import view_quality
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats, Image

DETAIL = 640  # px of the view; crops up to about 400 px then have all the picture's detail
LARGEST_CROP = 4096  # px


class Closeup:
    """It does not keep its picture alive, or a list of a video's faces would fill the memory."""

    def __init__(
        self,
        picture: Picture | None,
        locate: Callable[[Picture], Detection],
        template: Template | None = None,
    ) -> None:
        self._picture: Callable[[], Picture | None] | None = None
        if picture:
            self._picture = weakref.ref(picture)
        self._locate, self._template = locate, template

    @classmethod
    def of(cls, face: Detection) -> Self:
        """With only landmarks, as a timeline has them."""
        closeup = cls(None, lambda _: face)
        closeup.face = face
        return closeup

    def hold(self) -> None:
        """Keep the picture alive after all, for what has not been read yet."""
        picture = self._read()
        self._picture = lambda: picture

    @functools.cached_property
    def face(self) -> Detection:
        return self._locate(self._read())

    @functools.cached_property
    def view(self) -> FaceView:
        return FaceView.of(self._read(), self.face, DETAIL)

    @functools.cached_property
    def quality(self) -> float:
        return view_quality(self.view)

    @property
    def embedding(self) -> Floats | None:
        return self._template.embedding.vector if self._template else None

    def crop(self, size: int) -> Image:
        return aligned_crop(self.view, size)

    def _read(self) -> Picture:
        if picture := self._picture and self._picture():
            return picture
        raise InputError(
            "this face's frame is gone: read it while you hold its result, and not from a timeline"
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_picture": None, "_locate": None}


def aligned_crop(view: FaceView, size: int) -> Image:
    if size not in range(1, LARGEST_CROP + 1):
        raise InputError(f"a crop's size is 1 to {LARGEST_CROP} whole pixels, not {size!r}")
    return align(view, int(size))
