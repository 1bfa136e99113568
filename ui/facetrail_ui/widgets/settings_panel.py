"""The Settings tab. Every change applies at once and is remembered."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QCheckBox, QScrollArea, QWidget

from facetrail.core.settings import DetectorKind, MatcherKind, Settings
from facetrail_ui.core.models import BUILTIN, PRETRAINED, ModelChoice
from facetrail_ui.core.preferences import Preferences, Theme
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import ask_folder
from facetrail_ui.widgets.parts import watch

_CARE = {
    "Very careful: 1 stranger in 10,000": 0.0001,
    "Careful: 1 stranger in 1,000": Settings.false_name_rate,
    "Eager: 1 stranger in 100": 0.01,
}
_SIZES = {"Automatic": None} | {
    f"{word} ({pixels} pixels)": pixels
    for word, pixels in [("Tiny, slow", 16), ("Small", 24), ("Medium", 48), ("Large, fast", 96)]
}
_INTERVALS = {"When something changes": None, "In every frame": 1} | {
    f"Every {frames} frames": frames for frames in (5, 15, 30)
}
_DETECTORS = {"The models’ own": None, "Viola-Jones (classic)": DetectorKind.VIOLA_JONES}
_MATCHERS = {
    "The most alike person": MatcherKind.NEAREST,
    "A vote of the nearest photos (k-NN)": MatcherKind.KNN,
    "A trained classifier (SVM)": MatcherKind.SVM,
}
_SETS = {PRETRAINED: "Pretrained (YuNet and SFace)", BUILTIN: "Built-in"}
_ABOUT_SETS = {
    PRETRAINED: "The better set. It is downloaded once.",
    BUILTIN: "They find and name fewer faces. The better set comes from huggingface.co.",
}
_THEMES = {"Like the system": Theme.SYSTEM, "Light": Theme.LIGHT, "Dark": Theme.DARK}


class ModelOptions(QWidget):
    """It shows the set that is in use, or the one that is on its way."""

    def __init__(self, session: Session, choice: ModelChoice) -> None:
        super().__init__()
        self._session, self._choice = session, choice
        self._names: list[str] = []
        box = self.box = parts.Options("Model set", [])
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.note = parts.label(role="muted", wrap=True)
        self.download = parts.button("Download the better set", partial(self._choose, PRETRAINED))
        self.setLayout(parts.column(box, self.note, self.download, spacing=5))
        box.activated.connect(lambda index: self._choose(self._names[index]))
        for signal in (session.engine_changed, choice.changed):
            watch(self, signal, self._show)
        self._show()

    def _choose(self, name: str) -> None:
        if name:
            self._choice.choose(self._session, name)
        else:
            ask_folder(self, "Choose a model folder", lambda folder: self._choose(str(folder)))
        self._show()

    def _show(self) -> None:
        session, pending = self._session, self._choice.pending
        name = pending or (session.recogniser.models.name if session.recogniser else "")
        busy = bool(pending or not (session.recogniser or session.failure))
        folders = {
            each: f"Folder “{Path(each).name}”"
            for each in (name, session.preferences.models)
            if each and each not in _SETS
        }
        titles = {**_SETS, **folders, "": "Another folder…"}
        self._names = list(titles)
        self.box.clear()
        self.box.addItems(titles.values())
        self.box.setCurrentIndex(self._names.index(name) if name else -1)
        self.box.setEnabled(not busy)
        self.note.setText("Getting them ready…" if busy else _ABOUT_SETS.get(name, name))
        self.download.setVisible(name == BUILTIN and not busy)


class SettingsPanel(QScrollArea):
    def __init__(self, session: Session, choice: ModelChoice) -> None:
        super().__init__()
        self._session = session
        self._showers: list[Callable[[], object]] = []
        self.controls: dict[str, QWidget] = {}
        self._column = parts.column(margin=14, spacing=5)

        self._section("Naming")
        self._choice("false_name_rate", "How often a stranger may get a name", _CARE)
        self._note("More care also leaves more of your own people unknown.")
        self._section("Models")
        self.models = ModelOptions(session, choice)
        self._column.addWidget(self.models)
        self._section("Picture")
        self._switch("trails", "Show trails")
        self._switch("landmarks", "Show landmarks and where heads point")
        self._switch("inspect", "Show how faces are tracked")
        self._switch("mirror", "Mirror webcams")
        self._switch("start_webcam", "Start the webcam with the window")
        self._choice("theme", "Look", _THEMES)
        self._section("Finding faces")
        self._choice("min_face", "Smallest face", _SIZES)
        self._choice("detect_every", "Search for new faces", _INTERVALS)
        self._switch("liveness", "Mark photos held up to a camera")
        self._section("For the curious")
        self._switch("flow", "Follow faces between searches")
        self._switch("kalman", "Predict and smooth their motion")
        self._choice("detector", "Face finder", _DETECTORS)
        self._choice("matcher", "Whose name to consider", _MATCHERS)
        self._column.addSpacing(12)
        self.reset = parts.button("Restore the defaults", self._reset)
        self._column.addWidget(self.reset)
        self._column.addStretch()

        content = QWidget()
        content.setLayout(self._column)
        self.setWidget(content)
        content.setAutoFillBackground(False)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        watch(self, session.preferences_changed, self._show)
        self._show()

    def _section(self, title: str) -> None:
        self._column.addSpacing(12 * bool(self.controls))
        self._column.addWidget(parts.heading(title, 1.05))

    def _note(self, text: str) -> None:
        self._column.addWidget(parts.label(text, "muted", wrap=True))

    def _switch(self, key: str, text: str) -> None:
        box = self.controls[key] = QCheckBox(text)
        box.clicked.connect(lambda checked: self._set(key, checked))
        self._showers.append(lambda: box.setChecked(bool(self._get(key))))
        self._column.addWidget(box)

    def _choice(self, key: str, text: str, options: Mapping[str, object]) -> None:
        box = self.controls[key] = parts.Options(text, options)
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        values = list(options.values())

        def show() -> None:
            if (value := self._get(key)) not in values:
                values.append(value)
                box.addItem(str(value))
            box.setCurrentIndex(values.index(value))

        box.activated.connect(lambda index: self._set(key, values[index]))
        self._showers.append(show)
        self._column.addWidget(parts.label(text, wrap=True))
        self._column.addWidget(box)

    def _get(self, key: str) -> object:
        preferences = self._session.preferences
        return getattr(
            preferences if key in Preferences.model_fields else preferences.tracking, key
        )

    def _set(self, key: str, value: Any) -> None:
        if key in Preferences.model_fields:
            self._session.prefer(**{key: value})
        else:
            self._session.prefer(
                tracking=replace(self._session.preferences.tracking, **{key: value})
            )

    def _reset(self) -> None:
        keys = ["tracking", *(key for key in self.controls if key in Preferences.model_fields)]
        self._session.prefer(**{key: getattr(Preferences(), key) for key in keys})

    def _show(self) -> None:
        for show in self._showers:
            show()
