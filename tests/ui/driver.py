"""Works a window as a user does: by mouse and keyboard, and by what is on screen."""

from pathlib import Path

from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QInputMethodEvent
from PyQt6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QLineEdit, QPushButton

from facetrail.cameras.sources import Clip
from facetrail.cameras.webcams import Webcam
from facetrail_ui.app import open_window

LEFT = Qt.MouseButton.LeftButton
Key = Qt.Key
PATIENCE = 90_000  # ms


def webcam_playing(clip, name="Test camera", filters="null"):
    """FFmpeg's lavfi device stands in for a camera, and plays a clip in a loop at 10 fps."""
    return Webcam(f"movie={clip}:loop=0,{filters},setpts=N/10/TB,realtime", name, "lavfi")


class Driver:
    def __init__(self, qtbot, sources, load, webcams):
        self.qtbot = qtbot
        sources = [Clip(one) if isinstance(one, Path) else one for one in sources]
        self.window = open_window(sources, load, 1, lambda: list(webcams))
        self.session, self.commands = self.window.session, self.window.commands
        self.notices = []
        self.session.notices.connect(self.notices.append)
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    def close(self):
        if self.window:
            self.window.close()
            self.window.deleteLater()
            self.window = None

    @property
    def feed(self):
        return self.session.selected

    @property
    def tile(self):
        return self.window.stage.grid.tiles[self.feed]

    @property
    def people(self):
        return {person.name: person.photos for person in self.session.roster.people}

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def wait_for_notice(self, words):
        """It must also be on screen."""
        toast = self.window.stage.toast
        self.wait(lambda: any(words in notice.text for notice in self.notices))
        assert toast.isVisible()
        return next(notice for notice in self.notices if words in notice.text)

    def marks(self):
        """The faces on show, from left to right in the source."""
        return sorted(self.feed.shot.marks if self.feed.shot else [], key=lambda m: m.box.left)

    def names(self):
        return [mark.face.name for mark in self.marks()]

    def pause_at(self, seconds, faces, saved=True):
        """In a file, once its timeline is whole."""
        self.wait(lambda: self.feed.shot)
        self.feed.play(False)
        if saved:
            self.settle()
        self.wait(lambda: self.feed.cast.timeline)
        self.feed.seek(seconds)
        self.wait(lambda: self.is_at(seconds) and len(self.marks()) == faces)

    def settle(self):
        self.wait(lambda: self.feed.cast.settled and not self.session.jobs.running)

    def cast(self):
        return [row.label for row in self.feed.seen.rows()]

    def is_at(self, seconds):
        """Within half a frame of the sample clips."""
        return abs(self.feed.position - seconds) < 0.021

    def click_face(self, index):
        tile = self.tile
        tile.repaint()
        spot = tile.placement(self.feed.shot).rect(self.marks()[index].box).center()
        self.qtbot.mouseClick(tile, LEFT, pos=spot.toPoint())
        return self.window.card

    def name_face(self, index, name):
        field = self.click_face(index).field
        self.type(field, name)
        self.press(field, Key.Key_Return)

    def click(self, widget, at=None):
        assert widget.isVisible() and widget.isEnabled()
        self.qtbot.mouseClick(widget, LEFT, pos=at or widget.rect().center())

    def click_row(self, rows, title):
        self.wait(lambda: title in self.titles(rows) and rows.isVisible())
        QApplication.processEvents()
        index = rows.model().index(self.titles(rows).index(title))
        self.click(rows.viewport(), rows.visualRect(index).center())

    @staticmethod
    def titles(rows):
        return [row.title for row in rows.rows]

    def press(self, widget, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(widget, key, modifier)

    def type(self, field, text):
        """Through the input method, since Qt's simulated keys know only ASCII."""
        field.selectAll()
        event = QInputMethodEvent()
        event.setCommitString(text)
        QApplication.sendEvent(field, event)

    def show_tab(self, panel):
        bar = self.window.tabs.tabBar()
        self.click(bar, bar.tabRect(self.window.tabs.indexOf(panel)).center())
        return panel

    def dialogs(self):
        return [one for one in self.window.findChildren(QDialog) if one.isVisible()]

    def dialog(self):
        self.wait(self.dialogs)
        return self.dialogs()[-1]

    def answer(self, text):
        """Press the button that says this, in the dialog on top."""
        (button,) = [b for b in self.dialog().findChildren(QPushButton) if b.text() == text]
        self.click(button)

    def choose_file(self, action, path):
        action.trigger()
        dialog = self.dialog()
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        spot = self.window.rect().center()
        rest = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        for event in (QDragEnterEvent(spot, *rest), QDropEvent(QPointF(spot), *rest)):
            QApplication.sendEvent(self.window, event)
            assert event.isAccepted()

    def texts(self):
        """All that can be read in the window and its dialogs, tooltips and screen readers' too."""
        texts = [self.window.windowTitle()]
        texts += [label.text() for label in self.window.findChildren(QLabel) if label.isVisible()]
        texts += [field.displayText() for field in self.window.findChildren(QLineEdit)]
        texts += [tile.accessibleName() for tile in self.window.stage.grid.tiles.values()]
        return "\n".join(texts)
