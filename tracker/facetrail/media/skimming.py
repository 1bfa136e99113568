"""Leaves the packets of an idle stream undecoded, and catches up when something happens.

The packets since the last key frame are kept. They are dropped only if no sign has come and the
next key frame looks as the picture did before. So a visit is lost only if it begins and ends
between two key frames without a sign, and a stream sleeps only while its signs can be trusted.
"""

import bisect
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

from facetrail.core.frame import Frame
from facetrail.media.activity import PacketSizes, PictureChanges
from facetrail.media.clips import PacketBuffer
from facetrail.media.clock import LEAST_STEP, FrameClock
from facetrail.media.decoding import Decoder, Held, Packet, is_whole

CODECS = ("h264", "hevc")  # others pad their packets, or hide frames, in ways of their own
SETTLE = 1.0  # s for which a stream stays awake after the last change, or the last face
LOOK_INTERVAL = 0.4  # s between looks at the picture while it is awake
OVERDUE = 0.5  # s; a face that is found this far back in a catch-up has come without a sign,
DISTRUST = 600.0  # and the stream then stays awake for this many seconds
MOST_KEPT = 8_000_000  # bytes since a key frame
MOST_WORK = 0.3  # s of decoding that a live stream may owe; with a nap, the longest delay
NAP = 0.15  # s between reads of a sleeping camera; waking for each packet costs a key frame
MOST_HELD = 5.0  # s for which a live stream's packet may wait


class Gate:
    """What the reader of a stream and its decoder tell each other. It outlasts a connection."""

    def __init__(
        self,
        min_face: Callable[[Frame], float],
        on_skip: Callable[[int, float], object] = lambda number, time: None,
    ) -> None:
        """`on_skip` gets the number and the time of each frame that is passed over."""
        self.min_face, self.on_skip = min_face, on_skip
        self.busy = False
        """The reader sets it while it follows a face, however still, and wants every frame."""
        self.watched_until = -math.inf
        """The same for someone who looks on, by the monotonic clock."""
        self.stirring: Callable[[], bool | None] = lambda: None
        """Whether a second stream of the same view shows motion. None if there is none just now."""
        self.asleep = False
        self.face_share: float | None = None
        """Of the picture's shorter side: the smallest face that matters."""
        self.sizes = PacketSizes()
        self.distrust = 0.0
        """Seconds that are left of it."""


class _Kept(NamedTuple):
    packet: Packet
    size: int
    time: float
    arrived: float


class Skimmer(Decoder):
    """Frames have the numbers and times that decoding them all would give.

    A `live` one bounds the delay of catching up. Any other does the same on every run.
    """

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        clock: FrameClock,
        gate: Gate,
        packets_to: PacketBuffer | None = None,
        *,
        live: bool = False,
    ) -> None:
        super().__init__(container, stream, clock, packets_to)
        self._gate, self._live, self._changes = gate, live, PictureChanges()
        self._known = stream.codec_context.codec.canonical_name in CODECS
        gate.asleep = False
        self._group: list[_Kept] = []
        """From the last key frame on, or empty if that is too much to keep."""
        self._ended: list[_Kept] = []
        """The group before, until the picture of this one's key frame shows if it stayed calm."""
        self._bytes = 0
        self._owed: deque[_Kept] = deque()
        """What the decoder has yet to get."""
        self._unshown: list[int] = []
        """The timestamps of the packets that have given no frame yet, in order."""
        self._spared = -math.inf
        """Up to this timestamp, it is we who have left a picture out."""
        self._repeating = False
        """The decoder has started again, and gives pictures that have been shown."""
        self._key_picture: av.VideoFrame | None = None
        """It waits for the packets of an open group that are shown before it."""
        self._suspect: int | None = None
        """The timestamp of a packet of an unusual size, until its picture has been looked at."""
        self._regular = False
        """Since a whole key frame, each packet has given one sound picture."""
        self._calm = self._stirred = False
        """Nothing has happened since that frame; the picture has changed since the last sleep."""
        self._time, self._awake_until, self._looked_at = 0.0, -math.inf, -math.inf
        self._arrived = self._caught_up_at = self._asked_at = -math.inf
        self._spacing = self._work = 0.0
        """Seconds from one packet's arrival to the next, and that decoding one takes."""

    def __iter__(self) -> Iterator[Frame | Held]:
        try:
            yield from super().__iter__()
        except (av.FFmpegError, OSError):  # no key frame will come to clear what is owed
            yield from self._catch_up()
            raise

    def nap(self) -> None:
        """Let some packets gather, if the last one had to be waited for."""
        if self._arrived > max(self._caught_up_at, self._asked_at + self._spacing / 10):
            time.sleep(NAP)
            self._caught_up_at = time.monotonic()
        self._asked_at = time.monotonic()

    def _feed(self, packet: Packet | None) -> Iterable[Frame | Held]:
        if not self._known:
            return super()._feed(packet)
        if packet is None:
            return self._finish()
        kept = self._receive(packet)
        if not packet.is_keyframe:
            self._keep(kept)
        self._gate.asleep = asleep = self._may_sleep()
        if packet.is_keyframe:
            if asleep and self._owed:
                return self._check_key_frame(kept)
            self._begin_group(kept)
        self._owed.append(kept)
        if asleep and not packet.is_keyframe:
            return self._hold(kept)
        return self._catch_up() if len(self._owed) > 1 else self._decode_next()

    def _receive(self, packet: Packet) -> _Kept:
        # A packet that had to wait behind a nap or a catch-up is dated to when it was due.
        due = self._arrived + self._spacing
        self._arrived = due if self._arrived < due < self._caught_up_at else time.monotonic()
        if self._by_dts:
            packet.pts = packet.dts
        if packet.pts is not None and not packet.is_discard:
            bisect.insort(self._unshown, packet.pts)
        if packet.pts is None or packet.is_discard or packet.is_corrupt:
            self._regular = self._calm = False
        self._time = self._time_of(packet)
        filler = bytes(packet).count(0xFF)  # with which a constant bit rate is made up
        return _Kept(packet, packet.size - filler, self._time, self._arrived)

    def _keep(self, kept: _Kept) -> None:
        self._bytes += kept.packet.size
        if self._bytes > MOST_KEPT:
            self._group = []
        if self._group:
            if self._gate.sizes.departs(len(self._group) - 1, kept.size):
                self._suspect = kept.packet.pts
            self._group.append(kept)

    def _begin_group(self, key: _Kept) -> None:
        if group := self._group:
            self._spacing = (key.arrived - group[0].arrived) / len(group)
            self._gate.distrust -= max(key.time - group[0].time, 0.0)
        self._ended, self._group, self._bytes = group, [key], 0
        self._regular, self._key_picture = False, None

    def _may_sleep(self) -> bool:
        gate, stirring = self._gate, self._gate.stirring()
        self._calm &= not gate.busy
        if gate.busy or stirring:
            self._stay_awake()
        return (
            bool(self._regular and self._group)
            and self._suspect is None
            and self._time >= self._awake_until
            and (stirring is not None or gate.sizes.telling)
            and gate.distrust <= 0
            and time.monotonic() >= gate.watched_until
        )

    def _stay_awake(self) -> None:
        self._awake_until = self._time + SETTLE

    def _hold(self, kept: _Kept) -> Iterator[Frame | Held]:
        self._stirred = False
        if (picture := self._key_picture) and (kept.packet.pts or 0) > (picture.pts or 0):
            self._key_picture, self.late = None, False
            yield from self._show(picture, kept)
        while self._live and self._owed and self._owes_too_much():
            self._caught_up_at = time.monotonic()
            yield from self._decode_next(thin=True)
        yield Held(kept.time)

    def _owes_too_much(self) -> bool:
        waited = self._arrived - self._owed[0].arrived
        return len(self._owed) * self._work > MOST_WORK or waited > MOST_HELD

    def _check_key_frame(self, key: _Kept) -> Iterator[Frame | Held]:
        """Drop what is owed if the key frame shows no change. Or else decode it after all."""
        picture, goes_on = self._decode_alone(key.packet)
        frame = picture and Frame(picture, 0, key.time, self._aspect)
        self._begin_group(key)
        if picture and frame and not self._has_changed(frame, adopt=False):
            self._owed, self._repeating = deque([] if goes_on else [key]), False
            self._spared, self._regular, self.late = picture.pts or 0, True, False
            if goes_on:
                yield from self._show(picture, key)
            else:
                self._key_picture = picture
                yield Held(key.time)
        else:
            self._stream.codec_context.flush_buffers()
            self._owed, self._repeating = deque([*self._ended, key]), True
            self._gate.asleep = self._calm = False
            self._stay_awake()
            yield from self._catch_up()

    def _catch_up(self) -> Iterator[Frame]:
        """Frames from before the picture changed are decoded, and passed over."""
        self._caught_up_at, self._key_picture = time.monotonic(), None
        while self._owed:
            overdue = self._time - self._owed[0].time > OVERDUE
            yield from self._decode_next(thin=len(self._owed) > 1)
            if overdue and self._stirred and self._gate.busy:
                self._gate.distrust = DISTRUST
        self._caught_up_at = time.monotonic()

    def _finish(self) -> Iterator[Frame]:
        yield from self._catch_up()
        self.late = False
        for picture in self._decode(None):
            yield from self._show(picture, None)

    def _decode_next(self, *, thin: bool = False) -> list[Frame]:
        kept, started = self._owed.popleft(), time.thread_time()
        pictures = self._decode(kept.packet)
        if not kept.packet.is_keyframe:
            self._work += 0.05 * (time.thread_time() - started - self._work)
        self.late = kept.arrived <= self._caught_up_at
        return [frame for picture in pictures for frame in self._show(picture, kept, thin=thin)]

    def _show(
        self, picture: av.VideoFrame, kept: _Kept | None, *, thin: bool = False
    ) -> list[Frame]:
        if not self._is_next(picture):
            return []
        frame = self._frame(picture)
        if kept and self.late:
            frame.decoded_at = kept.arrived
        thin &= not self._stirred
        unseen = frame.time - self._looked_at
        due = thin or (picture.key_frame and abs(unseen) > LEAST_STEP) or unseen >= LOOK_INTERVAL
        if self._suspect is not None and self._suspect not in self._unshown:
            self._suspect, due = None, True
        if due and (thin or not self._gate.busy) and self._has_changed(frame):
            self._calm, self._stirred, thin = False, True, False
            self._stay_awake()
        if picture.key_frame:
            self._learn(frame)
            self._regular = self._calm = is_whole(picture) and self._heads_group(picture)
        if frame.damaged:
            self._regular = self._calm = False
        if thin:
            self._gate.on_skip(frame.number, frame.time)
        return [] if thin else [frame]

    def _is_next(self, picture: av.VideoFrame) -> bool:
        """False if it has been shown before. The frames that were left out before it are timed."""
        if picture.pts not in self._unshown:
            if self._repeating and picture.pts is not None:
                return False
            self._regular = self._calm = False
            return True
        place = self._unshown.index(picture.pts)
        for stamp in self._unshown[:place]:
            if stamp < self._spared:
                seconds = self._clock.advance(stamp * self._tick)
                self._gate.on_skip(self._clock.number, seconds)
            else:
                # An overloaded machine decodes only key frames, and has most need to learn.
                self._calm &= self._stream.codec_context.skip_frame == "NONKEY"
                self._regular = False
        del self._unshown[: place + 1]
        self._repeating = bool(self._owed) and self._owed[0].packet.pts == picture.pts
        return True

    def _heads_group(self, picture: av.VideoFrame) -> bool:
        return bool(self._group) and self._group[0].packet.pts == picture.pts

    def _has_changed(self, frame: Frame, *, adopt: bool = True) -> bool:
        self._looked_at = frame.time
        return self._changes.changed(frame, self._gate.min_face(frame), adopt=adopt)

    def _learn(self, frame: Frame) -> None:
        gate, ended, self._ended = self._gate, self._ended, []
        min_face = gate.min_face(frame)
        gate.face_share = min_face / min(frame.width, frame.height)
        if self._calm and len(ended) > 1:
            sizes = [kept.size for kept in ended[1:]]
            gate.sizes.learn(ended[0].size, sizes, frame.width * frame.height, min_face)


class KeyFrames(Decoder):
    """Decodes nothing else, unless the stream's key frames are no whole pictures."""

    _whole = True

    def _feed(self, packet: Packet | None) -> Iterable[Frame | Held]:
        if self._whole and packet and packet.is_keyframe and not packet.is_discard:
            picture, _ = self._decode_alone(packet)
            if picture:
                picture.dts = packet.dts
                return [self._frame(picture)]
            self._whole = False
        if not self._whole:
            return super()._feed(packet)
        if packet and packet.pts is None and not self._by_dts:
            self._clock.advance(None)
        elif packet and self._clock.number:
            self._clock.number += 1
        return [Held(self._time_of(packet))] if packet else []
