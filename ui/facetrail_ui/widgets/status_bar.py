"""Frame rate and delay, the job that is running, and the models and device in use."""

from pathlib import Path

from PyQt6.QtWidgets import QProgressBar, QStatusBar, QWidget

from facetrail.core.settings import DetectorKind
from facetrail.core.wording import counted
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.session import Session
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.parts import watch

_SETS = {"builtin": "Built-in models", "pretrained": "Pretrained models"}


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.pace, self.job, self.engine = (parts.label(role="muted") for _ in range(3))
        self.pace.setMinimumWidth(1)
        self.pace.setToolTip("Delay is the time from decoding a frame to painting it")
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedWidth(110)
        self.progress.setAccessibleName("Progress")
        self.cancel = parts.icon_button(
            "close", "Cancel", lambda: session.jobs.running[-1].cancel()
        )
        self.cancel.setStyleSheet("QToolButton { padding: 0; }")
        items = self.pace, parts.STRETCH, self.job, self.progress, self.cancel, self.engine
        whole = QWidget()
        whole.setLayout(parts.row(*items, margin=(10, 0, 10, 0)))
        whole.setMinimumHeight(22)
        self.addPermanentWidget(whole, 1)
        self.setSizeGripEnabled(False)
        for signal in (session.ticked, session.jobs.changed, session.engine_changed):
            watch(self, signal, self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.pace.setText(self._pace())
        self.engine.setText(self._engine())
        jobs = self._session.jobs.running
        for part in (self.job, self.progress, self.cancel):
            part.setVisible(bool(jobs))
        if jobs:
            share = jobs[-1].progress
            self.job.setText(jobs[-1].title + (f" and {len(jobs) - 1} more" if jobs[1:] else ""))
            self.progress.setMaximum(0 if share is None else 1000)
            self.progress.setValue(round((share or 0) * 1000))

    def _pace(self) -> str:
        feed = self._session.selected
        if feed is None or feed.shot is None or feed.trouble:
            return ""
        frame, reading = feed.shot.result.frame, feed.meter.reading()
        faces = "faces hidden" if feed.hiding else counted(len(feed.shot.marks), "face")
        facts = [f"{frame.width}×{frame.height}", faces]
        if isinstance(feed, FileFeed) and not feed.playing:
            facts.append(f"paused at frame {frame.number}")
        elif reading:
            facts += [f"{reading[0]:.0f} frames a second", f"{reading[1] * 1000:.0f} ms delay"]
        return "  ·  ".join(facts)

    def _engine(self) -> str:
        session = self._session
        if session.recogniser is None:
            return "No models" if session.failure else "Loading the models…"
        models = session.recogniser.models
        classic = session.preferences.tracking.detector is DetectorKind.VIOLA_JONES
        detector = "YuNet" if models.yunet and not classic else "Viola-Jones"
        name = _SETS.get(models.name) or f"Models from “{Path(models.name).name}”"
        return f"{name}  ·  {detector}  ·  {models.device.upper()}"
