"""Spares the frames of an idle stream, and catches up when something happens.

The packets since the last key frame are kept, and dropped once the next one looks as the picture
did before. Meanwhile something must watch for a visit between the two. A stream *sleeps* if its
packets' sizes or a substream can. Any other *dozes*: a cheap preview is watched, or the frames
themselves where going back to the key frame is impossible or would take too long.

Damage in a stretch that is never decoded goes unreported.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av
from av.container import InputContainer

from facetrail.cameras.idle import preview
from facetrail.cameras.idle.motion import PacketSizes, PictureChanges
from facetrail.cameras.idle.packets import Arrivals, Kept, KeptPackets, Unshown
from facetrail.core.frame import Frame, is_whole
from facetrail.media.clock import LEAST_STEP, FrameClock
from facetrail.media.decoding import Decoder, Held, Packet
from facetrail.media.packet_buffer import PacketBuffer

CODECS = ("h264", "hevc")  # others pad their packets, or hide frames, in ways of their own
SETTLE = 2.5  # s awake after the last change; by then the tracker has searched it a second time
LOOK_INTERVAL = 0.4  # s between looks at the picture while it is awake,
DOZING_LOOK = 0.09  # and while it dozes without a preview; a look costs a tenth of a frame
OVERDUE = 0.5  # s; a face that is found this far back in a catch-up has come without a sign,
DISTRUST = 600.0  # and the stream then only dozes for this many seconds
GLANCE = 10.0  # s between the frames that a dozing stream gives, for the tracker's routine search
PREVIEW_AFTER = 8.5  # s of calm; a shorter lull saves less than catching up costs, or ends in sleep
PREVIEW_PAUSE = 30.0  # s; the same after the preview has shown a change that was none
PREVIEW_START = 0.5  # of a group of pictures; a preview that began later has too much to repeat
MOST_WORK = 0.3  # s of decoding that a live stream may owe; with a nap, the longest delay
MOST_HELD = 5.0  # s for which a live stream's packet may wait


class Gate:
    """What the reader of a stream and its decoder tell each other. It outlasts a connection."""

    def __init__(
        self,
        min_face: Callable[[Frame], float],
        on_skip: Callable[[int, float], object] = lambda number, time: None,
        start: float = 0.0,
        end: float = math.inf,
    ) -> None:
        """`on_skip` gets the number and the time of each frame that is passed over.

        The reader analyses frames from `start` on, and waits for one from `end` on to stop.
        """
        self.min_face, self.on_skip, self.start, self.end = min_face, on_skip, start, end
        self.busy = False
        """The reader sets it while it follows a face, however still, and wants every frame."""
        self.watched_until = -math.inf
        """The same for someone who looks on, by the monotonic clock."""
        self.stirring: Callable[[], bool | None] = lambda: None
        """Whether a second stream of the same view shows motion. None if there is none just now."""
        self.alarm = threading.Event()
        """Set at such motion, to end a nap between two reads."""
        self.asleep = self.dozing = False
        """Frames are being spared; and they have to be decoded, more or less, all the same."""
        self.restored_at = -math.inf
        """The time of the last frame that brought back the picture on which it had slept."""
        self.face_share: float | None = None
        """Of the picture's shorter side: the smallest face that matters."""
        self.sizes = PacketSizes()
        self.distrust = 0.0
        """Seconds that are left of it."""


class IdleDecoder(Decoder):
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
        codec = stream.codec_context.codec
        self._codec, self._intra_only = codec.canonical_name, codec.intra_only
        gate.asleep = gate.dozing = False
        self._arrivals, self._kept, self._unshown = Arrivals(), KeptPackets(), Unshown()
        self._repeating = False
        """The decoder has started again, and gives pictures that have been shown."""
        self._key_picture: av.VideoFrame | None = None
        """It waits for the packets of an open group that are shown before it."""
        self._suspect: int | None = None
        """The timestamp of a packet of an unusual size, until its picture has been looked at."""
        self._regular = False
        """Since a whole key frame, each packet has given one sound picture."""
        self._last_group = 0
        """The length of the group before, if it was regular and could be kept."""
        self._preview: preview.Preview | None = None
        self._preview_from = self._shown_at = -math.inf
        self._slept = False
        """No picture of some packets that are owed has been looked at."""
        self._calm = self._stirred = False
        """Nothing has happened since that frame; the picture has changed since the last sleep."""
        self._time, self._awake_until, self._looked_at = 0.0, math.inf, -math.inf
        self._work = 0.0
        """Seconds that decoding a packet takes."""

    def __iter__(self) -> Iterator[Frame | Held]:
        try:
            yield from super().__iter__()
        except (av.FFmpegError, OSError):  # no key frame will come to clear what is owed
            yield from self._catch_up()
            raise

    def nap(self) -> None:
        if not self._intra_only:  # webcams and HTTP would date such frames by when we read them
            self._arrivals.nap(self._gate.alarm)

    def _feed(self, packet: Packet | None) -> Iterable[Frame | Held]:
        if packet is None:
            return self._finish()
        gate, behind, kept = self._gate, bool(self._kept.owed), self._receive(packet)
        stirring = gate.stirring()
        gate.asleep = self._is_idle(stirring)
        sleeps = gate.asleep and self._may_sleep(watched=stirring is not None)
        gate.dozing = gate.asleep and not sleeps
        if packet.is_keyframe:
            self._begin_group()
        if not gate.dozing:
            self._preview = None
        if gate.asleep:
            self._stirred = False
            self._changes.rest()
        if gate.dozing:
            return self._doze(kept, behind)
        if sleeps and not packet.is_keyframe:
            return self._hold(kept)
        if sleeps and behind:
            return self._check_key_frame(kept)
        return self._catch_up() if behind else self._decode_next()

    def _receive(self, packet: Packet) -> Kept:
        if self._by_dts:
            packet.pts = packet.dts
        if packet.pts is not None and not packet.is_discard:
            self._unshown.add(packet.pts)
        if packet.pts is None or packet.is_discard or packet.is_corrupt:
            self._regular, self._calm, self._preview = False, False, None
        before, self._time = self._time, self._time_of(packet)
        self._gate.distrust -= max(self._time - before, 0.0)
        self._kept.add(kept := Kept(packet, self._time, self._arrivals.date(packet)))
        place = len(self._kept.group) - 2
        if place >= 0 and self._gate.sizes.departs(place, packet.size):
            self._suspect = packet.pts
        return kept

    def _begin_group(self) -> None:
        regular = self._regular or (self._preview and self._intra_only)
        self._last_group = len(self._kept.ended) if regular else 0
        self._regular, self._key_picture = False, None

    def _is_idle(self, stirring: bool | None) -> bool:
        gate = self._gate
        self._calm &= not gate.busy
        if stirring:
            self._stay_awake()
        wanted = gate.busy or time.monotonic() < gate.watched_until
        return not wanted and self._time >= self._awake_until

    def _may_sleep(self, *, watched: bool) -> bool:
        """`watched` is by a substream."""
        return (
            bool(self._regular and self._kept.group)
            and self._codec in CODECS
            and self._suspect is None
            and (watched or self._gate.sizes.telling)
            and self._gate.distrust <= 0
        )

    def _stay_awake(self) -> None:
        self._awake_until = max(self._time, self._gate.start) + SETTLE

    def _hold(self, kept: Kept) -> Iterator[Frame | Held]:
        self._slept, owed = True, self._kept.owed
        if (picture := self._key_picture) and (kept.packet.pts or 0) > (picture.pts or 0):
            self._key_picture, self.late = None, False
            yield from self._show(picture, kept)
        while self._live and owed:
            if self._may_owe(len(owed)) and kept.arrived - owed[0].arrived <= MOST_HELD:
                break
            self._arrivals.note_absence()
            yield from self._decode_next(thin=True)
        yield Held(kept.time)

    def _may_owe(self, packets: int) -> bool:
        return not self._live or packets * self._work <= MOST_WORK

    def _doze(self, kept: Kept, behind: bool) -> Iterator[Frame | Held]:
        group, unseen = self._kept.group, [kept]
        overloaded = self._stream.codec_context.skip_frame == "NONKEY"
        if overloaded or not (group and self._last_group and self._may_owe(len(self._kept.owed))):
            self._preview = None
        elif not behind and not self._preview and self._is_preview_worth_it():
            self._preview, unseen = preview.Preview(self._stream), group
        number, shown_at = self._clock.number, self._shown_at
        if self._preview:
            yield from self._watch_preview(self._preview, unseen)
        elif behind:
            yield from self._catch_up()
        else:
            yield from self._decode_next(thin=not self._is_glance_due(), every=DOZING_LOOK)
        # Packets that give no pictures are no sign of life.
        if self._shown_at == shown_at and (self._preview or self._clock.number > number):
            yield Held(kept.time)

    def _is_glance_due(self) -> bool:
        return self._time - self._shown_at >= GLANCE or self._time >= self._gate.end

    def _is_preview_worth_it(self) -> bool:
        """The group before must show that this one can be kept, and caught up with in time."""
        start = len(self._kept.group) - 1
        return (
            self._codec in preview.CODECS
            and (self._regular or len(self._unshown) == 1)  # no earlier picture is on its way
            and start < PREVIEW_START * self._last_group
            and self._may_owe(self._last_group)
            and self._suspect is None
            and self._time >= self._preview_from
        )

    def _watch_preview(self, source: preview.Preview, unseen: list[Kept]) -> Iterator[Frame | Held]:
        for kept in unseen:
            pictures = source.pictures(kept.packet)
            if pictures is None or any(self._differs(picture) for picture in pictures):
                self._preview, self._preview_from = None, self._time + PREVIEW_PAUSE
                yield from self._catch_up()
                return
            for key in filter(is_whole, pictures):
                yield from self._pass_key_frame(key)

    def _pass_key_frame(self, picture: av.VideoFrame) -> Iterator[Frame | Held]:
        """The preview has shown no change up to this picture."""
        group, owed = self._kept.group, self._kept.owed
        if group[0].packet.pts != picture.pts or len(owed) < len(group):
            return
        if self._is_glance_due():
            yield from self._check_key_frame(group[0])
        else:
            self._stream.codec_context.flush_buffers()
            self._kept.owed, self._unshown.spared = deque(group), picture.pts or 0
            self._note_key_frame(picture, Frame(picture, 0, self._time, self._aspect))

    def _check_key_frame(self, key: Kept) -> Iterator[Frame | Held]:
        """Drop what is owed before it if it shows no change. Or else decode that after all."""
        kept, (picture, goes_on) = self._kept, self._decode_alone(key.packet)
        if picture and not self._differs(picture):
            kept.owed, self._repeating = deque(kept.group[goes_on:]), False
            self._unshown.spared, self._regular, self.late = picture.pts or 0, True, False
            if goes_on or self._preview:
                yield from self._show(picture, key)
            else:
                self._key_picture = picture
                yield Held(key.time)
        else:
            self._stream.codec_context.flush_buffers()
            kept.owed = max(kept.owed, deque([*kept.ended, *kept.group]), key=len)
            self._repeating, self._calm, self._preview = True, False, None
            self._stay_awake()
            yield from self._catch_up()

    def _catch_up(self) -> Iterator[Frame]:
        """Frames from before the picture changed are decoded, and passed over."""
        self._arrivals.note_absence()
        self._key_picture, owed, gate = None, self._kept.owed, self._gate
        while owed:
            overdue = self._time - owed[0].time > OVERDUE
            yield from self._decode_next(thin=len(owed) > 1 or gate.dozing)
            if overdue and self._stirred and gate.busy and self._slept:
                gate.distrust = DISTRUST
        self._slept = False
        self._arrivals.note_absence()

    def _finish(self) -> Iterator[Frame]:
        yield from self._catch_up()
        self.late = False
        for picture in self._decode(None):
            yield from self._show(picture, None)

    def _decode_next(self, *, thin: bool = False, every: float = 0.0) -> list[Frame]:
        kept, started = self._kept.owed.popleft(), time.thread_time()
        pictures = self._decode(kept.packet)
        if not kept.packet.is_keyframe:
            self._work += 0.05 * (time.thread_time() - started - self._work)
        self.late = self._arrivals.has_waited(kept)
        return [f for each in pictures for f in self._show(each, kept, thin=thin, every=every)]

    def _show(
        self, picture: av.VideoFrame, kept: Kept | None, *, thin: bool = False, every: float = 0.0
    ) -> list[Frame]:
        """With `thin`, the frame is passed over unless a look, `every` so many seconds, finds the
        picture changed.
        """
        if not self._is_next(picture):
            return []
        frame = self._frame(picture)
        if kept and self.late:
            frame.decoded_at = kept.arrived
        thin &= not self._stirred and not frame.damaged
        unseen = frame.time - self._looked_at
        due = (picture.key_frame and abs(unseen) > LEAST_STEP) or unseen >= LOOK_INTERVAL
        due |= thin and (unseen >= every or not every)
        if self._suspect is not None and self._suspect not in self._unshown:
            self._suspect, due = None, True
        if due and self._has_changed(frame):
            self._calm, self._stirred, thin = False, True, False
            self._gate.asleep = self._gate.dozing = False
            self._preview_from = frame.time + PREVIEW_AFTER
            self._stay_awake()
            if self._changes.restored:  # whatever came has gone, and left nothing to search
                self._awake_until, self._gate.restored_at = -math.inf, frame.time
        if picture.key_frame:
            self._note_key_frame(picture, frame)
        if frame.damaged:
            self._regular = self._calm = False
        if thin:
            self._gate.on_skip(frame.number, frame.time)
            return []
        self._shown_at = frame.time
        return [frame]

    def _is_next(self, picture: av.VideoFrame) -> bool:
        """False if it has been shown before. The frames that were left out before it are timed."""
        if picture.pts is None or picture.pts not in self._unshown:
            if self._repeating and picture.pts is not None:
                return False
            self._regular = self._calm = False
            return True
        if picture.pts < self._unshown.spared and self._unshown.spared in self._unshown:
            return False  # it leads an open group, and refers to packets that have been dropped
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

    def _has_changed(self, frame: Frame) -> bool:
        self._looked_at = frame.time
        return self._changes.changed(frame, self._gate.min_face(frame))

    def _differs(self, picture: av.VideoFrame) -> bool:
        """For a picture that is not one of the stream's frames, or not yet."""
        frame, self._looked_at = Frame(picture, 0, self._time, self._aspect), self._time
        min_face, rough = self._gate.min_face(frame), not picture.key_frame
        return self._changes.changed(frame, min_face, adopt=False, rough=rough)

    def _note_key_frame(self, picture: av.VideoFrame, frame: Frame) -> None:
        """Only a key frame's picture shows that the group before it stayed calm to its end."""
        gate, group, min_face = self._gate, self._kept.group, self._gate.min_face(frame)
        gate.face_share = min_face / min(frame.width, frame.height)
        heads_group = bool(group) and group[0].packet.pts == picture.pts
        if heads_group:
            ended, self._kept.ended = self._kept.ended, []
            if self._calm and len(ended) > 1 and self._codec in CODECS:
                key, *sizes = (kept.packet.size for kept in ended)
                gate.sizes.learn(key, sizes, frame.width * frame.height, min_face)
        self._regular = self._calm = heads_group and is_whole(picture)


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
