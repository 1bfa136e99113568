"""Keeps a live stream's delay from growing when decoding alone is too much for the machine."""

BEHIND = 1.0  # s; later than this, and for as long, is not a hiccup of the network
CAUGHT_UP = 0.25  # s
DRIFT = 0.001  # s per s; twenty times what a camera's crystal is off by
DRIFT_MARGIN = 1.2  # times the drift that was measured between two key frames
NO_GAIN = 0.9  # key frames that take this share of their own spacing are arriving as they are made


class Backlog:
    """Compares a stream's clock with ours, and says when to decode only key frames."""

    def __init__(self) -> None:
        self.skipping = False
        self._skips = 0
        self._drift = DRIFT
        self._last: tuple[float, float] | None = None
        self._on_time = 0.0
        """Our clock minus the stream's, when nothing is waiting."""
        self._last_in_time = 0.0

    def note(self, stream_time: float, now: float) -> bool:
        """Take in a decoded frame, and return whether to skip to the next key frame."""
        offset = now - stream_time
        if self._last is None:
            self._on_time = offset
        else:
            played, passed = stream_time - self._last[0], now - self._last[1]
            self._on_time = min(offset, self._on_time + self._drift * passed)
            if self._skips > 1 and passed > NO_GAIN * played:
                # Nothing was waiting: the camera's clock is slow, as cheap ones' are in dim light.
                self._on_time = offset
                self._drift = max(DRIFT, DRIFT_MARGIN * (1 - played / passed))
        self._last = stream_time, now
        if offset - self._on_time < (CAUGHT_UP if self.skipping else BEHIND):
            self._last_in_time = now
        self.skipping = now - self._last_in_time > BEHIND
        self._skips = self._skips + 1 if self.skipping else 0
        return self.skipping
