"""Lets FFmpeg read bytes that come piece by piece."""

import io
from collections.abc import Callable, Iterator


class ChunkFile:
    """A read gives what has come, and does not wait for a full buffer."""

    def __init__(
        self, chunks: Iterator[bytes], name: str = "", close: Callable[[], None] = lambda: None
    ) -> None:
        self.name, self.close = name, close
        self._chunks, self._chunk = filter(None, chunks), io.BytesIO()

    def read(self, size: int = -1, /) -> bytes:
        if not (data := self._chunk.read(size)):
            self._chunk = io.BytesIO(next(self._chunks, b""))
            data = self._chunk.read(size)
        return data
