"""Opens the window and runs it until it is closed."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal, pyqtSlot
from PyQt6.QtWidgets import QApplication

from facetrail.cameras.sources import Source
from facetrail.cameras.webcams import Webcam
from facetrail.core.children import heeded_stop_signals
from facetrail_models import sets
from facetrail_models.sets import ModelSet
from facetrail_ui.core.camera import attached_webcams
from facetrail_ui.core.models import ModelChoice
from facetrail_ui.core.session import Session
from facetrail_ui.core.signals import Notice
from facetrail_ui.core.wording import describe_error
from facetrail_ui.widgets.window import MainWindow


def open_window(
    sources: Sequence[Source],
    load_models: Callable[[], ModelSet] | None,
    threads: int | None = None,
    find_webcams: Callable[[], list[Webcam]] = attached_webcams,
    liveness: bool = False,
    load_set: Callable[[str], ModelSet] = sets.load_models,
) -> MainWindow:
    """Show the window at once; the models load behind it. Without a source, a webcam starts.

    Without `load_models`, they are those of Settings, which `load_set` loads by name.
    """
    choice = ModelChoice(load_set, load_models)
    session = Session(Dispatcher().post, choice.load, threads, find_webcams)
    if liveness:  # for this run, and so not saved
        tracking = replace(session.preferences.tracking, liveness=True)
        session.preferences = session.preferences.model_copy(update={"tracking": tracking})
    window = MainWindow(session, choice)
    window.show()
    for source in sources:
        session.open(source)
    session.look_for_webcams(start=not sources and session.preferences.start_webcam)
    return window


def run(
    app: QApplication,
    sources: Sequence[Source],
    models: str | None,
    load_set: Callable[[str], ModelSet],
    threads: int | None,
    liveness: bool,
) -> NoReturn:
    """Take over the process: Ctrl+C closes the window, and warnings show in it."""
    for number in heeded_stop_signals():
        signal.signal(number, lambda *_: QTimer.singleShot(0, app.exit))
    given = partial(load_set, models) if models else None
    window = open_window(sources, given, threads, liveness=liveness, load_set=load_set)
    session = window.session

    def on_error(error: BaseException | None) -> None:
        if isinstance(error, Exception):
            _complain(session, describe_error(error))

    # By default PyQt aborts, which would cost a recording, and a thread dies on the terminal only.
    sys.excepthook = lambda _, error, __: on_error(error)
    threading.excepthook = lambda failure: on_error(failure.exc_value)
    for package in ("facetrail", "facetrail_models"):
        logging.getLogger(package).addHandler(_Warnings(session))
    app.exec()
    window.close()
    # Everything is saved by now. A download or a frozen camera cannot be interrupted, and the
    # interpreter's own exit may crash while such a thread is inside a native library.
    logging.shutdown()
    os._exit(0)


class _Warnings(logging.Handler):
    def __init__(self, session: Session) -> None:
        super().__init__(logging.WARNING)
        self._session = session

    def emit(self, record: logging.LogRecord) -> None:
        _complain(self._session, record.getMessage())


def _complain(session: Session, text: str) -> None:
    """Any thread may call."""
    session.post(lambda: session.notices.emit(Notice(text, problem=True)))


class Dispatcher(QObject):
    """The way onto the interface thread. Make it there; any thread may then `post`."""

    _posted = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[[], object]) -> None:
        self._posted.emit(call)

    @pyqtSlot(object)
    def _call(self, call: Callable[[], object]) -> None:
        call()
