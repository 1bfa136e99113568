import shutil

import pytest

from facetrail.storage.backup import back_up
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
from storage.inspection import alter, files

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "command",
    [
        "enroll {people}",
        "people",
        "rename A B",
        "forget A",
        "identify {photo}",
        "replay {clip}",
        "serve {clip} --port 0",
        "sightings",
        "index {clip}",
        "index {clip} --remove",
        "search {photo}",
        "visitors",
        "blur {clip} --out out.mp4 --keep A",
        "evaluate {truth}",
        "backup new.zip",
        "restore {backup} --replace",
    ],
)
def test_it_is_refused_untouched(command, launcher, enrolled, home, samples, moment, tmp_path):
    paths = {
        "people": samples / "people",
        "photo": samples / "people" / "ORL 5" / "1.jpg",
        "clip": moment,
        "truth": shutil.copytree(samples / "doorbell", tmp_path / "clips" / "doorbell"),
        "backup": tmp_path / "backup.zip",
    }
    back_up(home, paths["backup"])
    alter(home / STORE_FILE, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = files(home)
    done = launcher.run(*(word.format(**paths) for word in command.split()))
    assert (done.code, len(done.errors.splitlines())) == (1, 1), done.errors
    assert "upgrade facetrail" in done.errors
    assert files(home) == before
