"""A cheap second decoder. Its pictures show whether something moves, and serve nothing else."""

from collections import deque
from typing import cast

import av

from facetrail.media.decoding import Packet

CODECS = ("h264", "hevc", "mjpeg")
SLOT = 0.2  # s of video for each picture; two are under 0.4 s apart, so no visit fits between
BLIND = 32  # packets without a picture, which is more than any decoder keeps back


class Preview:
    """Leaves out the loop filter, and the frames that are neither due nor referred to.

    It starts at a key frame. Its errors add up until the next one, which it decodes exactly.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        codec = stream.codec_context.codec
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.extradata, self._decoder.thread_count = stream.codec_context.extradata, 1
        self._decoder.options = {"skip_loop_filter": "nointra"}
        self._independent, self._tick = codec.intra_only, float(stream.time_base or 0)
        self._asked: deque[float] = deque(maxlen=BLIND)
        self._given: float | None = None
        self._unanswered = 0

    def pictures(self, packet: Packet) -> list[av.VideoFrame] | None:
        """One for each slot, and the key frames. None if it cannot follow the stream."""
        self._unanswered += 1
        if self._unanswered > BLIND:
            return None
        if due := (slot := self._slot(packet.pts)) not in self._asked:
            self._asked.append(slot)
        elif self._independent:
            return []
        self._decoder.skip_frame = "DEFAULT" if due else "NONREF"
        try:
            decoded = self._decoder.decode(packet)
        except av.FFmpegError:
            return None
        if decoded:
            self._unanswered = 0
        if any(picture.is_corrupt for picture in decoded):
            return None
        return [picture for picture in decoded if self._opens_slot(picture) or picture.key_frame]

    def _opens_slot(self, picture: av.VideoFrame) -> bool:
        before, self._given = self._given, self._slot(picture.pts)
        return before != self._given

    def _slot(self, stamp: int | None) -> float:
        return (stamp or 0) * self._tick // SLOT
