"""The window playing `street` (1080p): frame rate, delay from decoded frame to paint, and memory.

It uses the display if there is one, and otherwise Qt's offscreen platform, which paints the same.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
from PyQt6.QtWidgets import QApplication

from common import data_folder, enrol_six, print_markdown, video_of
from facetrail.cameras.sources import Clip
from facetrail.cli.options import open_models
from facetrail_ui.core.feed import Meter
from facetrail_ui.display import start_qt

SIZE = 1920, 1080  # points; maximised on a common screen
WARM_UP = 1.0  # s of video in which networks are compiled for the picture's size


class Paints(Meter):
    """Keeps every paint, where the status bar's meter keeps only the latest."""

    def __init__(self) -> None:
        super().__init__()
        self.log: list[tuple[float, float, float]] = []
        """The clock, the process's CPU time, and the delay."""

    def note(self, decoded_at: float) -> None:
        now = time.monotonic()
        self.log.append((now, time.process_time(), now - decoded_at))
        super().note(decoded_at)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loops", type=int, default=6, help="times that the clip plays on end")
    parser.add_argument("--models", default=str(data_folder() / "models"))
    arguments = parser.parse_args()
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as pool:  # so that enrolling does not count towards memory
            home = pool.submit(enrol_six, Path(scratch, "home"), arguments.models).result()
        os.environ["FACETRAIL_HOME"] = home
        clip = Path(scratch, "street.mp4")
        rate = repeat(video_of("street"), clip, arguments.loops)
        application = start_qt()
        rows = [
            {"The file is": state, **figures_of(rate, *play(application, clip, arguments.models))}
            for state in ("being analysed", "opened again")
        ]
    print_markdown(list(rows[0]), [list(row.values()) for row in rows])


def figures_of(
    rate: float, log: list[tuple[float, float, float]], picture: str, closing: float
) -> dict[str, str]:
    log = log[round(WARM_UP * rate) :]
    times, cpu, delays = zip(*log, strict=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "Picture on screen": picture,
        "Frames a second, in the file": f"{rate:.1f}",
        "Painted": f"{(len(log) - 1) / (times[-1] - times[0]):.1f}",
        "Median delay": f"{statistics.median(delays) * 1000:.0f} ms",
        "95th percentile": f"{statistics.quantiles(delays, n=20)[-1] * 1000:.0f} ms",
        "CPU a frame": f"{(cpu[-1] - cpu[0]) / (len(log) - 1) * 1000:.1f} ms",
        "Peak memory": f"{peak / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):.0f} MB",
        "Closing": f"{closing * 1000:.0f} ms",
    }


def repeat(source: Path, target: Path, loops: int) -> float:
    """Copy a clip's packets several times over, and return its frame rate."""
    with av.open(source) as reading, av.open(target, "w") as writing:
        stream = reading.streams.video[0]
        copy = writing.add_stream_from_template(stream)
        for loop in range(loops):
            reading.seek(0)
            for packet in reading.demux(stream):
                if packet.dts is not None:
                    packet.pts += loop * stream.duration
                    packet.dts += loop * stream.duration
                    packet.stream = copy
                    writing.mux(packet)
        return float(stream.average_rate)


def play(
    application: QApplication, clip: Path, models: str
) -> tuple[list[tuple[float, float, float]], str, float]:
    """The paints, the picture's size on screen, and the seconds that closing took."""
    from facetrail_ui.app import open_window

    window = open_window([Clip(clip)], lambda: open_models(models, 1))
    window.resize(*SIZE)
    session, feed = window.session, window.session.file
    feed.meter = paints = Paints()

    def quit_when_over() -> None:
        if (feed.ended and feed.cast.settled) or feed.trouble or session.failure:
            application.exit()

    session.ticked.connect(quit_when_over)
    application.exec()
    started = time.monotonic()
    window.close()
    closing = time.monotonic() - started
    if not feed.ended:
        sys.exit(session.failure or "The clip did not play to its end.")
    return paints.log, "{1}×{0}".format(*feed.shot.pixels.shape), closing


if __name__ == "__main__":
    main()
