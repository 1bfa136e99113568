"""Writes a video, cropped to follow faces."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.names import name_key
from facetrail.core.threads import cores
from facetrail.media.address import refuse_address
from facetrail.media.decoding import read_ahead
from facetrail.media.files import VideoFile
from facetrail.media.outputs import check_outputs
from facetrail.media.writer import VideoWriter, check_target
from facetrail.reframing.crops import Crops, parse_aspect, plan_crops
from facetrail.reframing.shots import SourceShot, find_shots
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Image

CRF = 16  # x264's quality; a crop is shown enlarged, and its flaws with it
SEARCH_SHARE = 0.3  # of the time goes into finding the shots, and the rest into writing

Progress = Callable[[float], object]
Who = Subject | int | str


def reframe(
    timeline: Timeline,
    video: str | Path,
    path: str | Path,
    aspect: str | float = "9:16",
    follow: Who | Iterable[Who] = (),
    threads: int | None = None,
    progress: Progress = lambda seconds: None,
) -> Crops:
    """Write the video that the timeline is of, cropped to this shape, and return the crops.

    They follow these subjects, ids or names, or else whoever is most prominent.
    """
    video, path, ratio = Path(video), Path(path), parse_aspect(aspect)
    ids = {_id_of(timeline, who) for who in ([follow] if isinstance(follow, Who) else follow)}
    check_paths(video, path)
    shots = shots_of(video, threads, lambda seconds: progress(SEARCH_SHARE * seconds))
    crops = plan_crops(timeline, shots, ratio, ids)
    done, rest = SEARCH_SHARE * crops.times[-1], 1 - SEARCH_SHARE
    write_crops(crops, video, path, threads, lambda seconds: progress(done + rest * seconds))
    return crops


def check_paths(video: Path, path: Path) -> None:
    """Refuse at once what cannot be read or written."""
    refuse_address(video, InputError)
    if video.exists() and not video.is_file() and not video.is_dir():
        raise InputError(f"{video} is not a file, and reframe must read it more than once")
    check_outputs([path], [video])
    with VideoFile(video) as source:
        check_target(path, source)


def shots_of(
    video: Path, threads: int | None = None, progress: Progress = lambda seconds: None
) -> list[SourceShot]:
    with VideoFile(video) as source, _reading(source, threads, progress) as frames:
        return find_shots(frames)


def write_crops(
    crops: Crops,
    video: Path,
    path: Path,
    threads: int | None = None,
    progress: Progress = lambda seconds: None,
) -> None:
    """With the video's sound and timing. What it has gained since the crops' plan is left out."""
    threads = threads or cores()
    with (
        VideoFile(video) as source,
        VideoWriter(
            path, source, threads, crf=CRF, deep=True, quick=True, progressive=True
        ) as file,
        _reading(source, threads, progress) as frames,
    ):
        for frame, box in zip(frames, crops.boxes, strict=False):
            file.write_planes(frame, cropped(file.planes(frame), Box(*box.tolist())))


def cropped(planes: list[Image], box: Box) -> list[Image]:
    """A moving crop lies between pixels, so that a slow pan glides. One at rest is a plain copy."""
    parts = []
    for plane in planes:
        down, across = (round(a / b) for a, b in zip(planes[0].shape, plane.shape, strict=True))
        (left, x), (top, y) = divmod(box.left / across, 1), divmod(box.top / down, 1)
        width, height = int(box.width) // across, int(box.height) // down
        part = plane[int(top) :, int(left) :][:height, :width]
        if x or y:
            shift = np.array([[1, 0, left + x], [0, 1, top + y]])
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            moved = cv2.warpAffine(plane, shift, (width, height), None, flags, cv2.BORDER_REPLICATE)
            part = np.minimum(moved, part.max())  # it overshoots, and ten bits would overflow
        parts.append(part)
    return parts


@contextlib.contextmanager
def _reading(
    source: VideoFile, threads: int | None, progress: Progress
) -> Iterator[Iterator[Frame]]:
    def told(frame: Frame) -> Frame:
        progress(frame.time)
        return frame

    with contextlib.closing(read_ahead(source, overlap=(threads or cores()) > 1)) as frames:
        yield map(told, frames)


def _id_of(timeline: Timeline, who: Who) -> int:
    if not isinstance(who, str):
        return timeline.subject(who.id if isinstance(who, Subject) else who).id
    for subject in timeline.subjects:
        if subject.name and name_key(subject.name) == name_key(who):
            return subject.id
    raise InputError(f"{who} was not recognised in this video")
