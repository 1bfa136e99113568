"""What test_full_disk.py runs on a small file system of its own, which it really fills."""

import contextlib
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from facetrail.core.errors import StoreError
from facetrail.core.home import data_folder
from facetrail.core.times import DAY
from facetrail.library.gallery import Gallery
from facetrail.storage.backup import restore
from facetrail.storage.folder import RESERVE_FILE
from facetrail.storage.sightings import Sightings
from storage.inspection import on_disk, tables
from storage.made_up import see, vector, view


def fill_up():
    """As another program would, to the last block."""
    with contextlib.suppress(OSError), (data_folder().parent / "filler").open("ab", 0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(data_folder()).free == 0


def facetrail(*arguments):
    subprocess.run([sys.executable, "-m", "facetrail", *arguments], check=True)


def enrol(gallery):
    for number, name in enumerate(["Ann", "Bob"]):
        gallery.add(name, [view(number)], {"tag": [vector(number)]})


def filled_by_another_program():
    with Gallery() as gallery:
        enrol(gallery)
        for number in range(300):
            see(gallery, number, "Ann" if number % 3 else "Bob", side=60)
    held = set()
    for _ in range(5):  # opening borrows room, and must leave none of it to others
        fill_up()
        Gallery().close()
        held.add((data_folder() / RESERVE_FILE).stat().st_size)
    assert max(held) - min(held) <= 4096 < min(held)
    for command in ("people",), ("forget", "Ann"), ("backup", "saved.zip"):
        fill_up()
        facetrail(*command)
    assert vector(0) not in on_disk(data_folder()) and vector(1) in on_disk(data_folder())
    assert restore(Path("saved.zip"), Path("restored")).contents[:3] == (1, 1, 100)


def filled_by_the_store():
    with Gallery() as gallery:
        enrol(gallery)
        with pytest.raises(StoreError, match="the disk is full"):
            for count in itertools.count():
                see(gallery, count, side=100)
        assert count > 200
        sightings = Sightings(gallery.database)
        for oldest in 150, 300:  # it recovers again and again, whoever takes the room
            fill_up()
            while sightings.purge(oldest + 30 * DAY):
                fill_up()
            for number in range(count + oldest, count + oldest + 100):
                see(gallery, number, side=100)
        assert min(sighting.ended for sighting in sightings.find()) == 300
        gallery.forget("Ann")
    (data_folder().parent / "filler").unlink()
    assert len(tables(data_folder())["people"]) == 1


if __name__ == "__main__":
    globals()[sys.argv[1]]()
