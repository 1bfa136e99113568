"""Portraits from the store, read only when a list is about to show them."""

from collections.abc import Callable, Hashable, Sequence

from facetrail.core.faces import FaceView
from facetrail.storage.views import unpack_view
from facetrail_models.arrays import Image
from facetrail_ui.core.pixels import portrait
from facetrail_ui.core.signals import Signal
from facetrail_ui.core.workers import Worker

KEPT = 400  # portraits of 64 KB; several screens full


class Thumbnails:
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
