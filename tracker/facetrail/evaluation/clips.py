"""Finds the clips of an evaluation: folders that hold a video, or its images, and its truth."""

import logging
from dataclasses import dataclass
from pathlib import Path

from facetrail.core.errors import InputError
from facetrail.evaluation.truth import OTB_PREFIX, Truth, names_file, read_truth
from facetrail.media.folders import entries_of, is_video
from facetrail.media.images import ImageFolder, Video, has_images, open_video

log = logging.getLogger(__name__)

PEOPLE = "people"
MAX_CLIPS = 400  # in one evaluation; a report then still has a picture for each
# By sequence and its number of images: how many come before the truth starts. Elsewhere none do.
OTB_SKIPPED = {("david", 770): 299}
_TRUTH_FILES = ("gt.txt", "gt.csv", f"{OTB_PREFIX}.txt")


@dataclass(frozen=True)
class LabelledClip:
    name: str
    video: Path
    truth_file: Path
    truth: Truth
    people: Path | None
    """The folder of photos to enrol from."""
    rate: float | None = None
    """Of a folder of images."""

    def open(self, threads: int = 1) -> Video:
        video = open_video(self.video, threads, self.rate)
        fit_images(video, self.truth_file, self.truth)
        return video

    @property
    def files(self) -> list[Path | None]:
        return [self.video, self.truth_file, names_file(self.truth_file)]


def find_clips(folder: Path, rate: float | None = None) -> list[LabelledClip]:
    """The folder itself if it is a clip, or else the clips in its subfolders.

    Each truth is read and each video opened here, so that a bad file stops a long run at once.
    """
    if truth := _truth_in(folder):
        return [_clip(folder, truth, rate)]
    subfolders = [path for path in entries_of(folder) if path.is_dir()]
    truths = {path: _truth_in(path) for path in subfolders if path.name.lower() != PEOPLE}
    found = {path: truth for path, truth in truths.items() if truth}
    if not found:
        raise InputError(
            f"{folder} has no clip: a folder with a video and gt.txt or {OTB_PREFIX}.txt"
        )
    if len(found) > MAX_CLIPS:
        raise InputError(f"{folder} has {len(found)} clips, and the limit is {MAX_CLIPS}")
    if without := [path.name for path in truths if path not in found]:
        log.warning("Left out, for lack of a truth file: %s", ", ".join(without))
    return [_clip(path, truth, rate) for path, truth in found.items()]


def fit_images(video: Video, truth_file: Path, truth: Truth) -> None:
    """Some of OTB's sequences have truth for only a part of their images: keep that part."""
    if isinstance(video, ImageFolder) and truth.length and truth.length < len(video.images):
        skipped = OTB_SKIPPED.get((truth_file.resolve().parent.name.lower(), len(video.images)), 0)
        part = list(video.images.values())[skipped : skipped + truth.length]
        video.images = dict(enumerate(part, 1))
        video.problem = f"{video.path} has truth only for {part[0].name} to {part[-1].name}"


def _clip(folder: Path, truth: Path, rate: float | None) -> LabelledClip:
    videos = [path for path in entries_of(folder) if is_video(path)]
    videos = [path for path in videos if path.stem.lower() == "video"] or videos
    if not videos and not has_images(folder):
        raise InputError(f"{folder} has truth but no video, and no numbered images")
    if len(videos) > 1:
        raise InputError(
            f"{folder} has {len(videos)} videos; name only the one to score like video.mp4"
        )
    video, rate = (videos[0], None) if videos else (folder, rate)
    with open_video(video, rate=rate):
        pass
    whole = folder.resolve()
    people = _child(folder, PEOPLE) or _child(whole.parent, PEOPLE)
    return LabelledClip(folder.name or whole.name, video, truth, read_truth(truth), people, rate)


def _truth_in(folder: Path) -> Path | None:
    """MOTChallenge keeps it a level down, in `gt`."""
    entries = [*entries_of(folder), *(entries_of(gt) if (gt := _child(folder, "gt")) else ())]
    found = [path for path in entries if path.name.lower() in _TRUTH_FILES]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} are both truth files; keep one")
    return found[0] if found else None


def _child(folder: Path, name: str) -> Path | None:
    return next((p for p in entries_of(folder) if p.name.lower() == name and p.is_dir()), None)
