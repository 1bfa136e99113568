"""Runs a window on a file whose pitch tells its time, and prints what a sound server was sent.

Qt connects to one sound server in a process's life, so this is a program of its own.
"""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from facetrail import load_models
from facetrail.cameras.sources import Clip
from facetrail_ui.app import open_window

LOWEST, RISE = 500.0, 100.0  # Hz at the start of the file, and more for each second
PICTURE_FROM = 1.0  # s into the sound
RATE, BLOCK = 24_000, 1200  # Hz, and the samples of one reading
PATIENCE = 90  # s
RUN = 10  # readings in a row


class Ear(threading.Thread):
    """Each reading is the time in the file that is heard, or None, and the time that is shown."""

    def __init__(self, feed):
        super().__init__(daemon=True)
        self.feed, self.readings = feed, []
        command = f"parec -d room.monitor --format=s16le --channels=1 --rate={RATE}"
        self.process = subprocess.Popen([*command.split(), "--latency-msec=20"], stdout=-1)
        self.start()

    def run(self):
        while len(block := self.process.stdout.read(2 * BLOCK)) == 2 * BLOCK:
            samples = np.frombuffer(block, "<i2") * np.hanning(BLOCK)
            pitch = np.abs(np.fft.rfft(samples, 4 * RATE)).argmax() / 4
            heard = (pitch - LOWEST) / RISE - PICTURE_FROM if samples.std() > 100 else None
            self.readings.append((heard, self.feed.position))


def wait(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        QTest.qWait(10)


def listen(window, within):
    """The sound's lead over the picture at each stage, once that has held for a while."""
    feed, ear, leads = window.session.file, Ear(window.session.file), {}

    def until(good):
        def held():
            if feed.ended:  # under load, the picture may not have kept its pace so far
                feed.play()
            return len(ear.readings) >= RUN and all(good(*each) for each in ear.readings[-RUN:])

        ear.readings.clear()
        wait(held)
        return ear.readings[-RUN:]

    def in_step(stage):
        readings = until(lambda heard, shown: heard and abs(heard - shown) < within * feed.speed)
        leads[stage] = np.median([heard - shown for heard, shown in readings]) / feed.speed

    def silent():
        until(lambda heard, _: heard is None)

    try:
        feed.play()
        in_step("play")
        feed.play(False)
        silent()
        feed.play()
        in_step("after a pause")
        for target in (40.0, 10.0):
            feed.seek(target)
            wait(lambda target=target: 0 <= feed.position - target < 5)
            in_step(f"after a seek to {target:g} s")
        for speed in (2.0, 0.5, 1.0):
            feed.set_speed(speed)
            in_step(f"at {speed:g} times")
        QTest.mouseClick(window.stage.transport.mute, Qt.MouseButton.LeftButton)
        silent()
        assert feed.playing and window.session.preferences.muted
        QTest.mouseClick(window.stage.transport.mute, Qt.MouseButton.LeftButton)
        in_step("after a mute")
        window.commands.close_source.trigger()
        silent()
    finally:
        ear.process.kill()
    return leads


def main(video, within):
    application = QApplication([])
    window = open_window([Clip(Path(video))], lambda: load_models("builtin"), 1, list)
    feed, notices = window.session.file, []
    window.session.notices.connect(notices.append)
    wait(lambda: feed.cast.settled and feed.position)
    mute = window.stage.transport.mute.isVisible()
    leads = listen(window, float(within)) if mute else None
    print(json.dumps({"leads": leads, "notices": [notice.text for notice in notices]}))
    window.close()
    application.quit()


if __name__ == "__main__":
    main(*sys.argv[1:])
