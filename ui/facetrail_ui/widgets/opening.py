"""Opens videos in place of those that are open, after a question if that would lose anything."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QWidget

from facetrail.cameras.sources import Clip
from facetrail.media import animations
from facetrail.media.folders import VIDEO_SUFFIXES
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog, ask_files, file_kinds

WORTH_KEEPING = 120.0  # s of video; less is analysed again in moments


def ask_videos(parent: QWidget, title: str, then: Callable[[list[Path]], object]) -> None:
    ask_files(parent, title, file_kinds("Videos", VIDEO_SUFFIXES | set(animations.FORMATS)), then)


def open_videos(
    parent: QWidget,
    session: Session,
    paths: Sequence[Path],
    *,
    beside: bool = False,
    at: float | None = None,
) -> None:
    """Cameras stay open. With `at`, the last video waits at that time."""
    files = {feed.path.resolve(): feed for feed in session.feeds if isinstance(feed, FileFeed)}
    wanted = {path.resolve(): Clip(path) for path in paths}
    others = [] if beside or not paths else [files[key] for key in files if key not in wanted]

    def show(closing: Sequence[FileFeed]) -> None:
        for feed in closing:
            session.close_feed(feed)
        for key, clip in wanted.items():
            session.open(files[key].source if key in files else clip)
        if at is not None and (file := session.file) and file.path.resolve() in wanted:
            file.play(False)
            file.seek(at)

    def keep_and_show() -> None:
        for feed in others:
            feed.cast.keep()
        show(others)

    def decide(kept: set[FileFeed]) -> None:
        losses = {feed: loss for feed in others if (loss := _loss(feed, feed in kept))}
        if not losses:
            show(others)
            return
        dialog = Dialog(parent, "Open a video")
        dialog.add_button("Close it", partial(show, others), "danger")
        if all(loss == _NOT_KEPT for loss in losses.values()) and len(losses) == len(others):
            dialog.add_button("Keep its faces", keep_and_show)
        dialog.add_button("Show both", partial(show, []), "primary").setFocus()
        question = parts.heading(f"Close {' and '.join(feed.title for feed in losses)}?")
        reasons = parts.label(" ".join(dict.fromkeys(losses.values())), "muted", wrap=True)
        dialog.assemble(question, reasons, width=480)
        dialog.open()

    def stored() -> set[FileFeed]:
        """On the worker's thread, and so after every edit that it has yet to save."""
        enroller = session.roster.enroller
        recordings = enroller and enroller.timelines.recordings
        return {feed for key, feed in files.items() if recordings and recordings.at(key)}

    if others:
        session.worker.run(stored, decide, lambda _: decide(set()))
    else:
        show([])


_NOT_KEPT = "Its faces are not kept, so it would have to be analysed again."


def _loss(file: FileFeed, kept: bool) -> str:
    timeline = file.cast.timeline
    if file.recording:
        return "It is being recorded, and the recording would end."
    if file.unsaved:
        return file.unsaved
    if file.length >= WORTH_KEEPING and timeline and not kept:
        return _NOT_KEPT
    if file.length >= WORTH_KEEPING and not timeline and file.cast.shown and file.cast.busy:
        return "It is still being analysed, and that would have to begin again."
    return ""
