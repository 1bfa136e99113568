"""How soon the window's library answers, on synthetic stores of 100,000 sightings."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from PyQt6.QtWidgets import QApplication

import stores
from common import print_markdown
from facetrail import Gallery, load_models
from facetrail_ui.display import start_qt

RUNS = 5
TWO_HOURS = 7200  # s
FILMED = 3600  # sightings in two hours: two faces in each shot of four seconds
SHAPES = {"Cameras": 0, "2,000 videos": 2000, "28 videos of two hours": 28}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sightings", type=int, default=100_000)
    count = parser.parse_args().sightings
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = start_qt()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        os.environ["FACETRAIL_HOME"] = scratch
        stores.fill(home, -(-count // stores.SIGHTINGS))
        headings = "Sightings from", "Videos", "A frequent person", "A rare one", "A search in vain"
        print_markdown(headings, rows(application, home))
    print("\nMilliseconds of CPU time, on all threads, until the list is painted; median of five.")


def rows(application: QApplication, home: Path) -> Iterator[list[str]]:
    from facetrail_ui.app import open_window

    for shape, files in SHAPES.items():
        spread(home, files)
        window = open_window([], lambda: load_models(stores.MODELS), 1, list)
        session, panel = window.session, window.library
        wait(application, lambda session=session: session.recogniser and session.roster.people)
        session.prefer(library=True)
        questions = [(None, ""), ("1", ""), ("2", ""), ("1", "nowhere")]
        figures = []
        for question in questions:
            times = []
            for _ in range(RUNS):
                wait(application, lambda panel=panel: not panel.library.loading)
                start = time.process_time()
                panel.library.show(*question)
                wait(application, lambda panel=panel: not panel.library.loading)
                panel.repaint()
                times.append(time.process_time() - start)
            figures.append(f"{statistics.median(times) * 1000:.0f}")
        window.close()
        yield [shape, *figures]


def spread(home: Path, files: int) -> None:
    """Give person 1 a third of the sightings and person 2 five, and share all among the files."""
    with Gallery(home) as gallery, gallery.database.writing() as db:
        (count,) = db.execute("SELECT count(*) FROM sightings").fetchone()
        query = "UPDATE sightings SET recording_id = NULL, started = ?1 - id, ended = ?1 - id + 1"
        db.execute(query, [time.time()])
        db.execute("DELETE FROM recordings")
        db.execute("UPDATE sightings SET person_id = 1 WHERE id % 3 = 1 OR person_id = 2")
        db.execute("UPDATE sightings SET person_id = 2 WHERE id % ? = 0", [count // 5])
        for key in range(1, files + 1):
            path, each = home / f"{key:04}.mp4", -(-count // files)
            path.touch()
            query = "INSERT INTO recordings (id, path, fingerprint, parts) VALUES (?1, ?2, ?1, 0)"
            db.execute(query, (key, str(path)))
            db.execute(
                "UPDATE sightings SET recording_id = ?1, source = ?2, started = id % ?3 * ?4, "
                "ended = (id % ?3 + 2) * ?4 WHERE id > (?1 - 1) * ?3 AND id <= ?1 * ?3",
                (key, str(path), each, TWO_HOURS / FILMED),
            )


def wait(application: QApplication, condition: Callable[[], object]) -> None:
    while not condition():
        application.processEvents()
        time.sleep(0.005)


if __name__ == "__main__":
    main()
