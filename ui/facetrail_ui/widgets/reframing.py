"""Reframing a file: a bar above the video, and a layer on it that dims what is cropped away."""

from functools import partial

from PyQt6.QtCore import QEvent, QPointF, Qt
from PyQt6.QtGui import QAction, QMouseEvent, QPainterPath, QPaintEvent, QPen
from PyQt6.QtWidgets import QFrame, QMenu, QWidget

from facetrail.core.results import TrackedFace
from facetrail.core.wording import counted
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.reframer import ASPECTS
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import painting, parts
from facetrail_ui.widgets.flows import Flows
from facetrail_ui.widgets.parts import STRETCH, column, row, smooth_painter, watch
from facetrail_ui.widgets.video_view import VideoView

LISTED = 20  # people in the menu, the longest on screen; any other is chosen by a click
NAME_WIDTH = 160  # points


class ReframeBar(QFrame):
    """Follows the file that was selected last."""

    def __init__(self, session: Session, flows: Flows) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session, self._flows = session, flows
        self.text = parts.label(wrap=True)
        self.aspects = parts.Options("Shape", ASPECTS)
        self.aspects.textActivated.connect(self._choose_aspect)
        self.people = QMenu(self)
        self.people.aboutToShow.connect(self._list_people)
        self.follow = parts.button("", lambda: None)
        self.follow.setMenu(self.people)
        self.export = parts.button("Export…", self._export, "primary")
        self.done = parts.button("Done", self._finish)
        buttons = row(self.aspects, self.follow, STRETCH, self.export, self.done)
        self.setLayout(column(self.text, buttons, margin=parts.BANNER_MARGIN))
        watch(self, session.feeds_changed, self._refresh)
        self._refresh()

    def _choose_aspect(self, aspect: str) -> None:
        if file := self._session.file:
            file.reframer.set_aspect(aspect)

    def _list_people(self) -> None:
        self.people.clear()
        if not (file := self._session.file):
            return
        followed = file.reframer.followed
        choices = [("Whoever is most prominent", not followed, frozenset[int]())]
        for place, seen in enumerate(file.cast.rows()):
            if (chosen := seen.number in followed) or place < LISTED:
                choices.append((seen.label, chosen, followed ^ {seen.number}))
        for text, chosen, ids in choices:
            action = QAction(parts.literal(text), self.people)
            action.setCheckable(True)
            action.setChecked(chosen)
            action.triggered.connect(partial(lambda ids, _: file.reframer.follow(ids), ids))
            self.people.addAction(action)

    def _export(self) -> None:
        if file := self._session.file:
            self._flows.save_video(file.path, "reframed", file.reframer.exporter())

    def _finish(self) -> None:
        if file := self._session.file:
            file.reframer.switch(False)

    def _refresh(self) -> None:
        file = self._session.file
        self.setVisible(bool(file and file.reframer.active))
        if not file or not file.reframer.active:
            return
        reframer, text = file.reframer, "The whole video is being searched for faces and cuts."
        if reframer.crops:
            size = "{:.0f}×{:.0f}".format(*reframer.crops.boxes[0, 2:])
            text = f"The bright part is exported, at {size}. Click a face to follow that person."
        names = [seen.label for seen in file.cast.rows() if seen.number in reframer.followed]
        who = counted(len(names), "person", "people") if names else "the most prominent"
        if len(names) == 1:
            who = self.fontMetrics().elidedText(names[0], Qt.TextElideMode.ElideRight, NAME_WIDTH)
        self.text.setText(text)
        self.follow.setText(parts.literal(f"Follow {who}"))
        self.aspects.setCurrentText(reframer.aspect)
        self.export.setEnabled(reframer.ready)


class ReframeLayer(QWidget):
    """Lies over a file's view while its crops show."""

    def __init__(self, view: VideoView, file: FileFeed) -> None:
        super().__init__(view)
        self._view, self._file, self._reframer = view, file, file.reframer
        self._pointer: QPointF | None = None
        self.setObjectName("clear")
        self.setMouseTracking(True)
        watch(self, file.changed, self._refresh)
        self._refresh()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self._pointer = event.position()
        self.update()

    def leaveEvent(self, event: QEvent | None) -> None:
        self._pointer = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event
        self._view.setFocus()
        self._view.pressed.emit()
        self._pointer = event.position()
        if face := self._pointed():
            self._reframer.follow(self._reframer.followed ^ {face.id})

    def paintEvent(self, event: QPaintEvent | None) -> None:
        shot, crops = self._file.shot, self._reframer.crops
        if not shot or not crops:
            return
        placement = self._view.placement(shot)
        kept, outside = placement.rect(crops.at(shot.result.frame.time)), QPainterPath()
        outside.addRect(placement.area)
        outside.addRect(kept)
        with smooth_painter(self) as painter:
            painter.fillPath(outside, painting.SHADE)
            painter.setPen(QPen(painting.WHITE, 1.5))
            painter.drawRect(kept.adjusted(0.75, 0.75, -0.75, -0.75))
            if face := self._pointed():
                verb = "stop following" if face.id in self._reframer.followed else "follow"
                text = f"Click to {verb} {face.name or f'Unknown {face.id}'}"
                box = placement.rect(face.box)
                painting.paint_box(painter, box, painting.WHITE)
                size = painting.pill_size(painter, text, placement.area.width() - 24)
                spot = painting.label_spots(size, box, placement.area)[-1]
                painting.paint_pill(painter, spot, text, painting.SHADE, painting.WHITE)

    def _refresh(self) -> None:
        self.setVisible(bool(self._reframer.active and self._reframer.crops))
        self.update()

    def _pointed(self) -> TrackedFace | None:
        shot, timeline = self._file.shot, self._file.cast.timeline
        if not shot or not timeline or self._pointer is None:
            return None
        faces, placement = timeline.faces_at(shot.result.frame.time), self._view.placement(shot)
        index = painting.face_at(self._pointer, [placement.rect(face.box) for face in faces])
        return None if index is None else faces[index]
