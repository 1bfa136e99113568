"""Watches a camera's small stream for motion, so that its large one can sleep at any bit rate."""

import math
import time

from facetrail.cameras.certificates import Certificates
from facetrail.cameras.idle.decoder import Gate
from facetrail.cameras.idle.motion import PictureChanges
from facetrail.cameras.live import LiveSource
from facetrail.cameras.sources import Source

BLIND = 0.5  # s without a sound frame, after which a short visit could pass unseen
LINGER = 0.5  # s for which motion counts: longer than between two packets of the large stream


class Substream:
    """Starts at once. It says only when: every box and face comes from the large stream.

    So the two need no common clock. The large one keeps its packets, and catches up with a sign
    that comes late.
    """

    def __init__(self, source: Source, gate: Gate, certificates: Certificates | None) -> None:
        self._gate, self._changes = gate, PictureChanges()
        self._seen_at = self._moved_at = -math.inf
        self._ready = False
        self.source = LiveSource(source, self._look, certificates=certificates)
        self._ready, gate.stirring = True, self._stirring

    def _stirring(self) -> bool | None:
        now = time.monotonic()
        return None if now - self._seen_at > BLIND else now - self._moved_at < LINGER

    def _look(self) -> None:
        gate = self._gate
        if self._ready and (frame := self.source.take()) and gate.face_share and not frame.damaged:
            min_face = gate.face_share * min(frame.width, frame.height)
            if not gate.busy and self._changes.changed(frame, min_face):
                self._moved_at = frame.decoded_at
                gate.alarm.set()
            self._seen_at = frame.decoded_at
