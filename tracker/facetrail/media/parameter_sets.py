"""The parameter sets of H.264 and H.265, without which no picture of theirs can be decoded."""

import re
from collections.abc import Iterator
from typing import NamedTuple

START_CODE = b"\0\0\0\1"
_NEXT_UNIT = re.compile(b"\0\0\1")


class _Syntax(NamedTuple):
    """Of a NAL unit's header: ITU-T H.264 table 7-1, and H.265 table 7-1."""

    size: int
    shift: int
    mask: int
    slices: range
    sets: range
    """The picture parameter set is the last."""
    length_size_at: int
    """The byte of an MP4's configuration record that says how a unit's length is written."""


SYNTAX = {
    "h264": _Syntax(1, 0, 31, range(1, 6), range(7, 9), 4),
    "hevc": _Syntax(2, 1, 63, range(32), range(32, 35), 21),
}


class ParameterSets:
    """Those in force in one stream. What the stream itself brings replaces what was announced."""

    def __init__(self, codec: str, extradata: bytes) -> None:
        self._syntax = syntax = SYNTAX[codec]
        self.annex_b = len(extradata) <= syntax.length_size_at or extradata[:3] <= b"\0\0\1"
        """Units lie between start codes, as from a camera, and not behind lengths, as in MP4."""
        self._length_size = 0 if self.annex_b else (extradata[syntax.length_size_at] & 3) + 1
        self._sets: dict[tuple[int, int], bytes] = {}
        self._top_layer = 0
        self.current: tuple[bytes, ...] = ()
        if self.annex_b:
            self.read(extradata)

    def read(self, packet: bytes) -> tuple[bytes, ...]:
        """Take in the sets that stand before a packet's picture, and return them."""
        syntax, found = self._syntax, self._split(packet)[0]
        sets = [(self._kind(unit), unit) for unit in found]
        for kind in sorted({kind for kind, _ in sets} - {syntax.sets[-1]}):
            units = [unit for each, unit in sets if each == kind]
            if not set(units) <= set(self._sets.values()):  # the sets that refer to it go with it
                self._sets = {key: unit for key, unit in self._sets.items() if key[0] < kind}
                self._sets |= {(kind, place): unit for place, unit in enumerate(units)}
        for kind, unit in sets:
            if kind == syntax.sets[-1]:
                self._sets[kind, _first_number(unit[syntax.size :])] = unit
        if found:
            self.current = tuple(unit for _, unit in sorted(self._sets.items()))
        return tuple(found)

    def picture_of(self, packet: bytes) -> bytes:
        """An Annex B packet from its first slice on."""
        return START_CODE + packet[self._split(packet)[1] :]

    def is_disposable(self, packet: bytes) -> bool:
        """Whether no other picture refers to a packet's own, and it brings no set."""
        sets, start = self._split(packet)
        if sets or len(header := packet[start : start + 2]) < 2:
            return False
        if self._syntax is SYNTAX["h264"]:
            return not header[0] & 0x60  # nal_ref_idc
        # H.265 marks only those that no picture of their own or a lower temporal layer refers to.
        self._top_layer = max(self._top_layer, layer := header[1] & 7)
        return self._kind(header) in range(0, 16, 2) and layer == self._top_layer

    def _kind(self, unit: bytes | memoryview) -> int:
        return unit[0] >> self._syntax.shift & self._syntax.mask

    def _split(self, packet: bytes) -> tuple[list[bytes], int]:
        """Its sets, and where its first slice begins. The slices, which are long, are not read."""
        sets: list[bytes] = []
        for start in self._starts(packet):
            if (kind := self._kind(packet[start : start + 1])) in self._syntax.slices:
                return sets, start
            if kind in self._syntax.sets:
                sets.append(packet[start : self._end(packet, start)].rstrip(b"\0"))
        return sets, len(packet)

    def _starts(self, packet: bytes) -> Iterator[int]:
        if self.annex_b:
            yield from (code.end() for code in _NEXT_UNIT.finditer(packet, 0, len(packet) - 1))
        else:
            end = 0
            while (start := end + self._length_size) < len(packet):
                yield start
                end = self._end(packet, start)

    def _end(self, packet: bytes, start: int) -> int:
        if self.annex_b:
            return code.start() if (code := _NEXT_UNIT.search(packet, start)) else len(packet)
        return start + int.from_bytes(packet[start - self._length_size : start])


def _first_number(payload: bytes) -> int:
    """The Exp-Golomb code with which a picture parameter set begins: its id, at most 255."""
    bits = int.from_bytes(payload[:3].ljust(3, b"\0"))
    zeros = min(24 - bits.bit_length(), 8)
    return (bits >> 23 - 2 * zeros) - 1
