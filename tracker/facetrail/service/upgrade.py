"""Gets the pretrained models for a service that had to start on the built-in ones."""

import threading
import time
from typing import Self

from facetrail.core.errors import FacetrailError
from facetrail.core.settings import Settings
from facetrail.core.threads import Thread
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail_models.devices import Device
from facetrail_models.sets import load_models

FIRST_RETRY = 5.0  # s, doubled after each failure; at boot the network is often only late
LONGEST_RETRY = 600.0  # s
STOP_WAIT = 1.0  # s; a download that is under way is left to end with the process


class Upgrade:
    """Inside its `with` block, a thread tries the download until it works.

    That thread also calibrates the models and embeds the gallery, while the cameras run on.
    """

    def __init__(self, gallery: Gallery, settings: Settings, device: Device) -> None:
        self.ready: Recogniser | None = None
        self.thread = Thread("model download", self._work)
        self._gallery, self._settings, self._device = gallery, settings, device
        self._cause = "the pretrained ones could not be downloaded"
        self._closing = threading.Event()

    @property
    def problem(self) -> str:
        return f"the weaker built-in models are in use ({self._cause}). The service keeps trying"

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.thread.join_by(time.monotonic() + STOP_WAIT)
        if self.ready:
            self.ready.close()

    def _work(self) -> None:
        pause = FIRST_RETRY
        while not self.ready and not self._closing.wait(pause):
            try:
                models = load_models("pretrained", self._device)
                self.ready = Recogniser(models, self._gallery, self._settings)
            except FacetrailError as error:
                self._cause, pause = str(error), min(2 * pause, LONGEST_RETRY)
