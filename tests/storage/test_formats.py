"""A store of every format that was ever released. Never remake one: add the next beside it."""

import contextlib
import json
import re
import shutil
import sqlite3

import pytest

from facetrail import Gallery, PhotoIdentifier
from facetrail.history.search import Search
from facetrail.media.photos import read_photo
from facetrail.storage.backup import restore
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.formats import FORMAT_VERSION
from storage.inspection import tables

pytest.importorskip("starlette", reason="needs the serve extra")
from scripts.make_format_fixture import FORMATS, read_out


def schema(folder):
    """Without comments and layout."""
    with contextlib.closing(sqlite3.connect(folder / STORE_FILE)) as db:
        rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL")
        return {name: re.sub(r"--.*|\s", "", sql) for name, sql in rows}


@pytest.mark.parametrize("bring", [shutil.unpack_archive, restore])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_whole_and_works(version, bring, home, builtin_models, samples):
    bring(FORMATS / f"{version}.zip", home)
    with Gallery() as gallery:
        assert read_out(gallery) == json.loads((FORMATS / f"{version}.json").read_text())
        photo = read_photo(samples / "people" / "ORL 8" / "2.jpg")
        assert PhotoIdentifier(builtin_models, gallery).identify(photo)[0].name == "ORL 8"
        assert Search(builtin_models, gallery).by_name("ORL 8")
        gallery.forget("ORL 8")
    assert len(tables(home)["people"]) == 1


def test_the_schema_does_not_change_without_a_new_format(home, tmp_path):
    Gallery().close()
    shutil.unpack_archive(FORMATS / f"{FORMAT_VERSION}.zip", tmp_path)
    advice = "raise FORMAT_VERSION, convert older stores, and run scripts/make_format_fixture.py"
    assert schema(home) == schema(tmp_path), advice
    assert [name for name, rows in tables(tmp_path).items() if not rows] == []
