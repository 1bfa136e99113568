"""Reads a video file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av

from facetrail.video.frame import Frame


class VideoFile:
    """Iterate over it for its frames. Close it, or use it in a `with` block."""

    def __init__(self, path: str | Path, threads: int = 1) -> None:
        self.path = Path(path)
        self._container = av.open(str(path))
        self._stream = self._container.streams.video[0]
        self._stream.thread_count = threads

    def __iter__(self) -> Iterator[Frame]:
        for number, decoded in enumerate(self._container.decode(self._stream), 1):
            yield Frame(decoded, number, decoded.time)

    def close(self) -> None:
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
