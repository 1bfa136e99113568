"""Enrolment from photos, with a picker for those that show several faces."""

from functools import partial

from PyQt6 import sip
from PyQt6.QtCore import QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from facetrail.core.wording import counted
from facetrail_models.arrays import Image
from facetrail_ui.core.photo_import import PendingPhoto, PhotoImport
from facetrail_ui.core.roster import Roster
from facetrail_ui.widgets import painting, parts
from facetrail_ui.widgets.dialogs import Dialog, NameField
from facetrail_ui.widgets.painting import Placement
from facetrail_ui.widgets.parts import CENTRE, row, watch
from facetrail_ui.widgets.rows import ListRow, RowList
from facetrail_ui.widgets.theme import ON_LABEL, STAGE, colours, person_colour


class Picker(QWidget):
    """A photo with its faces. Click one, or go through them with the arrow keys."""

    picked = pyqtSignal(int)

    def __init__(self, roster: Roster) -> None:
        super().__init__()
        self._roster = roster
        self.candidate: PendingPhoto | None = None
        self.pixels: Image | None = None
        self.name = ""
        self._hovered: int | None = None
        self.setAccessibleName("Faces in the photo")
        self.setMinimumSize(380, 260)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)

    def rects(self) -> list[QRectF]:
        return [*map(self._placement().rect, self.candidate.boxes)] if self.candidate else []

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with parts.smooth_painter(self) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(STAGE)
            painter.drawRoundedRect(QRectF(self.rect()), 8, 8)
            if self.candidate and self.pixels is not None:
                painter.drawImage(self._placement().area, parts.image_of(self.pixels))
                self._paint_faces(painter, self.candidate)
            elif self.candidate and not self.candidate.preview:
                painter.setPen(QColor("#9fa6b3"))
                painter.drawText(
                    self.rect(), CENTRE, "No picture" if self.candidate.read else "Reading…"
                )

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        self._hovered = self._face_at(event)
        hand = self._hovered is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if hand else Qt.CursorShape.ArrowCursor)
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if (face := self._face_at(event)) is not None:
            self.picked.emit(face)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        steps: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
        one = self.candidate
        if event and one and one.boxes and (step := steps.get(event.key())):
            face = min(step, 0) if one.chosen is None else one.chosen + step
            self.picked.emit(face % len(one.boxes))
        else:
            super().keyPressEvent(event)

    def _placement(self) -> Placement:
        assert self.candidate
        return Placement.fitting(QRectF(self.rect()), *self.candidate.size)

    def _face_at(self, event: QMouseEvent | None) -> int | None:
        assert event
        return painting.face_at(event.position(), self.rects())

    def _paint_faces(self, painter: QPainter, one: PendingPhoto) -> None:
        labels = {
            index: (name, person_colour(self._roster, name), ON_LABEL)
            for index, name in one.named.items()
        }
        if one.chosen is not None:
            labels[one.chosen] = self.name or "This one", QColor(colours().accent), painting.WHITE
        rects = self.rects()
        for index, rect in enumerate(rects):
            colour = labels[index][1] if index in labels else painting.WHITE
            painting.paint_box(painter, rect, colour, strong=index in (one.chosen, self._hovered))
        painter.setFont(parts.scaled_font(self.font(), bold=True))
        taken: list[QRectF] = []
        for index, (text, fill, ink) in labels.items():
            size = painting.pill_size(painter, text)
            spots = painting.label_spots(size, rects[index], QRectF(self.rect()))
            taken.append(painting.free_spot(spots, taken) or spots[0])
            painting.paint_pill(painter, taken[-1], text, fill, ink)


class PhotoDialog(Dialog):
    def __init__(self, parent: QWidget, roster: Roster, photos: PhotoImport, name: str) -> None:
        super().__init__(parent, "Add a person from photos")
        self.photos = photos
        count = len(photos.candidates)
        self.list, self.picker = RowList("Photos", roster), Picker(roster)
        self.list.setFixedWidth(250)
        self.list.setVisible(count > 1)
        self.advice = parts.label(role="muted", wrap=True, centre=True)
        self.field = NameField(roster, name)
        self.field.show_hint()
        self.another = parts.button("Add, then pick another person", self._add_another)
        self.buttons.addButton(self.another, self.buttons.ButtonRole.ActionRole)
        self.save = self.add_button("Add", lambda: photos.add(self.field.text()), "primary")
        title = parts.heading("Who is in these photos?" if count > 1 else "Who is in this photo?")
        middle = row(self.list, parts.column(self.picker, self.advice), spacing=12)
        self.assemble(title, middle, self.field, self.field.hint)
        self.resize(940 if count > 1 else 720, 620)
        self.finished.connect(photos.stop)
        self.list.selection_changed.connect(self._show)
        self.field.textChanged.connect(self._show)
        self.picker.picked.connect(self._pick)
        watch(self, photos.changed, self._show)
        watch(self, roster.changed, self.picker.update)
        self._show()
        self.list.choose([0])
        self.field.setFocus()

    def _show(self) -> None:
        photos, picker = self.photos, self.picker
        self.list.set_rows([_row(index, one) for index, one in enumerate(photos.candidates)])
        at = next(iter(self.list.chosen()), 0)
        assert isinstance(at, int)
        one = photos.candidates[at]
        if one is not picker.candidate:
            picker.candidate, picker.pixels = one, None
            photos.show(one, partial(self._take_preview, one))
        picker.name = self.field.text().strip()
        picker.update()
        self.advice.setText(_advice(one))
        ready = photos.read and bool(photos.chosen) and self.field.valid
        self.save.setText(f"Add {counted(len(photos.chosen), 'photo')}" if photos.chosen else "Add")
        self.save.setEnabled(ready)
        self.another.setEnabled(ready)
        self.another.setVisible(any(len(one.boxes) > 1 for one in photos.candidates))

    def _take_preview(self, candidate: PendingPhoto, pixels: Image) -> None:
        if not sip.isdeleted(self) and candidate is self.picker.candidate:
            self.picker.pixels = pixels
            self.picker.update()

    def _pick(self, face: int) -> None:
        assert self.picker.candidate
        self.photos.choose(self.picker.candidate, face)

    def _add_another(self) -> None:
        self.photos.add(self.field.text())
        self.field.clear()
        self.field.setFocus()
        self.cancel_button.setText("Done")


def _row(index: int, one: PendingPhoto) -> ListRow:
    ring = None
    if one.chosen is not None:
        detail, ring = "Will be added", QColor(colours().good)
    elif not one.read:
        detail = "Reading…"
    elif one.problem:
        detail = "No face" if one.preview else "Cannot be read"
    elif len(one.boxes) > 1:
        detail, ring = f"{len(one.boxes)} faces: pick one", QColor(colours().accent)
    else:
        detail = "Added" if one.named else "Left out"
    return ListRow(index, one.path.name, detail, lambda: one.portrait, ring)


def _advice(one: PendingPhoto) -> str:
    if one.problem or not one.read:
        return one.problem
    if one.chosen is not None:
        return "The marked face will be added. Click it to leave it out."
    return f"This photo shows {counted(len(one.boxes), 'face')}. Click the one to add."
