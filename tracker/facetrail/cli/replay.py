"""`facetrail replay`"""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import print_table, print_tables, progress_bar
from facetrail.core.errors import InputError
from facetrail.core.settings import MatcherKind, Settings
from facetrail.core.times import clock_time
from facetrail.media.outputs import check_outputs, check_suffix, replacing, text_output
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail import FrameResult, Gallery, Subject, Timeline, VideoWriter
    from facetrail.evaluation.truth import Truth
    from facetrail.media.images import Video
    from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

LEAST_SEQUENCE = 25  # images for each video in a folder, from which it is a sequence of images

Sink = Callable[["FrameResult"], object]


def replay(
    videos: Annotated[
        list[Path],
        typer.Argument(
            metavar="VIDEO...",
            help="Video files or folders of them, or a folder of numbered images.",
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="Write the annotated video here.")] = None,
    mot: Annotated[Path | None, typer.Option(help="Write tracks as MOTChallenge text.")] = None,
    jsonl: Annotated[Path | None, typer.Option(help="Write a JSON line per frame.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a row per time on screen.")] = None,
    timecode: Annotated[
        bool,
        typer.Option("--timecode", help="Add file, frames and timecode to one video's --csv too."),
    ] = False,
    edit: Annotated[
        Path | None,
        typer.Option(help="Write a clip per time on screen, as .otio, .edl or .fcpxml."),
    ] = None,
    subtitles: Annotated[
        Path | None, typer.Option(help="Write who is on screen, as .srt or .vtt.")
    ] = None,
    cast: Annotated[
        Path | None, typer.Option(help="Draw the cast with a lane for each, as .png or .jpg.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(help="Score the tracks against this file.")] = None,
    as_live: Annotated[
        bool, typer.Option("--as-live", help="Give what a viewer would have seen at the time.")
    ] = False,
    save: Annotated[
        bool, typer.Option("--save", help="Keep the timeline, with its faces, in the store.")
    ] = False,
    landmarks: Annotated[
        bool, typer.Option("--landmarks", help="Add landmarks and head pose to --jsonl and --out.")
    ] = False,
    fps: options.Fps = None,
    models: options.Models = None,
    detector: options.Detector = None,
    detect_every: options.DetectEvery = None,
    min_face: options.MinFace = None,
    flow: options.Flow = True,
    kalman: options.Kalman = True,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    matcher: options.Matcher = MatcherKind.NEAREST,
    liveness: options.Liveness = False,
    skim: options.Skim = True,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Say who is on screen when in a video, judged on all of it.

    With several videos a person has one id in all of them. --csv and --edit then cover them all,
    and each other output names a folder, which gets a file for each video.
    """
    import facetrail
    from facetrail import Gallery, VideoFile, VideoWriter
    from facetrail.core.threads import cores
    from facetrail.evaluation.clips import fit_images
    from facetrail.evaluation.truth import names_file, read_truth
    from facetrail.library.videos import check_savable, save_timeline
    from facetrail.media.drawing import palette_of
    from facetrail.media.exports import json_line, mot_rows
    from facetrail.media.fingerprints import check_unchanged, fingerprint
    from facetrail.media.images import ImageFolder, open_video
    from facetrail.media.tables import write_csv
    from facetrail.recognition.liveness import FinalLiveness
    from facetrail.timelines import exports
    from facetrail.timelines.as_live import AsLive
    from facetrail.timelines.cast_picture import CAST_SUFFIXES, cast_picture
    from facetrail.timelines.edit_lists import check_edit_list, edit_list
    from facetrail.timelines.reels import Reel

    settings = Settings(
        detector, detect_every, min_face, flow, kalman, false_name_rate, matcher, liveness
    )
    threads = threads or cores()
    if timecode and not csv:
        raise InputError("--timecode adds columns to --csv, which is not given")
    if len(videos) > 1 or (not (fps or truth) and _holds_videos(videos[0])):
        from facetrail.cli import replay_many

        lone = {"--truth": truth, "--fps": fps, "--as-live": as_live, "--liveness": liveness}
        if option := next((name for name, given in lone.items() if given), None):
            raise InputError(f"{option} takes one video at a time")
        replay_many.replay_all(
            videos,
            replay_many.Destinations(csv, edit, out, mot, jsonl, subtitles, cast),
            lambda: options.open_models(models, device=device),
            settings,
            threads,
            skim=skim,
            landmarks=landmarks,
            save=save,
        )
        return
    (video,) = videos
    with open_video(video, rate=fps) as source, contextlib.ExitStack() as stack:
        gallery = stack.enter_context(Gallery())
        people = gallery.people()
        enrolled, palette = [person.name for person in people], palette_of(people)
        true = truth and read_truth(truth)
        if truth and true:
            fit_images(source, truth, true)
            _point_out_strangers(true, enrolled)
        images = source.images.values() if isinstance(source, ImageFolder) else ()
        inputs = [video, *images, truth, truth and names_file(truth), gallery.database.path]
        check_outputs([out, mot, jsonl, csv, edit, subtitles, cast], inputs)
        for path, suffixes in (subtitles, exports.SUBTITLE_SUFFIXES), (cast, CAST_SUFFIXES):
            if path:
                check_suffix(path, suffixes)
        if edit:
            if not isinstance(source, VideoFile) or not video.is_file():
                raise InputError("an edit list refers to a video file, not to images or a pipe")
            check_edit_list(edit, [source.timecode])
        if save:
            check_savable(video)
        contents = fingerprint(video) if save else None
        rereadable = video.is_file() or video.is_dir()
        if out and not (as_live or rereadable):
            raise InputError(f"{video} cannot be read twice, as --out needs; add --as-live")

        # Every output is opened now, so that one that cannot be written costs no analysis.
        lines = [
            stack.enter_context(text_sink(path, text))
            for path, text in [(mot, mot_rows), (jsonl, json_line)]
            if path
        ]
        writer = None
        if out:
            writer = stack.enter_context(VideoWriter(out, source, threads, palette=palette))
        rows, clips, cues = (
            path and stack.enter_context(text_output(path)) for path in (csv, edit, subtitles)
        )
        picture = cast and stack.enter_context(replacing(cast))

        seen, scorer = AsLive(), None
        if true:
            from facetrail.evaluation.scorer import Scorer, score_tables  # SciPy loads slowly

            scorer = Scorer(true, enrolled)
        live: list[Sink] = [scorer.add] if scorer else []
        if as_live:
            live += [seen.add, *lines, *([writer.write] if writer else [])]
        if verdicts := FinalLiveness() if liveness else None:
            live.append(verdicts.add)
        loaded = options.open_models(models, device=device)
        timeline = analyse(
            source, loaded, gallery, settings, threads, live, skim=skim, landmarks=landmarks
        )
        if scorer and rereadable and not (as_live or liveness):  # scoring changes no output
            source.seek(0)
            timeline = facetrail.timeline(
                source,
                loaded,
                gallery,
                settings,
                reuse=False,
                skim=skim,
                landmarks=landmarks,
                threads=threads,
            )
        if not as_live:
            amend = verdicts.applied if verdicts else None
            write_final(timeline, source, lines, writer, threads, amend)
        subjects = seen.subjects(timeline) if as_live else timeline.subjects
        reels = [Reel.of(source, timeline, subjects)]
        if rows:
            write_csv(rows, [exports.reels_csv(reels) if timecode else exports.csv_text(subjects)])
        if clips and edit:
            clips.write(edit_list(reels, edit))
        if cues and subtitles:
            cues.write(exports.subtitles(subjects, subtitles.suffix, source.delay))
        if picture:
            picture.write_bytes(cast_picture(subjects, timeline.end, picture.suffix, palette))
    if contents:
        check_unchanged(video, contents)
        with Gallery() as gallery:
            save_timeline(timeline, video, loaded, gallery, settings)
    print_seen(subjects)
    if scorer:
        print()
        label = video.resolve().name
        print_tables(score_tables({label: scorer.scores()}, {label: scorer.final(timeline)}))


def analyse(
    source: "Video",
    models: "ModelSet",
    gallery: "Gallery",
    settings: Settings,
    threads: int,
    live: Sequence[Sink] = (),
    *,
    skim: bool = True,
    landmarks: bool = False,
) -> "Timeline":
    """With a progress bar. The sinks get each frame's live answer."""
    import facetrail

    with progress_bar() as progress:
        task = progress.add_task("Analysing", total=None if progress.disable else source.duration)

        def watch(result: "FrameResult") -> None:
            for sink in live:
                sink(replace(result, with_landmarks=landmarks))
            progress.update(task, completed=result.frame.time)

        found = facetrail.timeline(
            source,
            models,
            gallery,
            settings,
            watch=watch if live else None,
            reuse=skim and not live,
            skim=skim,
            landmarks=landmarks,
            threads=threads,
            progress=lambda seconds: progress.update(task, completed=seconds),
        )
    if source.problem:
        log.warning("%s", source.problem)
    return found


def write_final(
    timeline: "Timeline",
    source: "Video",
    sinks: Sequence[Sink],
    writer: "VideoWriter | None",
    threads: int,
    amend: Callable[["FrameResult"], "FrameResult"] | None = None,
) -> None:
    from facetrail.timelines.exports import pictured_results, results

    for result in results(timeline) if sinks else ():
        for sink in sinks:
            sink(amend(result) if amend else result)
    if writer:
        pictured = pictured_results(timeline, source, threads)
        with progress_bar() as progress, contextlib.closing(pictured):
            task = progress.add_task("Writing", total=timeline.end)
            for result in pictured:
                writer.write(amend(result) if amend else result)
                progress.update(task, completed=result.frame.time)


def print_seen(subjects: Sequence["Subject"]) -> None:
    """The named first, each kind by screen time. Seen live, one name may have had several ids."""
    spans = defaultdict[tuple[bool, str], list[tuple[float, float]]](list)
    for subject in subjects:
        spans[not subject.name, subject.label] += subject.spans
    seconds = {who: sum(end - start for start, end in spans[who]) for who in spans}
    rows = [
        (
            who[1],
            ", ".join(
                f"{clock_time(start)}-{clock_time(end)}" for start, end in sorted(spans[who])
            ),
            f"{seconds[who]:.1f} s",
        )
        for who in sorted(spans, key=lambda who: (who[0], -seconds[who]))
    ]
    if rows:
        print_table(["Who", "When", "Screen time"], rows)
    else:
        print("No face was seen.")


def _holds_videos(path: Path) -> bool:
    """A camera's folder has some numbered photos too, and a sequence of images a rendering."""
    from facetrail.media.folders import files_in, is_photo, is_video
    from facetrail.media.images import has_images

    files = list(files_in(path, lambda line: None)) if path.is_dir() else []
    if not (count := sum(map(is_video, files))):
        return False
    return not has_images(path) or sum(map(is_photo, files)) < LEAST_SEQUENCE * count


def _point_out_strangers(truth: "Truth", enrolled: Sequence[str]) -> None:
    if absent := truth.not_among(enrolled):
        log.warning("Not enrolled, so scored as strangers: %s", ", ".join(absent))


@contextlib.contextmanager
def text_sink(path: Path, text: Callable[["FrameResult"], str]) -> Iterator[Sink]:
    with text_output(path) as file:
        yield lambda result: file.write(text(result))
