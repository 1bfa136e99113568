"""Keeps arrays that took long to compute, under a key that names all they were made from."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from facetrail.media.outputs import replacing
from facetrail_models.arrays import Floats

RECIPE = 1
"""Raise it with any change to how the studies compute what they keep."""


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def arrays(
        self, key: tuple[object, ...], compute: Callable[[], Mapping[str, Floats]]
    ) -> Mapping[str, Floats]:
        path = self._folder / f"{key[0]}-{digest([RECIPE, *key])}.npz"
        try:
            with np.load(path) as file:
                return dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            arrays = compute()
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:20]


def files_digest(paths: Iterable[Path]) -> str:
    """Changes when a file is added, removed, replaced or edited."""
    states = ((path, path.stat()) for path in paths)
    return digest((str(path.resolve()), s.st_size, s.st_mtime_ns) for path, s in states)
