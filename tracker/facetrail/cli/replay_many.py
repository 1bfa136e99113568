"""`facetrail replay` on several videos."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from facetrail.cli.console import print_table, progress_bar
from facetrail.cli.replay import text_sink, write_final
from facetrail.core.errors import FacetrailError, InputError, SourceError
from facetrail.core.settings import Settings
from facetrail.core.wording import counted
from facetrail.library.casts import CastVideo, cast_of
from facetrail.library.gallery import Gallery
from facetrail.library.videos import save_timeline
from facetrail.media.drawing import Palette, palette_of
from facetrail.media.exports import json_line, mot_rows
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import check_unchanged, fingerprint
from facetrail.media.folders import distinct, find_files, is_video
from facetrail.media.outputs import (
    check_folder_name,
    check_outputs,
    check_outside,
    make_folder,
    places_in,
    replacing,
    text_output,
    with_suffixes,
)
from facetrail.media.tables import write_csv
from facetrail.media.writer import VideoWriter, target_for
from facetrail.timelines import exports
from facetrail.timelines.cast_picture import cast_picture
from facetrail.timelines.edit_lists import check_edit_list, edit_list
from facetrail.timelines.reels import Reel
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

SUFFIXES = {"mot": ".txt", "jsonl": ".jsonl", "subtitles": ".srt", "cast": ".png"}
"""Of the files that each option's folder gets."""


class Destinations(NamedTuple):
    """By their options. The first two are files, and the others folders."""

    csv: Path | None
    edit: Path | None
    out: Path | None
    mot: Path | None
    jsonl: Path | None
    subtitles: Path | None
    cast: Path | None


def replay_all(
    sources: Sequence[Path],
    to: Destinations,
    open_models: Callable[[], ModelSet],
    settings: Settings,
    threads: int,
    *,
    skim: bool,
    landmarks: bool,
    save: bool,
) -> None:
    """A video that cannot be read costs the others nothing, and fails the command at the end."""
    if not (files := distinct(find_files(sources, is_video))):
        raise InputError(f"there is no video in {', '.join(map(str, sources))}")
    videos = _readable(files)
    if to.edit:
        check_edit_list(to.edit, [video.timecode for video in videos.values()])
    targets, reels = _targets(sources, files, to), []
    with Gallery() as gallery, contextlib.ExitStack() as stack:
        paths = [path for own in targets.values() for path in own.values()]
        check_outputs([to.csv, to.edit, *paths], [*files, gallery.database.path])
        for folder in {path.parent for path in paths}:
            make_folder(folder)
        rows, clips = (path and stack.enter_context(text_output(path)) for path in to[:2])
        models, palette = open_models(), palette_of(gallery.people())
        contents = {path: fingerprint(path) for path in videos if save}
        with progress_bar() as progress:
            task = progress.add_task("Analysing", total=len(videos))
            cast = cast_of(
                list(videos),
                models,
                gallery,
                settings,
                skim=skim,
                landmarks=landmarks,
                threads=threads,
                progress=lambda done: progress.update(task, completed=done),
                problem=log.warning,
            )
        for path, each in cast.items():
            try:
                _write(path, each, targets[path], palette, threads)
                if save:
                    check_unchanged(path, contents[path])
                    save_timeline(each.timeline, path, models, gallery, settings)
            except (InputError, SourceError) as error:
                log.warning("Left out: %s", error)
            else:
                reels.append(Reel.of(videos[path], each.timeline, each.subjects))
        if not reels:
            raise SourceError("none of the videos could be read")
        if rows:
            write_csv(rows, [exports.reels_csv(reels)])
        if clips and to.edit:
            clips.write(edit_list(reels, to.edit))
    _print_cast(reels)
    if len(reels) < len(files):
        raise FacetrailError(f"{len(files) - len(reels)} of the videos could not be read")


def _readable(files: Sequence[Path]) -> dict[Path, VideoFile]:
    """They are closed again, and still have their timecodes."""
    videos = {}
    for path in files:
        try:
            if path.exists() and not path.is_file():
                raise SourceError(f"{path} is not a file")
            with VideoFile(path) as videos[path]:
                pass
        except SourceError as error:
            log.warning("Left out: %s", error)
    return videos


def _targets(
    sources: Sequence[Path], files: Sequence[Path], to: Destinations
) -> dict[Path, dict[str, Path]]:
    """For each video, its own files by their options."""
    targets = {file: dict[str, Path]() for file in files}
    for option in "out", *SUFFIXES:
        if folder := getattr(to, option):
            check_folder_name(folder, option)
            places = places_in(folder, sources, files)
            if option == "out":
                check_outside(folder, sources)
                places = {file: target_for(file, place) for file, place in places.items()}
            else:
                places = with_suffixes(places, SUFFIXES[option])
            for file, place in places.items():
                targets[file][option] = place
    return targets


def _write(
    path: Path, video: CastVideo, targets: dict[str, Path], palette: Palette, threads: int
) -> None:
    with VideoFile(path) as source, contextlib.ExitStack() as stack:
        sinks = [
            stack.enter_context(text_sink(targets[option], text))
            for option, text in [("mot", mot_rows), ("jsonl", json_line)]
            if option in targets
        ]
        writer = None
        if out := targets.get("out"):
            writer = stack.enter_context(VideoWriter(out, source, threads, palette=palette))
        write_final(video.timeline, source, sinks, writer, threads, video.relabelled)
        if cues := targets.get("subtitles"):
            text = exports.subtitles(video.subjects, cues.suffix, source.delay)
            stack.enter_context(text_output(cues)).write(text)
        if picture := targets.get("cast"):
            drawn = cast_picture(video.subjects, video.timeline.end, picture.suffix, palette)
            stack.enter_context(replacing(picture)).write_bytes(drawn)


def _print_cast(reels: Sequence[Reel]) -> None:
    """The named first, each kind by screen time."""
    seconds = defaultdict[tuple[bool, int, str], dict[Path, float]](lambda: defaultdict(float))
    for reel in reels:
        for each in reel.subjects:
            seconds[not each.name, each.id, each.label][reel.path] += each.seconds
    rows = [
        (who[2], counted(len(own), "video"), f"{sum(own.values()):.1f} s")
        for who, own in sorted(seconds.items(), key=lambda p: (p[0][0], -sum(p[1].values())))
    ]
    if rows:
        print_table(["Who", "In", "Screen time"], rows)
    else:
        print("No face was seen.")
