"""The Ray actor that watches a few cameras on one node."""

from collections.abc import Mapping

from facetrail.cluster.shipping import ModelFiles
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.recognition.snapshot import Snapshot
from facetrail.service.config import CameraConfig
from facetrail.service.core import TICK
from facetrail.service.heap import share_one_heap
from facetrail.service.host import Host, News


class CameraHost:
    """The cameras come with `start`, since Ray's head keeps a constructor's arguments."""

    def __init__(self) -> None:
        share_one_heap()

    def start(
        self,
        cameras: Mapping[str, CameraConfig],
        models: ModelFiles,
        gallery: Snapshot,
        settings: Settings,
        decoder_threads: int,
    ) -> News:
        self._gallery = gallery
        self._host = Host(cameras, Recogniser(models.load(), gallery, settings), decoder_threads)
        return self._host.news(0.0)

    def exchange(self, gallery: Snapshot | None) -> News:
        """Take the gallery if it has changed. Answers once there is a report, or after a tick."""
        if gallery:
            self._gallery.update(gallery)
        return self._host.news(TICK)

    def picture(self, name: str, width: int) -> bytes | None:
        return self._host.picture(name, width)

    def stop(self) -> News:
        return self._host.stop()
