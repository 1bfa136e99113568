"""Leaves out the frames that hindsight can interpolate, and that a dozing camera can miss."""

from collections import deque
from collections.abc import Callable

import av
from av.container import InputContainer

from facetrail.cameras.idle.decoder import Gate, IdleDecoder
from facetrail.cameras.idle.packets import Kept
from facetrail.media.clock import FrameClock
from facetrail.media.decoding import Packet
from facetrail.media.packet_buffer import PacketBuffer
from facetrail.media.parameter_sets import SYNTAX, ParameterSets

REORDERED = 18  # packets; a frame's neighbours are among so many before it: 16 B-frames, and two


class Thinner(IdleDecoder):
    """Like an `IdleDecoder`, and it does not decode B-frames that no other refers to."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        clock: FrameClock,
        gate: Gate,
        packets_to: PacketBuffer | None = None,
        *,
        reach: Callable[[], float],
        live: bool = False,
    ) -> None:
        """`reach` gives the seconds after a decoded frame in which others may be left out."""
        super().__init__(container, stream, clock, gate, packets_to, live=live)
        self._reach = reach
        codec, self._units = stream.codec_context, None
        if codec.codec.canonical_name in SYNTAX and not self._by_dts:
            self._units = ParameterSets(codec.codec.canonical_name, codec.extradata or b"")
        self._decoded: deque[int] = deque(maxlen=REORDERED)

    def _receive(self, packet: Packet) -> Kept:
        if packet.pts is not None:
            if self._is_needless(packet, packet.pts):
                self._unshown.left_out.add(packet.pts)
            else:
                self._decoded.append(packet.pts)
        return super()._receive(packet)

    def _is_needless(self, packet: Packet, stamp: int) -> bool:
        """Deinterlacing needs each frame's neighbour, and a field may have a packet to itself."""
        if not self._units or self._last or not self._clock.number or packet.is_discard:
            return False
        gaps = [(each - stamp) * self._tick for each in self._decoded]
        reach = self._reach()
        return (
            any(-reach <= gap < 0 for gap in gaps)
            and any(0 < gap <= 3 * reach for gap in gaps)
            and self._units.is_disposable(bytes(packet))
        )

    def _decode(self, packet: Packet | None) -> list[av.VideoFrame]:
        return [] if packet and packet.pts in self._unshown.left_out else super()._decode(packet)
