"""Snapshots, tracks and annotated video as files. All of it is work for jobs' threads."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from facetrail.core.errors import InputError
from facetrail.core.results import FrameResult
from facetrail.media.drawing import annotate
from facetrail.media.exports import json_line, mot_rows
from facetrail.media.files import VideoFile
from facetrail.media.outputs import check_suffix, replacing, text_output
from facetrail.media.writer import VideoWriter
from facetrail.pipeline.driver import Driver
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.feed import Host
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.sampling import Sampler
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.workers import Job

SNAPSHOT_SUFFIXES = (".png", ".jpg", ".jpeg")
JSON_SUFFIXES = (".jsonl", ".json")
"""Tracks under any other name are written as MOTChallenge text."""


def save_snapshot(host: Host, result: FrameResult, path: Path, job: Job) -> Notice:
    """At the source's full size, and never mirrored."""
    check_suffix(path, SNAPSHOT_SUFFIXES)
    _, encoded = cv2.imencode(path.suffix.lower(), annotate(result, host.roster.colour_of))
    with replacing(path) as scratch:
        scratch.write_bytes(encoded.tobytes())
    return Notice(f"Saved the snapshot as {path.name}.")


def export_camera_tracks(feed: CameraFeed, path: Path, job: Job) -> Notice:
    frames = feed.tracks()
    if not frames:
        raise InputError("there are no tracks to export, as no face has been seen")
    with text_output(path) as file:
        for lines in frames:
            file.write(lines.jsonl if _is_json(path) else lines.mot)
    return Notice(f"Saved the tracks as {path.name}.")


def export_file_tracks(host: Host, feed: FileFeed, path: Path, job: Job) -> Notice:
    """Of the whole file, however much of it has been watched."""
    text = json_line if _is_json(path) else mot_rows
    with VideoFile(feed.path, host.threads) as video, text_output(path) as file:
        for result in _replay(host, feed, video, job):
            file.write(text(result))
    return _outcome(f"Saved the tracks as {path.name}.", video)


def export_video(host: Host, feed: FileFeed, path: Path, job: Job) -> Notice:
    """The whole file, with its sound."""
    with (
        VideoFile(feed.path, host.threads) as video,
        VideoWriter(path, video, host.threads, palette=host.roster.colour_of) as out,
    ):
        for result in _replay(host, feed, video, job):
            out.write(result)
    return _outcome(f"Saved the annotated video as {path.name}.", video)


def scan(host: Host, feed: FileFeed, job: Job) -> Notice:
    """Fill in the timeline, as fast as the machine can."""
    with VideoFile(feed.path, host.threads) as video:
        for _ in _replay(host, feed, video, job):
            pass
    return _outcome(f"The timeline now covers all of {feed.title}.", video)


def _replay(host: Host, feed: FileFeed, video: VideoFile, job: Job) -> Iterator[FrameResult]:
    assert host.recogniser
    sampler = Sampler(live=False)
    for result in Driver(host.recogniser, host.preferences.tracking).run(video):
        job.step(result.frame.time, video.duration)
        if sample := sampler.sample(result):
            host.post(partial(feed.seen.add, sample))
        yield result


def _outcome(text: str, video: VideoFile) -> Notice:
    return Notice(f"{text} {video.problem}.", problem=True) if video.problem else Notice(text)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() in JSON_SUFFIXES
