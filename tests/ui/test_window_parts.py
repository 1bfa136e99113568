"""Widgets follow a model's signals only while they exist."""

import gc

from PyQt6 import sip
from PyQt6.QtWidgets import QLabel

from facetrail_ui.core.signals import Signal
from facetrail_ui.widgets.parts import watch


def label_of(signal):
    label = QLabel()
    watch(label, signal, lambda text: label.setText(text))
    return label


def test_a_deleted_widget_hears_no_more(qtbot):
    signal = Signal()
    gone, kept = label_of(signal), label_of(signal)
    sip.delete(gone)
    for text in "one", "two":
        signal.emit(text)
    assert kept.text() == "two"


def test_a_widget_and_its_model_may_be_collected_together(qtbot):
    with qtbot.captureExceptions() as errors:
        signal = Signal()
        label = label_of(signal)
        label.model, signal.view = signal, label
        del signal, label
        gc.collect()
    assert not errors
