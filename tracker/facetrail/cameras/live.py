"""A live source: decodes on its own thread, keeps only the newest frames, and reconnects."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import av
from av.container import InputContainer

from facetrail.cameras.certificates import Certificates, KnownCertificates
from facetrail.cameras.idle.decoder import DOZING_LOOK, Gate
from facetrail.cameras.idle.thinning import Thinner
from facetrail.cameras.logins import LOCK_TIME
from facetrail.cameras.pacing import Backlog
from facetrail.cameras.sources import Clip, Fault, Source, explain, open_source
from facetrail.core.closing import Closing
from facetrail.core.errors import SourceError
from facetrail.core.frame import Frame
from facetrail.core.threads import Thread
from facetrail.media.address import Address
from facetrail.media.clock import LEAST_STEP, FrameClock, live_time
from facetrail.media.decoding import Decoder, Held, video_stream
from facetrail.media.packet_buffer import PacketBuffer

FROZEN_AFTER = 5.0  # s without a frame; the slowest cameras send one a second
KEY_FRAME_WAIT = 30.0  # s; the same, while only a key frame will do
FIRST_RETRY = 0.25  # s, doubled after each failure
LONGEST_RETRY = 2.0  # s; with the wait for a key frame, a camera is back within 5 s
LOGIN_RETRIES = 30.0, 300.0, LOCK_TIME  # s after each refusal in a row; cameras lock an account
STEADY = 5.0  # s; a connection that lasted this long starts the back-off afresh
MAX_STUCK = 3  # connections that hang inside FFmpeg, before no more are opened
MAX_WAITING = 5  # frames
WAITING_PIXELS = 3 * 1920 * 1088  # of those together; a decoder keeps every buffer it has needed
TAKE_WAIT = 0.25  # s that catching up waits for each frame to be taken
CLOSE_WAIT = 0.3  # s
_REFUSALS = Fault.WRONG_PASSWORD, Fault.FORBIDDEN  # a locked account may get either


class State(StrEnum):
    CONNECTING = "connecting"
    """Only before the first success or failure."""
    LIVE = "live"
    OFFLINE = "offline"
    """It goes on trying."""
    ENDED = "ended"
    """A file has played to its end."""


@dataclass(frozen=True)
class Status:
    state: State
    fault: Fault | None = None
    message: str = ""
    """The fault in plain words, safe to show."""


class _Attempt:
    """One attempt to read. FFmpeg cannot be interrupted, so a stuck one is left to end alone."""

    def __init__(self, read: Callable[["_Attempt"], None]) -> None:
        self.over = threading.Event()
        self.deadline = time.monotonic() + KEY_FRAME_WAIT
        self.live_since: float | None = None
        self.stream_time = 0.0
        """Of its last frame."""
        self.outcome: tuple[Fault, str] | None = (Fault.FROZEN, "no picture arrives")
        self.thread = Thread("decode", lambda: read(self))

    def expect(self, seconds: float) -> None:
        """The next frame may take this long."""
        self.deadline = max(self.deadline, time.monotonic() + seconds)


class LiveSource(Closing):
    """Starts at once. Any thread may call it; the callbacks run on the source's own threads.

    Frame numbers and times go on across reconnects, and an outage shows as a gap in time. A frame
    is dropped once a newer one is there and it has waited for `patience` seconds. With a
    `gate`, the frames of an idle stream are not decoded, and take no numbers.
    """

    def __init__(
        self,
        source: Source,
        on_frame: Callable[[], None] = lambda: None,
        on_status: Callable[[Status], None] = lambda status: None,
        threads: int = 1,
        patience: float = 0.0,
        certificates: Certificates | None = None,
        packets: PacketBuffer | None = None,
        gate: Gate | None = None,
    ) -> None:
        self.source = source
        self.status = Status(State.CONNECTING)
        self.received = 0
        """Frames decoded so far, taken or not."""
        self.arrived = 0
        """Frames that have come, decoded or not."""
        self._on_frame, self._on_status, self._threads = on_frame, on_status, threads
        self._changed = threading.Condition()
        self._patience, self._packets, self._gate = patience, packets, gate
        self._certificates = certificates or KnownCertificates()
        self._waiting: deque[Frame] = deque(maxlen=MAX_WAITING if patience else 1)
        self._origin = self._last_time = self._last_at = 0.0
        self._failure: Exception | None = None
        self._closed = threading.Event()
        self._connections: list[_Attempt] = []
        self._supervisor = Thread("source", self._supervise)
        self._supervisor.start()

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def take(self, timeout: float = 0.0) -> Frame | None:
        """The next frame, once. None if none comes in time, or the source is closed.

        It raises if the source has failed for good, as when a callback has raised.
        """
        self._supervisor.check()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set(), timeout)
            oldest = time.monotonic() - self._patience
            while len(self._waiting) > 1 and self._waiting[0].decoded_at < oldest:
                self._waiting.popleft()
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def stop(self) -> None:
        """Begin to close, without waiting. Stop many sources first, then close each."""
        with self._changed:
            self._closed.set()
            self._waiting.clear()
            for connection in self._connections:
                connection.over.set()
            self._changed.notify_all()

    def close(self) -> None:
        """Returns within 0.3 s. A thread stuck on a frozen camera ends with its timeout."""
        self.stop()
        deadline = time.monotonic() + CLOSE_WAIT
        for thread in [self._supervisor, *(connection.thread for connection in self._connections)]:
            thread.join_by(deadline)

    def _supervise(self) -> None:
        delay, refusals = FIRST_RETRY, 0
        while not self._closed.is_set():
            connection = self._connect()
            if connection is None:
                self._closed.wait(LONGEST_RETRY)
                continue
            self._await_end(connection)
            if self._failure:
                raise self._failure
            if connection.outcome is None:
                self._report(Status(State.ENDED))
                return
            fault, message = connection.outcome
            if not (fault is Fault.MISSING and self.status.fault is Fault.UNPLUGGED):
                self._report(Status(State.OFFLINE, fault, message))
            if connection.live_since and time.monotonic() - connection.live_since > STEADY:
                delay = FIRST_RETRY
            refusals = 0 if connection.live_since else refusals
            if isinstance(self.source, Address) and fault in _REFUSALS:
                self._closed.wait(LOGIN_RETRIES[min(refusals, len(LOGIN_RETRIES) - 1)])
                refusals += 1
            else:
                self._closed.wait(delay)
                delay = min(2 * delay, LONGEST_RETRY)

    def _connect(self) -> _Attempt | None:
        with self._changed:
            self._connections = [c for c in self._connections if c.thread.is_alive()]
            if self._closed.is_set() or len(self._connections) >= MAX_STUCK:
                return None
            connection = _Attempt(self._read)
            connection.thread.start()
            self._connections.append(connection)
        return connection

    def _await_end(self, connection: _Attempt) -> None:
        # The deadline comes closer with the first frame, so it is looked at every second.
        while not connection.over.wait(1.0) and time.monotonic() < connection.deadline:
            pass
        with self._changed:
            connection.over.set()

    def _report(self, status: Status) -> None:
        with self._changed:
            if status != self.status and not self._closed.is_set():
                self.status = status
                self._on_status(status)

    def _read(self, connection: _Attempt) -> None:
        source, outcome = self.source, None
        try:
            self._play(connection)
            while isinstance(source, Clip) and source.loop and not connection.over.is_set():
                self._play(connection)
            if not isinstance(source, Clip):
                outcome = explain(source, None, connection.live_since is not None)
        except Exception as error:  # left to the thread's own handler, it would print the password
            outcome = explain(source, error, connection.live_since is not None)
        with self._changed:
            if not connection.over.is_set():
                connection.outcome = outcome
                connection.over.set()

    def _play(self, connection: _Attempt) -> None:
        # FFmpeg's log, if a program has turned it on, holds the address and the login.
        with (
            av.logging.Capture() as logs,
            open_source(self.source, self._certificates, connection.expect) as container,
        ):
            stream = video_stream(container)
            if stream is None or stream.codec_context is None:
                raise SourceError("there is no video in it that can be decoded")
            stream.thread_count, stream.thread_type = self._threads, "AUTO"
            decoder = self._decoder(container, stream)
            backlog, start, first, counted = Backlog(), None, True, 0
            for frame in _patiently(decoder):
                logs.clear()
                if isinstance(self.source, Clip):
                    start = start or time.monotonic()
                    wait = max(0.0, start + frame.time - time.monotonic())
                    connection.deadline = time.monotonic() + wait + FROZEN_AFTER
                    connection.over.wait(wait)
                now, late = time.monotonic(), isinstance(frame, Frame) and decoder.late
                if not late:
                    skipping = backlog.note(frame.time, now)
                    stream.codec_context.skip_frame = "NONKEY" if skipping else "DEFAULT"
                connection.deadline = now + (KEY_FRAME_WAIT if backlog.skipping else FROZEN_AFTER)
                self.arrived, counted = self.arrived + decoder.packets - counted, decoder.packets
                if isinstance(frame, Held):
                    if connection.over.is_set():
                        return
                    if isinstance(decoder, Thinner) and not isinstance(self.source, Clip):
                        decoder.nap()
                    continue
                if not late:
                    frame.decoded_at = now
                try:
                    if not self._offer(connection, frame, first, late):
                        return
                except Exception as error:  # a callback's, which is no fault of the camera
                    self._failure = error
                    raise
                first = False
            if first and isinstance(self.source, Clip):
                raise SourceError(f"{self.source} has no frame that can be decoded")

    def _decoder(self, container: InputContainer, stream: av.VideoStream) -> Decoder:
        reading, packets = (container, stream, FrameClock()), self._packets
        if not (gate := self._gate):
            return Decoder(*reading, packets)
        return Thinner(*reading, gate, packets, reach=lambda: DOZING_LOOK * gate.dozing, live=True)

    def _offer(self, connection: _Attempt, frame: Frame, first: bool, late: bool) -> bool:
        """Make this the newest frame, unless the connection has been given up."""
        with self._changed:
            if late:  # a whole visit may be among such frames, so they do not push each other out
                self._changed.wait_for(lambda: not self._waiting, TAKE_WAIT)
            if connection.over.is_set():
                return False
            if not self.received:
                self._origin = self._last_at = frame.decoded_at
            frame.decoded_at = max(frame.decoded_at, math.nextafter(self._last_at, math.inf))
            step, connection.stream_time = frame.time - connection.stream_time, frame.time
            if first:
                step = max(frame.decoded_at - self._last_at, frame.duration, LEAST_STEP)
                connection.live_since = connection.live_since or frame.decoded_at
                self._report(Status(State.LIVE))
            frame.time = self._last_time + step if self.received else 0.0
            if self.received and not isinstance(self.source, Clip):
                frame.time = live_time(frame.time, frame.decoded_at - self._origin, self._last_time)
            frame.number = self.received = self.received + 1
            while len(self._waiting) >= max(WAITING_PIXELS // (frame.width * frame.height), 2):
                self._waiting.popleft()
            self._waiting.append(frame)
            self._last_time, self._last_at = frame.time, frame.decoded_at
            self._changed.notify_all()
        self._on_frame()
        return True


def _patiently(decoder: Decoder) -> Iterator[Frame | Held]:
    """AVFoundation does not wait for the next frame, but says to try again."""
    pause, idle = 0.005, 0
    while idle < KEY_FRAME_WAIT / pause:
        try:
            for frame in decoder:
                idle = 0
                yield frame
            return
        except BlockingIOError:
            idle += 1
            time.sleep(pause)
