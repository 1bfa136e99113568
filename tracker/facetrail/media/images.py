"""Reads a folder of numbered images as a video, as MOTChallenge and OTB ship theirs."""

import configparser
import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from facetrail.core.errors import InputError, SourceError
from facetrail.core.frame import Frame
from facetrail.media.files import VideoFile
from facetrail.media.folders import PHOTO_SUFFIXES, entries_of
from facetrail.media.photos import read_photo

log = logging.getLogger(__name__)

DEFAULT_RATE = 30.0  # frames a second; OTB states none, and most of its clips have this
IMAGE_FOLDERS = "img1", "img"  # MOTChallenge's and OTB's
_ABOUT_THE_IMAGES = {".txt", ".csv", ".ini"}


class ImageFolder:
    """Like a `VideoFile`. Without a `rate`, it has that of a `seqinfo.ini`, or else 30."""

    delay = 0.0

    def __init__(self, path: str | Path, rate: float | None = None) -> None:
        self.path = Path(path)
        self.problem: str | None = None
        folder = images_folder(self.path)
        files = [path for path in entries_of(folder) if not path.is_dir()]
        images = sorted(filter(_is_numbered_image, files), key=_in_natural_order)
        if not images:
            raise SourceError(f"{path} is a folder with no numbered images, not a video")
        for other in sorted(set(files) - set(images)):
            if other.suffix.lower() not in _ABOUT_THE_IMAGES:
                log.warning("Left out %s: not a numbered image", other)
        self.images = dict(zip(_frame_numbers(images), images, strict=True))
        """By frame number."""
        self.rate = _stated_rate(folder) if rate is None else rate
        if not 0.001 <= self.rate <= 1000:
            raise InputError(f"a frame rate lies between 0.001 and 1000, not at {self.rate:g}")
        self._skip_to = 0.0

    @property
    def duration(self) -> float:
        return max(self.images) / self.rate

    def __iter__(self) -> Iterator[Frame]:
        failures = []
        for number, image in self.images.items():
            if (time := (number - 1) / self.rate) >= self._skip_to:
                try:
                    yield Frame.from_array(read_photo(image).pixels, number, time)
                except InputError as error:
                    failures.append(error)
        if len(failures) == len(self.images):
            raise SourceError(f"no image of {self.path} can be read: {failures[0]}")
        if lost := len(failures) + max(self.images) - len(self.images):
            first = f", as {failures[0]}" if failures else ""
            self.problem = f"{self.path} lacks {lost} of its frames{first}"

    def seek(self, seconds: float) -> None:
        self._skip_to = seconds - 0.5 / self.rate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


Video = VideoFile | ImageFolder


def open_video(path: str | Path, threads: int = 1, rate: float | None = None) -> Video:
    """A video file or a folder of images. Use it in a `with` block."""
    if Path(path).is_dir():
        return ImageFolder(path, rate)
    video = VideoFile(path, threads)
    if rate is not None:
        video.close()
        raise InputError(f"{path} has its own timestamps; only a folder of images takes a rate")
    return video


def images_folder(path: Path) -> Path:
    inner = (e for e in path.iterdir() if e.name.lower() in IMAGE_FOLDERS and e.is_dir())
    return min(inner, default=path)


def has_images(path: Path) -> bool:
    return any(map(_is_numbered_image, images_folder(path).iterdir()))


def _is_numbered_image(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES and bool(re.search("[0-9]", path.stem))


def _in_natural_order(path: Path) -> list[str]:
    return [part.zfill(30) for part in re.split("([0-9]+)", path.stem.lower())]


def _frame_numbers(images: list[Path]) -> list[int]:
    """From 1. Where the names count by one, a missing image leaves a gap, so that truth fits."""
    named = [int(re.findall("[0-9]+", image.stem)[-1]) for image in images]
    steps = np.diff(np.array(named, object))
    if all(steps > 0) and named[-1] - named[0] < 1.5 * len(named):
        return [number - named[0] + 1 for number in named]
    return list(range(1, len(images) + 1))


def _stated_rate(folder: Path) -> float:
    beside = folder.absolute().parent if folder.name.lower() in IMAGE_FOLDERS else folder
    info, path = configparser.ConfigParser(), beside / "seqinfo.ini"
    try:
        with contextlib.suppress(FileNotFoundError):
            info.read_string(path.read_text("utf-8-sig"))
        sections = map(info.__getitem__, info.sections())
        return next(
            (s.getfloat("frameRate", 0) for s in sections if "frameRate" in s), DEFAULT_RATE
        )
    except (configparser.Error, ValueError) as error:
        raise InputError(f"cannot read a frameRate from {path}") from error
