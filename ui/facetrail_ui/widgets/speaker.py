"""Plays a file's sound, on the clock of its picture."""

import time
from typing import TYPE_CHECKING

from PyQt6.QtCore import QLoggingCategory, QObject, QTimer, QUrl, qInstallMessageHandler

from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Signal
from facetrail_ui.widgets.parts import watch

if TYPE_CHECKING:
    from PyQt6.QtMultimedia import QMediaPlayer

CHECK = 30  # ms between looks at the picture's clock
DRIFT = 0.1  # s; Qt tells its position only every 0.05 s
STRETCHING = 0.085  # s of sound that Qt holds back to keep the pitch at another speed, as measured
SETTLING = 1.0  # s after a jump in which the sound is left alone, as an output takes time to wake


class Speaker(QObject):
    """The file that was selected last is heard. Where nothing can be, nothing is said about it."""

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self.audible = False
        """The file has sound and the machine an output, whether or not it is muted."""
        self.changed = Signal[()]()
        self._session = session
        self._player: QMediaPlayer | None = None
        self._sought = self._has_output = False
        self._loaded: object = None
        self._following: object = None
        self._jumped = 0.0
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._keep_step)
        for signal in (session.feeds_changed, session.preferences_changed):
            watch(self, signal, self._follow)

    def close(self) -> None:
        self._timer.stop()
        self._load(None)

    def _follow(self) -> None:
        file = self._session.file
        if file and file.sound_delay is not None and not self._sought:
            self._sought = True
            self._open_player()
        audible = bool(file and file.sound_delay is not None and self._has_output)
        self._load(file if audible else None)
        if audible and file and file.playing and not self._session.preferences.muted:
            if not self._timer.isActive():
                self._timer.start(CHECK)
        else:
            self._timer.stop()
            self._pause()
        if audible != self.audible:
            self.audible = audible
            self.changed.emit()

    def _open_player(self) -> None:
        # Qt writes to the terminal about each file that it opens, and each sound server it misses.
        QLoggingCategory.setFilterRules("qt.multimedia*=false")
        try:
            from PyQt6.QtMultimedia import QAudioOutput, QMediaDevices, QMediaPlayer
        except ImportError:  # on Linux it needs libpulse
            return

        def choose_output() -> None:
            device = QMediaDevices.defaultAudioOutput()
            self._has_output = player.isAvailable() and not device.isNull()
            output.setDevice(device)

        handler = qInstallMessageHandler(lambda *_: None)  # some of that has no category
        try:
            player, output, devices = QMediaPlayer(self), QAudioOutput(self), QMediaDevices(self)
            choose_output()
        finally:
            qInstallMessageHandler(handler)
        player.setAudioOutput(output)
        devices.audioOutputsChanged.connect(choose_output)
        devices.audioOutputsChanged.connect(self._follow)
        self._player = player

    def _load(self, file: FileFeed | None) -> None:
        version = file and (file.path, file.opened_as)
        if self._player and version != self._loaded:
            self._loaded, self._following = version, None
            self._player.setSource(
                QUrl.fromLocalFile(str(file.path.absolute())) if file else QUrl()
            )

    def _keep_step(self) -> None:
        file, player, now = self._session.file, self._player, time.monotonic()
        assert file and player
        clock = file.clock
        if clock is None or not clock.is_steady(now):
            self._pause()
            return
        due = clock.time_at(now) + (file.sound_delay or 0.0) + STRETCHING * (clock.speed != 1)
        if not player.isSeekable() or due >= player.duration() / 1000 > 0:
            return  # it is still being opened, or the sound has ended before the picture
        drift = abs(player.position() / 1000 - due) / clock.speed
        if clock != self._following or (drift > DRIFT and now - self._jumped > SETTLING):
            self._following, self._jumped = clock, now
            player.setPlaybackRate(clock.speed)
            player.setPosition(round(due * 1000))
            player.play()

    def _pause(self) -> None:
        if self._player and self._following:
            self._following = None
            self._player.pause()
