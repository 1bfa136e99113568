"""What each command of the menus asks the user, and then tells the session to do."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QStandardPaths
from PyQt6.QtWidgets import QWidget

from facetrail.core.errors import InputError
from facetrail.core.wording import counted
from facetrail.media.address import Address
from facetrail.media.folders import PHOTO_SUFFIXES
from facetrail_ui.core import saving
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.photo_import import Drop, PhotoImport, sort_drop
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.wording import describe_error
from facetrail_ui.core.workers import Job
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.address_dialog import AddressDialog
from facetrail_ui.widgets.dialogs import Dialog, ask_files, ask_target, file_kinds
from facetrail_ui.widgets.guided_dialog import GuidedDialog
from facetrail_ui.widgets.opening import open_videos
from facetrail_ui.widgets.photo_dialog import PhotoDialog

_Place = QStandardPaths.StandardLocation
_VIDEO_KINDS = [
    "MP4 video (*.mp4)",
    "Matroska video (*.mkv)",
    "QuickTime, which keeps ProRes and DNx (*.mov)",
]
_TRACK_KINDS = ["JSON lines, with names (*.jsonl)", "MOTChallenge text (*.txt)"]
_TIMELINE_KINDS = [
    "Times on screen, for a spreadsheet (*.csv)",
    "SubRip subtitles (*.srt)",
    "WebVTT subtitles (*.vtt)",
    "A picture of the cast (*.png)",
    "An edit list for OpenTimelineIO (*.otio)",
    "An edit list as a CMX 3600 EDL (*.edl)",
    "An edit list for Final Cut Pro (*.fcpxml)",
    *_TRACK_KINDS,
]


class Flows:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window, self._session = window, session
        self._folder: Path | None = None
        """Where the last file was saved."""

    def open_address(self, refused: Feed | None = None) -> None:
        """`refused` is a camera that did not take its login, and is to be replaced."""
        session = self._session
        known = refused.source if refused and isinstance(refused.source, Address) else None
        connect = partial(session.open, instead_of=refused)
        AddressDialog(self._window, session.preferences.addresses, connect, known).open()

    def take_paths(self, paths: Sequence[Path], name: str = "") -> None:
        """Play the videos, and enrol from the photos and folders."""
        self._session.worker.run(partial(sort_drop, paths), partial(self._take_drop, name))

    def add_from_photos(self, name: str = "") -> None:
        take = partial(self.take_paths, name=name)
        ask_files(self._window, "Choose photos", file_kinds("Photos", PHOTO_SUFFIXES), take)

    def add_from_camera(self, name: str = "") -> None:
        session = self._session
        if session.camera is None and session.usual_webcam:
            session.open(session.usual_webcam)
        if session.camera is None:
            self._complain("No camera is open and no webcam was found. Photos work too.")
        elif self._ready():
            GuidedDialog(self._window, session, session.camera, name).open()

    def save_snapshot(self) -> None:
        feed = self._session.selected
        if feed and feed.shot:
            work = partial(saving.save_snapshot, self._session, feed.shot.result)
            kinds = ["PNG picture (*.png)", "JPEG picture (*.jpg)"]
            save = partial(self._session.save, "Saving the snapshot", work=work)
            self._ask_target(
                "Save a snapshot", _stamped(".png"), _Place.PicturesLocation, kinds, save
            )

    def toggle_recording(self) -> None:
        session, feed = self._session, self._session.selected

        def record(path: Path) -> None:
            if feed in session.feeds and session.may_write(path):
                feed.record(path)

        if feed and feed.recording:
            feed.stop_recording()
        elif feed:
            self._ask_target(
                "Record to", _stamped(".mp4"), _Place.MoviesLocation, _VIDEO_KINDS, record
            )

    def export_tracks(self) -> None:
        session, feed = self._session, self._session.selected
        if isinstance(feed, CameraFeed):
            name, kinds = _stamped(".jsonl"), _TRACK_KINDS
            work = partial(saving.export_camera_tracks, feed)
        elif isinstance(feed, FileFeed) and feed.cast.timeline:
            name, kinds = f"{feed.path.stem} timeline.csv", _TIMELINE_KINDS
            work = partial(saving.export_timeline, session, feed.cast.timeline, feed.path)
        else:
            return
        save = partial(session.save, "Exporting", work=work)
        self._ask_target("Export", name, _Place.DocumentsLocation, kinds, save)

    def export_video(self) -> None:
        if (file := self._session.file) and file.cast.timeline:
            work = partial(saving.export_video, self._session, file.cast.timeline, file.path)
            self.save_video(file.path, "annotated", work)

    def save_video(self, source: Path, kind: str, work: Callable[[Path, Job], Notice]) -> None:
        """Ask where a video that is made from `source` goes. `kind` is an adjective for it."""
        save = partial(self._session.save, f"Exporting the {kind} video", work=work)
        name, place = f"{source.stem} {kind}.mp4", _Place.MoviesLocation
        self._ask_target(f"Export the {kind} video", name, place, _VIDEO_KINDS, save)

    def export_blurred(self) -> None:
        session, file = self._session, self._session.file

        def save(path: Path) -> None:
            if file and file.review.ready and (redaction := file.review.redaction):
                work = partial(file.review.export, redaction, session.preferences.look)
                session.save("Exporting the blurred video", path, work)
            else:
                self._complain("The covers are still changing. Try again in a moment.")

        if file:
            name, place = f"{file.path.stem} blurred.mp4", _Place.MoviesLocation
            self._ask_target("Export the blurred video", name, place, _VIDEO_KINDS, save)

    def _take_drop(self, name: str, drop: Drop) -> None:
        session = self._session
        open_videos(self._window, session, drop.videos)
        if (drop.videos and not drop.photos) or not self._ready():
            self._list_left_out(drop)
            return
        one_person = partial(self._import_photos, drop, name or drop.name)
        if not drop.people:
            one_person()
            return
        everyone = counted(len(drop.people), "person", "people")
        names = ", ".join(list(drop.people)[:5]) + (", …" if len(drop.people) > 5 else "")
        enrol = partial(session.add_people, drop.people, drop.left_out_of_people)
        dialog = Dialog(self._window, "Add people")
        dialog.add_button("It is all one person", one_person)
        dialog.add_button(f"Add {everyone}", enrol, "primary").setFocus()
        dialog.assemble(
            parts.heading("Add one person for each name?"),
            parts.label(names, "muted", wrap=True),
        )
        dialog.open()

    def _list_left_out(self, drop: Drop) -> None:
        if drop.left_out:
            text = f"Left out {counted(len(drop.left_out), 'file')}."
            self._session.notices.emit(Notice(text, details=tuple(drop.left_out)))

    def _import_photos(self, drop: Drop, name: str) -> None:
        session = self._session
        if not drop.photos:
            text = f"There is no photo in {drop.name or 'those folders'}."
            session.notices.emit(Notice(text, problem=True, details=tuple(drop.left_out)))
            return
        self._list_left_out(drop)
        try:
            photos = PhotoImport(drop.photos, session.roster, session.worker, session.jobs)
        except InputError as error:
            self._complain(describe_error(error))
        else:
            PhotoDialog(self._window, session.roster, photos, name).open()

    def _ask_target(
        self,
        title: str,
        name: str,
        place: QStandardPaths.StandardLocation,
        kinds: Sequence[str],
        then: Callable[[Path], object],
    ) -> None:
        def chosen(path: Path) -> None:
            self._folder = path.parent
            then(path)

        usual = Path(QStandardPaths.writableLocation(place))
        folder = self._folder or (usual if usual.is_dir() else Path.home())
        ask_target(self._window, title, folder / name, kinds, chosen)

    def _ready(self) -> bool:
        if self._session.recogniser is None:
            self._complain("The models are not loaded yet. Try again in a moment.")
        return self._session.recogniser is not None

    def _complain(self, text: str) -> None:
        self._session.notices.emit(Notice(text, problem=True))


def _stamped(suffix: str) -> str:
    return time.strftime("facetrail %Y-%m-%d %H.%M.%S") + suffix
