"""Snapshots, tracks and annotated video as files. All of it is work for jobs' threads."""

from functools import partial
from pathlib import Path

import cv2

from facetrail.core.errors import InputError
from facetrail.core.results import FrameResult
from facetrail.media.drawing import annotate
from facetrail.media.outputs import check_suffix, replacing, text_output
from facetrail.timelines import exports
from facetrail.timelines.timeline import Timeline
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.feed import FeedOwner
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.workers import Job

SNAPSHOT_SUFFIXES = (".png", ".jpg", ".jpeg")
JSON_SUFFIXES = (".jsonl", ".json")
"""A camera's tracks under any other name are written as MOTChallenge text."""


def save_snapshot(host: FeedOwner, result: FrameResult, path: Path, job: Job) -> Notice:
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
            file.write(lines.jsonl if path.suffix.lower() in JSON_SUFFIXES else lines.mot)
    return Notice(f"Saved the tracks as {path.name}.")


def export_timeline(
    host: FeedOwner, timeline: Timeline, video: Path, path: Path, job: Job
) -> Notice:
    """The same files as `replay` writes, with the user's edits."""
    exports.export(timeline, path, host.roster.colour_of, video=video)
    return Notice(f"Saved the timeline as {path.name}.")


def export_video(host: FeedOwner, timeline: Timeline, video: Path, path: Path, job: Job) -> Notice:
    """The whole file, with its sound."""
    step = partial(job.step, total=timeline.end)
    exports.export_video(timeline, video, path, host.roster.colour_of, host.cores, step)
    return Notice(f"Saved the annotated video as {path.name}.")
