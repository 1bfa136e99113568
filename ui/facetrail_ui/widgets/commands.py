"""Every command as an action, the menus and toolbar that hold them, and their help."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import (
    QFormLayout,
    QMainWindow,
    QMenu,
    QSizePolicy,
    QToolBar,
    QToolButton,
    QWidget,
)

from facetrail.core import samples
from facetrail_ui.core.cast import Cast
from facetrail_ui.core.playback import SPEEDS, FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog
from facetrail_ui.widgets.flows import Flows
from facetrail_ui.widgets.icons import set_icon
from facetrail_ui.widgets.opening import ask_videos, open_videos
from facetrail_ui.widgets.parts import watch

SKIP = 5.0  # s

_Key = QKeySequence.StandardKey

_UNLISTED_KEYS = {
    "Up, Down": "Go through the faces in the video",
    "Enter": "Name the face",
    "Right, M": "Under Seen: find more of a person; merge the selected rows",
    "Y, N": "Accept or reject the selected faces",
    "Space": "Play or pause",
    "Left, Right": "Go back or forward",
    "Comma, full stop": "Step by one frame",
    "Ctrl+wheel, Shift+wheel": "Zoom or scroll the lanes",
    "Double click on a person": "List where they appear",
    "F2, Delete": "Rename or forget the selected person",
}
"""Those that no menu shows."""


class Commands:
    def __init__(self, window: QMainWindow, session: Session, flows: Flows) -> None:
        self._window, self._session = window, session
        add = self._action
        self._open = partial(open_videos, window, session)
        choose = partial(ask_videos, window, "Open a video")
        self.open_file = add("Open a &video…", partial(choose, self._open), _Key.Open, "file")
        beside = partial(choose, partial(self._open, beside=True))
        self.open_beside = add("Open another video &beside it…", beside, "Ctrl+Shift+O")
        self.open_address = add(
            "Connect a &network camera…", flows.open_address, "Ctrl+L", "network"
        )
        self.open_sample = add(
            "Play the s&ample clip", partial(self._open, [samples.CLIP]), "", "sample"
        )
        self.close_source = add("&Close this source", self._close_source, "Ctrl+W")
        self.snapshot = add("Save a &snapshot…", flows.save_snapshot, _Key.Save, "snapshot")
        self.record = add("&Record…", flows.toggle_recording, "Ctrl+R")
        self.export_tracks = add(
            "Export &times or tracks…", flows.export_tracks, "Ctrl+E", "export"
        )
        self.export_video = add("&Export the annotated video…", flows.export_video, "Ctrl+Shift+E")
        self.reframe = add("Re&frame to another shape", self._toggle_reframe, "Ctrl+Shift+R")
        self.reframe.setCheckable(True)
        self.quit = add("&Quit", window.close, "Ctrl+Q")
        self.quit.setMenuRole(QAction.MenuRole.QuitRole)

        self.from_camera = add("Add from &camera…", flows.add_from_camera, _Key.New, "face")
        self.from_photos = add("Add from &photos…", flows.add_from_photos, "Ctrl+Shift+N", "photo")
        self.find = add("&Find a person", None, _Key.Find, "search")
        self.places = add("&Where they appear", None, "Ctrl+Shift+F", "library")
        self.settings = add("S&ettings", None, "Ctrl+,")
        self.settings.setMenuRole(QAction.MenuRole.PreferencesRole)

        on_file = self._playback_action
        self.play = on_file("&Play", lambda file: file.play(not file.playing), "Space")
        self.back = on_file("Previous frame", lambda file: file.step(back=True), ",", "back")
        self.forward = on_file("Next frame", lambda file: file.step(), ".", "forward")
        self.playback = [
            self.play,
            self.back,
            self.forward,
            on_file(f"Back {SKIP:g} seconds", lambda file: file.skip(-SKIP), "Left"),
            on_file(f"Forward {SKIP:g} seconds", lambda file: file.skip(SKIP), "Right"),
            on_file("To the start", lambda file: file.seek(0.0), "Home"),
            on_file("Slower", partial(_change_speed, -1), "["),
            on_file("Faster", partial(_change_speed, 1), "]"),
        ]
        self.mute = on_file("&Mute", lambda _: session.prefer(muted=self.mute.isChecked()), "M")
        self.mute.setCheckable(True)
        self.mute.setIconVisibleInMenu(False)
        self.zoom_in = on_file("Zoom in on the lanes", None, "+", "zoom_in")
        self.zoom_in.setShortcuts([QKeySequence("+"), QKeySequence("=")])
        self.zoom_out = on_file("Zoom out", None, "-", "zoom_out")
        self.zoom_all = on_file("Show the whole video", None, "0", "whole")
        self.zooming = self.zoom_in, self.zoom_out, self.zoom_all
        self.trim_start = on_file("&Start the drawn cover here", None, "I")
        self.trim_end = on_file("En&d the drawn cover here", None, "O")
        self.trimming = self.trim_start, self.trim_end
        self.scan = add("&Analyse the whole video", self._on_cast(Cast.analyse), "", "scan")
        self.undo = add("&Undo", session.undo, _Key.Undo, "undo")
        self.redo = add("&Redo", self._on_cast(Cast.redo), _Key.Redo, "redo")
        self.edits = self.undo, self.redo
        self.keep = add("&Keep its faces, for search", self._on_cast(Cast.keep), "Ctrl+K")

        self.review = add("&Review the blur", self._toggle_review, "Ctrl+Shift+B", "blur")
        self.review.setCheckable(True)
        self.review.setIconVisibleInMenu(False)
        self.hide_faces = self._switch("hide_faces", "&Hide faces on cameras", "Ctrl+Shift+H")

        def doubt(back: bool) -> None:
            if session.file:
                session.file.go_to_doubt(back=back)

        self.reviewing = (
            add("&Previous doubt", partial(doubt, True), "Shift+F8"),
            add("&Next doubt", partial(doubt, False), "F8"),
            add("&Export the blurred video…", flows.export_blurred, ""),
        )

        self.switches = {
            "trails": self._switch("trails", "&Trails", "Ctrl+T", "trails"),
            "landmarks": self._switch("landmarks", "&Landmarks", "Ctrl+Shift+L"),
            "inspect": self._switch("inspect", "&Inspect the tracking", "Ctrl+I", "inspect"),
            "mirror": self._switch("mirror", "&Mirror webcams", "Ctrl+Shift+M"),
            "library": self._switch("library", "Librar&y", "Ctrl+D", "library"),
            "sidebar": self._switch("sidebar", "&Sidebar", "Ctrl+B", "sidebar"),
        }
        self.full_screen = add("&Full screen", self._toggle_full_screen, _Key.FullScreen)
        self.full_screen.setShortcuts({*self.full_screen.shortcuts(), QKeySequence("F11")})
        self.help = add("&Keys and version", lambda: show_help(window), _Key.HelpContents)

        self.webcams = QMenu("Start a &webcam", window)
        set_icon(self.webcams.menuAction() or QAction(), "webcam")
        self.webcams.aboutToShow.connect(session.look_for_webcams)
        self.recent = QMenu("Open a recent v&ideo", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self._fill_menus()
        self._fill_toolbar()
        watch(window, session.webcams_changed, self._list_webcams)
        for signal in (
            session.feeds_changed,
            session.engine_changed,
            session.preferences_changed,
            session.jobs.changed,
            session.roster.changed,
        ):
            watch(window, signal, self._enable)
        self._list_webcams()
        self._enable()

    def _action(
        self,
        text: str,
        act: Callable[[], object] | None,
        keys: str | QKeySequence.StandardKey,
        icon: str = "",
    ) -> QAction:
        action = QAction(text, self._window)
        action.setShortcut(QKeySequence(keys))
        action.setMenuRole(QAction.MenuRole.NoRole)
        if icon:
            set_icon(action, icon)
        if act:
            action.triggered.connect(lambda: act())
        _hint_shortcut(action)
        return action

    def _playback_action(
        self, text: str, act: Callable[[FileFeed], object] | None, keys: str, icon: str = ""
    ) -> QAction:
        """Its key works while the video has the focus; lists and fields need such keys too."""
        action = self._action(
            text, lambda: act and self._session.file and act(self._session.file), keys, icon
        )
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        return action

    def _on_cast(self, act: Callable[[Cast], object]) -> Callable[[], object]:
        return lambda: self._session.file and act(self._session.file.cast)

    def _switch(self, key: str, text: str, keys: str, icon: str = "") -> QAction:
        action = self._action(text, None, keys, icon)
        action.setCheckable(True)
        action.setIconVisibleInMenu(False)
        action.triggered.connect(lambda checked: self._session.prefer(**{key: checked}))
        return action

    def _fill_menus(self) -> None:
        bar = self._window.menuBar()
        assert bar
        saving = self.snapshot, self.record, self.export_tracks, self.export_video, self.reframe
        menus: dict[str, Iterable[Iterable[QAction]]] = {
            "&File": [self._openers(), [self.keep, self.close_source], saving, [self.quit]],
            "&Edit": [self.edits],
            "&People": [[self.from_camera, self.from_photos], [self.find, self.places]],
            "P&layback": [
                self.playback[:3],
                self.playback[3:6],
                self.playback[6:],
                [self.mute],
                [self.scan],
            ],
            "&Blur": [[self.review, self.hide_faces], self.trimming, self.reviewing],
            "&View": [self.switches.values(), self.zooming, [self.full_screen, self.settings]],
            "&Help": [[self.help]],
        }
        for title, groups in menus.items():
            menu = QMenu(title, bar)
            _add_groups(menu, groups)
            bar.addMenu(menu)

    def _openers(self) -> list[QAction]:
        webcams, recent = self.webcams.menuAction(), self.recent.menuAction()
        assert webcams and recent
        files = self.open_file, self.open_beside, recent
        return [webcams, *files, self.open_address, self.open_sample]

    def _fill_toolbar(self) -> None:
        bar = QToolBar("Tools")
        bar.setMovable(False)
        bar.setIconSize(parts.ICON)
        bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._window.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        opener = self._action("Open", None, "", "add")
        opener.setToolTip("Open a webcam, a video or a network camera")
        sources = QMenu(bar)
        sources.addActions(self._openers())
        opener.setMenu(sources)
        _add_groups(bar, [[opener, self.switches["library"]], [self.from_camera, self.from_photos]])
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(gap)
        switches = [self.switches[key] for key in ("trails", "inspect", "sidebar")]
        _add_groups(bar, [[self.snapshot, self.record, self.review, self.export_tracks], switches])
        for action in (opener, self.switches["library"], self.from_camera, self.from_photos):
            button = bar.widgetForAction(action)
            assert isinstance(button, QToolButton)
            parts.show_text(button)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._window.addToolBar(bar)

    def _list_webcams(self) -> None:
        self.webcams.clear()
        for webcam in self._session.webcams or []:
            self.webcams.addAction(parts.literal(str(webcam)), partial(self._session.open, webcam))
        if not self._session.webcams:
            none = QAction("No webcam was found", self.webcams)
            none.setEnabled(False)
            self.webcams.addAction(none)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in map(Path, self._session.preferences.recent_files):
            text = parts.literal(str(Path(*path.parts[-2:])))
            self.recent.addAction(text, partial(self._open, [path]))
        self.recent.addSeparator()
        self.recent.addAction("Clear this list", lambda: self._session.prefer(recent_files=()))

    def _enable(self) -> None:
        session = self._session
        feed, file, ready = session.selected, session.file, session.recogniser is not None
        showing, playable = bool(feed and feed.shot), bool(file and file.shot)
        recording, playing = bool(feed and feed.recording), bool(file and file.playing)
        self.close_source.setEnabled(feed is not None)
        self.open_beside.setEnabled(file is not None)
        self.recent.setEnabled(bool(session.preferences.recent_files))
        self.places.setEnabled(bool(session.roster.people))
        for action in (self.snapshot, self.record):
            action.setEnabled(showing)
        for action in (self.from_camera, self.from_photos):
            action.setEnabled(ready)
        for action in (*self.playback, *self.zooming):
            action.setEnabled(playable)
        timeline = file.cast.timeline if file else None
        self.export_tracks.setEnabled(showing and bool(ready if feed and feed.live else timeline))
        self.export_video.setEnabled(bool(file and timeline and not file.review.active))
        waiting = file and not timeline and not file.cast.busy
        self.scan.setEnabled(bool(playable and ready and waiting))
        redoable = timeline.redoable.verb if timeline and timeline.redoable else None
        for action, text, what in (
            (self.undo, "&Undo", session.undoable),
            (self.redo, "&Redo", redoable),
        ):
            action.setEnabled(bool(what))
            action.setText(f"{text} “{what}”" if what else text)
        self.reframe.setEnabled(bool(playable and ready and file and not file.review.active))
        self.reframe.setChecked(bool(file and file.reframer.active))
        self.review.setEnabled(playable and ready)
        self.review.setChecked(bool(file and file.review.active))
        for action in self.reviewing:
            action.setEnabled(bool(file and file.review.ready))
        if not file:
            for action in self.trimming:
                action.setEnabled(False)
        self.mute.setChecked(session.preferences.muted)
        set_icon(self.mute, "muted" if session.preferences.muted else "sound")
        self.keep.setEnabled(bool(timeline))
        self.play.setText("&Pause" if playing else "&Play")
        set_icon(self.play, "pause" if playing else "play")
        self.record.setText("Stop &recording" if recording else "&Record…")
        set_icon(self.record, "stop" if recording else "record", "danger")
        for action in (self.play, self.record, *self.edits):
            _hint_shortcut(action)
        self.hide_faces.setChecked(session.preferences.hide_faces)
        for key, action in self.switches.items():
            action.setChecked(getattr(session.preferences, key))

    def _toggle_review(self) -> None:
        if file := self._session.file:
            file.review.switch(not file.review.active)

    def _toggle_reframe(self) -> None:
        if file := self._session.file:
            file.reframer.switch(not file.reframer.active)

    def _close_source(self) -> None:
        if self._session.selected:
            self._session.close_feed(self._session.selected)

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)


def _change_speed(steps: int, file: FileFeed) -> None:
    file.set_speed(SPEEDS[min(max(SPEEDS.index(file.speed) + steps, 0), len(SPEEDS) - 1)])


def _hint_shortcut(action: QAction) -> None:
    keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip(f"{action.iconText()} ({keys})" if keys else action.iconText())


def _add_groups(holder: QMenu | QToolBar, groups: Iterable[Iterable[QAction]]) -> None:
    for index, group in enumerate(groups):
        if index:
            holder.addSeparator()
        holder.addActions(list(group))


def show_help(parent: QWidget) -> None:
    keys = QFormLayout()
    keys.setHorizontalSpacing(20)
    for key, effect in _UNLISTED_KEYS.items():
        keys.addRow(parts.label(key, "muted"), parts.label(effect))
    about = "Finds, follows and names faces in video. They stay on this computer."
    dialog = Dialog(parent, "Keys and version")
    title = parts.heading(f"facetrail {version('facetrail')}")
    dialog.assemble(title, parts.label(about, wrap=True), keys, width=480, dismiss="Close")
    dialog.open()
