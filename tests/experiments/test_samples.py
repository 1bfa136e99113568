"""Reading a study's photos from folders and tables."""

from collections import Counter

import pytest

from facetrail.core.errors import InputError
from facetrail.experiments.choices import Experiment, Half
from facetrail.experiments.face_sets import files_digest, open_set
from facetrail.experiments.samples import Subset, read_samples
from facetrail.experiments.workbench import Cache

TABLE = """path,person,condition,experiment
Ann/0.jpg,Ann,gallery,
Ann/1.jpg,Ann,dim light,illumination
Bob/0.jpg,Bob,gallery,
Bob/1.jpg,Bob,dim light,illumination
Bob/2.jpg,Bob,,
"""


@pytest.fixture
def folder(tmp_path):
    for name, count in {"Ann": 2, "Bob": 6, "Cy": 1, "Di": 3, "Ed": 2}.items():
        (tmp_path / name).mkdir()
        for number in range(count):
            (tmp_path / name / f"{number}.jpg").touch()
    return tmp_path


def owners(samples):
    return Counter(sample.person for sample in samples)


def from_table(folder, text):
    (folder / "list.csv").write_text(text, encoding="utf-8", newline="")
    return read_samples(folder / "list.csv", Subset(), 2)


def test_halves_share_nobody(folder):
    assert set(owners(read_samples(folder, Subset(Half.EVEN), 1))) == {"Ann", "Cy", "Ed"}
    assert set(owners(read_samples(folder, Subset(Half.ODD), 1))) == {"Bob", "Di"}


def test_a_person_with_one_photo_is_named_and_left_out(folder, caplog):
    samples = read_samples(folder, Subset(people=3, photos=3), 2)
    assert owners(samples) == {"Ann": 2, "Bob": 3, "Di": 3}
    assert "Left out Cy: one photo" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n").replace("/", "\\"),
        "My photos\n\n" + TABLE.replace(",", ";") + ";;;\n",
        TABLE.replace("1.jpg,Bob,dim light,illumination", "1.jpg, BOB ,Dim  Light,Illumination"),
        TABLE.replace("gallery", "Neutral") + "Bob/2.jpg,Bob,,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, text):
    clean = from_table(folder, TABLE)
    assert (clean[1].condition, clean[1].experiment) == ("dim light", Experiment.ILLUMINATION)
    assert from_table(folder, text) == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Bob/9.jpg,Bob,,", r"line 7: there is no file .*9\.jpg"),
        ("Bob/2.jpg,Ann,,", "line 7: .* already listed"),
        ("Bob/3.jpg,Bob,hat,hats", "line 7: experiment is"),
    ],
)
def test_a_bad_row_is_named(folder, row, message):
    with pytest.raises(InputError, match=message):
        from_table(folder, TABLE + row)


@pytest.mark.slow
def test_yale_b_falls_into_its_published_subsets(face_set):
    samples = read_samples(face_set("yaleb"), Subset(), 2)
    first = Counter(sample.condition for sample in samples if sample.person == "yaleB01")
    assert first == {"gallery": 7, "subset 2": 12, "subset 3": 12, "subset 4": 14, "subset 5": 19}


@pytest.mark.parametrize(
    ("name", "cropped"), [("yaleb", True), ("pie", True), ("orl", False), ("pointing04", False)]
)
@pytest.mark.slow
def test_a_cropped_set_is_known_by_its_look(face_set, name, cropped):
    samples = read_samples(face_set(name), Subset(people=6, photos=6), 2)
    assert open_set(face_set(name), samples, None, 2, lambda items, _: items).cropped == cropped


def test_the_cache_follows_its_files_and_survives_damage(folder):
    cache, photo, calls = Cache(folder / "cache"), folder / "Ann" / "0.jpg", []

    def value():
        key = "test", files_digest([photo])
        return cache.arrays(key, lambda: calls.append(1) or {"count": len(calls)})["count"]

    assert [value(), value()] == [1, 1]
    next((folder / "cache").iterdir()).write_bytes(b"PK\x03\x04")
    assert value() == 2
    photo.write_bytes(b"edited")
    assert [value(), value()] == [3, 3]
