"""Pictures in the one layout that Qt paints without converting: blue, green, red and 255."""

from collections.abc import Callable, Hashable, Sequence

import cv2

from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo, Picture
from facetrail.storage.views import unpack_view
from facetrail_models.arrays import Image
from facetrail_ui.core.signals import Signal
from facetrail_ui.core.workers import Worker

PORTRAIT_SIDE = 128  # px; sharp at 64 points on a high-DPI screen
PORTRAIT_SPAN = 1.45  # face sizes; the whole head

KEPT = 400  # portraits of 64 KB; several screens full


def fitted(picture: Picture, room: tuple[int, int], *, mirror: bool = False) -> Image:
    """The picture as large as fits. Colour is converted at that size, or its own if smaller."""
    zoom = min(room[0] / picture.width, room[1] / picture.height)
    size = max(2, round(picture.width * zoom)), max(2, round(picture.height * zoom))
    pixels = cv2.cvtColor(picture.bgr(None, size if zoom < 1 else None), cv2.COLOR_BGR2BGRA)
    if mirror:
        cv2.flip(pixels, 1, pixels)
    return cv2.resize(pixels, size) if zoom > 1 else pixels


def portrait(view: FaceView) -> Image:
    """A square thumbnail around the face."""
    return square(Photo(view.crop), view.face.box, PORTRAIT_SPAN)


def square(photo: Photo, around: Box, span: float = 1.0) -> Image:
    pixels = photo.bgr(photo.square_around(around, span), (PORTRAIT_SIDE, PORTRAIT_SIDE))
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)


class Thumbnails:
    """Portraits from the store, read only when a list is about to show them."""

    def __init__(self, worker: Worker) -> None:
        self.arrived = Signal[()]()
        self._worker = worker
        self._kept: dict[Hashable, Image | None] = {}

    def get(self, key: Hashable, read: Callable[[], FaceView | None]) -> Image | None:
        """None until it has arrived, and if it cannot be read. `read` runs on the worker."""

        def fetch() -> Image | None:
            view = read() if key in self._kept else None
            return portrait(view) if view else None

        def keep(pixels: Image | None) -> None:
            if key in self._kept:
                self._kept[key] = pixels
                self.arrived.emit()

        known = key in self._kept
        pixels = self._kept[key] = self._kept.pop(key, None)
        if not known:
            self._worker.run(fetch, keep, lambda _: None)
        if len(self._kept) > KEPT:
            del self._kept[next(iter(self._kept))]
        return pixels

    def of_packed(self, pictures: Sequence[bytes]) -> Image | None:
        """Of the first of some packed views."""
        return self.get(pictures[0], lambda: unpack_view(pictures[0])) if pictures else None

    def clear(self) -> None:
        self._kept.clear()
