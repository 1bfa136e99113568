"""The way onto the interface thread."""

from collections.abc import Callable

from PyQt6.QtCore import QObject, Qt, pyqtSignal, pyqtSlot


class Dispatcher(QObject):
    """Make it on the interface thread. Any thread may then `post`."""

    _posted = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[[], object]) -> None:
        self._posted.emit(call)

    @pyqtSlot(object)
    def _call(self, call: Callable[[], object]) -> None:
        call()
