"""Leaves the packets of an idle stream undecoded, and catches up when something happens.

The packets since the last key frame are kept. They are dropped only if no sign has come and the
next key frame looks as the picture did before. So a visit is lost only if it begins and ends
between two key frames without a sign, and a stream sleeps only while its signs can be trusted.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av
from av.container import InputContainer

from facetrail.cameras.idle.backlog import Arrivals, Kept, KeptPackets, Unshown
from facetrail.cameras.idle.motion import PacketSizes, PictureChanges
from facetrail.core.frame import Frame
from facetrail.media.clock import LEAST_STEP, FrameClock
from facetrail.media.decoding import Decoder, Held, Packet, is_whole
from facetrail.media.packet_buffer import PacketBuffer

CODECS = ("h264", "hevc")  # others pad their packets, or hide frames, in ways of their own
SETTLE = 2.5  # s awake after the last change; by then the tracker has searched it a second time
LOOK_INTERVAL = 0.4  # s between looks at the picture while it is awake
OVERDUE = 0.5  # s; a face that is found this far back in a catch-up has come without a sign,
DISTRUST = 600.0  # and the stream then stays awake for this many seconds
MOST_WORK = 0.3  # s of decoding that a live stream may owe; with a nap, the longest delay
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
        self.alarm = threading.Event()
        """Set at such motion, to end a nap between two reads."""
        self.asleep = False
        self.restored_at = -math.inf
        """The time of the last frame that brought back the picture on which it had slept."""
        self.face_share: float | None = None
        """Of the picture's shorter side: the smallest face that matters."""
        self.sizes = PacketSizes()
        self.distrust = 0.0
        """Seconds that are left of it."""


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
        self._arrivals, self._kept, self._unshown = Arrivals(), KeptPackets(), Unshown()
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
        self._work = 0.0
        """Seconds that decoding a packet takes."""

    def __iter__(self) -> Iterator[Frame | Held]:
        try:
            yield from super().__iter__()
        except (av.FFmpegError, OSError):  # no key frame will come to clear what is owed
            yield from self._catch_up()
            raise

    def nap(self) -> None:
        self._arrivals.nap(self._gate.alarm)

    def _feed(self, packet: Packet | None) -> Iterable[Frame | Held]:
        if not self._known:
            return super()._feed(packet)
        if packet is None:
            return self._finish()
        behind, kept = bool(self._kept.owed), self._receive(packet)
        self._gate.asleep = asleep = self._may_sleep()
        if packet.is_keyframe:
            self._begin_group(kept)
            if asleep and behind:
                return self._check_key_frame(kept)
        elif asleep:
            return self._hold(kept)
        return self._catch_up() if behind else self._decode_next()

    def _receive(self, packet: Packet) -> Kept:
        if self._by_dts:
            packet.pts = packet.dts
        if packet.pts is not None and not packet.is_discard:
            self._unshown.add(packet.pts)
        if packet.pts is None or packet.is_discard or packet.is_corrupt:
            self._regular = self._calm = False
        self._time = self._time_of(packet)
        filler = bytes(packet).count(0xFF)  # with which a constant bit rate is made up
        self._kept.add(
            kept := Kept(packet, packet.size - filler, self._time, self._arrivals.date())
        )
        place = len(self._kept.group) - 2
        if place >= 0 and self._gate.sizes.departs(place, kept.size):
            self._suspect = packet.pts
        return kept

    def _begin_group(self, key: Kept) -> None:
        if ended := self._kept.ended:
            self._arrivals.spacing = (key.arrived - ended[0].arrived) / len(ended)
            self._gate.distrust -= max(key.time - ended[0].time, 0.0)
        self._regular, self._key_picture = False, None

    def _may_sleep(self) -> bool:
        gate, stirring = self._gate, self._gate.stirring()
        self._calm &= not gate.busy
        if stirring:
            self._stay_awake()
        return (
            bool(self._regular and self._kept.group)
            and not gate.busy
            and self._suspect is None
            and self._time >= self._awake_until
            and (stirring is not None or gate.sizes.telling)
            and gate.distrust <= 0
            and time.monotonic() >= gate.watched_until
        )

    def _stay_awake(self) -> None:
        self._awake_until = self._time + SETTLE

    def _hold(self, kept: Kept) -> Iterator[Frame | Held]:
        self._stirred, owed = False, self._kept.owed
        self._changes.rest()
        if (picture := self._key_picture) and (kept.packet.pts or 0) > (picture.pts or 0):
            self._key_picture, self.late = None, False
            yield from self._show(picture, kept)
        while self._live and owed:
            if len(owed) * self._work <= MOST_WORK and kept.arrived - owed[0].arrived <= MOST_HELD:
                break
            self._arrivals.note_absence()
            yield from self._decode_next(thin=True)
        yield Held(kept.time)

    def _check_key_frame(self, key: Kept) -> Iterator[Frame | Held]:
        """Drop what is owed if the key frame shows no change. Or else decode it after all."""
        picture, goes_on = self._decode_alone(key.packet)
        frame = picture and Frame(picture, 0, key.time, self._aspect)
        if picture and frame and not self._has_changed(frame, adopt=False):
            self._kept.owed, self._repeating = deque([] if goes_on else [key]), False
            self._unshown.spared, self._regular, self.late = picture.pts or 0, True, False
            if goes_on:
                yield from self._show(picture, key)
            else:
                self._key_picture = picture
                yield Held(key.time)
        else:
            self._stream.codec_context.flush_buffers()
            self._kept.owed, self._repeating = deque([*self._kept.ended, key]), True
            self._gate.asleep = self._calm = False
            self._stay_awake()
            yield from self._catch_up()

    def _catch_up(self) -> Iterator[Frame]:
        """Frames from before the picture changed are decoded, and passed over."""
        self._arrivals.note_absence()
        self._key_picture, owed = None, self._kept.owed
        while owed:
            overdue = self._time - owed[0].time > OVERDUE
            yield from self._decode_next(thin=len(owed) > 1)
            if overdue and self._stirred and self._gate.busy:
                self._gate.distrust = DISTRUST
        self._arrivals.note_absence()

    def _finish(self) -> Iterator[Frame]:
        yield from self._catch_up()
        self.late = False
        for picture in self._decode(None):
            yield from self._show(picture, None)

    def _decode_next(self, *, thin: bool = False) -> list[Frame]:
        kept, started = self._kept.owed.popleft(), time.thread_time()
        pictures = self._decode(kept.packet)
        if not kept.packet.is_keyframe:
            self._work += 0.05 * (time.thread_time() - started - self._work)
        self.late = self._arrivals.has_waited(kept)
        return [frame for picture in pictures for frame in self._show(picture, kept, thin=thin)]

    def _show(
        self, picture: av.VideoFrame, kept: Kept | None, *, thin: bool = False
    ) -> list[Frame]:
        """With `thin`, the frame is passed over unless the picture has changed."""
        if not self._is_next(picture):
            return []
        frame = self._frame(picture)
        if kept and self.late:
            frame.decoded_at = kept.arrived
        thin &= not self._stirred
        unseen = frame.time - self._looked_at
        due = (picture.key_frame and abs(unseen) > LEAST_STEP) or unseen >= LOOK_INTERVAL
        if self._suspect is not None and self._suspect not in self._unshown:
            self._suspect, due = None, True
        if (thin or due) and self._has_changed(frame):
            self._calm, self._stirred, thin = False, True, False
            self._stay_awake()
            if self._changes.restored:  # whatever came has gone, and left nothing to search
                self._awake_until, self._gate.restored_at = -math.inf, frame.time
        if picture.key_frame:
            self._learn(frame)
            group = self._kept.group
            heads_group = bool(group) and group[0].packet.pts == picture.pts
            self._regular = self._calm = heads_group and is_whole(picture)
        if frame.damaged:
            self._regular = self._calm = False
        if thin:
            self._gate.on_skip(frame.number, frame.time)
        return [] if thin else [frame]

    def _is_next(self, picture: av.VideoFrame) -> bool:
        """False if it has been shown before. The frames that were left out before it are timed."""
        if picture.pts is None or picture.pts not in self._unshown:
            if self._repeating and picture.pts is not None:
                return False
            self._regular = self._calm = False
            return True
        spared, lost = self._unshown.show(picture.pts)
        for stamp in spared:
            seconds = self._clock.advance(stamp * self._tick)
            self._gate.on_skip(self._clock.number, seconds)
        if lost:
            # An overloaded machine decodes only key frames, and has most need to learn.
            self._calm &= self._stream.codec_context.skip_frame == "NONKEY"
            self._regular = False
        owed = self._kept.owed
        self._repeating = bool(owed) and owed[0].packet.pts == picture.pts
        return True

    def _has_changed(self, frame: Frame, *, adopt: bool = True) -> bool:
        self._looked_at = frame.time
        return self._changes.changed(frame, self._gate.min_face(frame), adopt=adopt)

    def _learn(self, frame: Frame) -> None:
        """Only a key frame's picture shows that the group before it stayed calm to its end."""
        gate, ended, self._kept.ended = self._gate, self._kept.ended, []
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
