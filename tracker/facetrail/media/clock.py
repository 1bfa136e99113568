"""Turns the timestamps of files and cameras into times that can be relied on."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

MAX_JUMP = 10.0  # s; like FFmpeg, take a longer step in a broadcast format for a clock change
REORDERING = 0.5  # s; a shorter step back is frames stamped out of order, not a clock change
LEAST_STEP = 0.001  # s between two frames
MOST_AHEAD = 0.5  # s by which a live frame's time may lead its arrival: a burst of a few frames
MOST_BEHIND = 2.0  # s by which it may trail: a hiccup of the network


def has_flags(container: InputContainer, flags: Flags) -> bool:
    """Whether the container's format has any of these."""
    return bool(container.format.flags & cast(int, flags.value))


def timed_packets(container: InputContainer, picture: Stream) -> Iterator["av.Packet[Any]"]:
    """The packets of the picture and of all sound, on one clock that neither restarts nor jumps.

    Where recordings were joined, the first stream to reach the joint goes on from the end of all
    that came before, and the others take over its offset. So they stay in step, and every reader
    of a file gets the same times.
    """
    streams: Sequence[Stream] = [picture, *container.streams.audio]
    ticks = {stream.index: float(stream.time_base or 0) for stream in streams}
    may_jump = has_flags(container, Flags.ts_discont)
    reach = MAX_JUMP if may_jump else math.inf
    offsets: dict[int, float] = {}
    latest: dict[int, float] = {}
    newest, end = 0.0, None
    for packet in container.demux(*streams):
        # V4L2 follows a damaged frame with an empty packet, which a decoder takes for the end.
        if not packet.size:
            continue
        index, pts, dts = packet.stream_index, packet.pts, packet.dts
        tick, offset = ticks[index], offsets.get(index, newest)
        if dts is not None:
            if pts is None or abs(pts - dts) * tick > reach:
                pts = dts
            goes_on = abs(dts * tick + offset - latest.get(index, math.inf)) <= REORDERING
            if end is not None and not goes_on and (may_jump or packet.is_keyframe):
                earliest = latest[index] - REORDERING if index in latest else end - reach
                fits = [o for o in (offset, newest) if earliest <= dts * tick + o <= end + reach]
                if fits:
                    offset = min((abs(dts * tick + o - end), o) for o in fits)[1]
                else:
                    offset = newest = end - pts * tick
            offsets[index], latest[index] = offset, dts * tick + offset
            ends = (pts + (packet.duration or 0)) * tick + offset
            end = ends if end is None else max(end, ends)
            packet.dts = dts + round(offset / tick)
        if pts is not None and packet.pts is not None:
            packet.pts = pts + round(offset / tick)
        yield packet


class FrameClock:
    """Numbers frames and gives each a later time than the last, starting from 0."""

    def __init__(self) -> None:
        self.number = 0
        self.time = 0.0
        self.step = 1 / 25
        """Seconds that a frame without a usable timestamp is taken to last."""
        self.offset: float | None = None
        """Added to timestamps. None until the first one is seen."""

    def advance(self, stamp: float | None) -> float:
        time = self.time + self.step if self.number else 0.0
        if stamp is not None:
            step = None if self.offset is None else stamp + self.offset - self.time
            if step is None or step < -REORDERING:
                self.offset = time - stamp
            else:
                time = self.time + max(step, LEAST_STEP)
        self.number += 1
        self.time = time
        return time


def live_time(stamped: float, arrived: float, last: float) -> float:
    """A camera's own time for a frame, held near ours: some clocks run at ten times the speed."""
    return max(min(max(stamped, arrived - MOST_BEHIND), arrived + MOST_AHEAD), last + LEAST_STEP)
