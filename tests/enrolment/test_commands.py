"""`enroll`, `people`, `rename`, `forget` and `identify`, with the built-in models."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from enrolment.scenes import EIGHT, EILEEN, FIVE, GRACE, PEOPLE, cell_of, photo, scene, video
from facetrail.cli.main import main
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery


@pytest.fixture
def run(monkeypatch, capsys, caplog, tmp_path):
    """Run a command in this process, which spares its start. Gives status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        caplog.clear()
        monkeypatch.setattr(sys, "argv", ["facetrail", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return stopped.value.code, out, [*caplog.messages, *err.splitlines()]

    return run


def counts(run):
    lines = map(json.loads, run("people", "--json")[1].splitlines())
    return {line["name"]: (line["photos"], line["corrections"]) for line in lines}


@pytest.mark.slow
def test_enrol_then_identify_past_a_bad_photo(facetrail, tmp_path):
    done = facetrail("enroll", "--name", "Zoë [b]", GRACE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Zoë [b]: 1 photo added\n", "")
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "a.jpg").write_text("not a photo")
    shutil.copy(GRACE, tmp_path / "new" / "b.JPG")
    shutil.copy(EILEEN, tmp_path / "new" / "c.jpg")
    Image.new("RGB", (200, 200)).save(tmp_path / "new" / "d.png")

    done = facetrail("identify", "new", "--json")
    grace, stranger, wall = map(json.loads, done.stdout.splitlines())
    (face,) = grace["faces"]
    assert (grace["path"], [*face], face["name"]) == (
        "new/b.JPG",
        ["box", "name", "score"],
        "Zoë [b]",
    )
    assert face["box"] == pytest.approx([171, 104, 190, 236], abs=45)
    assert [face["name"] for face in stranger["faces"]] == [None]
    assert stranger["faces"][0]["score"] < face["score"]
    assert wall == {"path": "new/d.png", "faces": []}
    assert done.returncode == 1
    assert done.stderr == "facetrail: new/a.jpg is not a photo in a format that can be read\n"


@pytest.mark.slow
def test_managing_people(run):
    assert run("enroll", PEOPLE)[0] == 0
    assert run("rename", "orl 5", "[red]Five")[:2] == (0, "Renamed ORL 5 to [red]Five\n")
    assert "[red]Five" in run("people")[1]
    assert "[red]Five" in run("identify", FIVE[0])[1]

    before = counts(run)
    status, _, (line,) = run("rename", "ORL 8", "[RED]five")
    assert (status, counts(run)) == (1, before)
    assert "--merge" in line
    assert run("rename", "ORL 8", "[RED]five", "--merge")[1] == "Merged ORL 8 into [red]Five\n"
    assert run("forget", "grace hopper")[1] == "Forgot Grace Hopper\n"
    assert counts(run) == {"Eileen Collins": (1, 0), "[red]Five": (len(FIVE + EIGHT), 0)}
    assert json.loads(run("identify", GRACE, "--json")[1])["faces"][0]["name"] is None


def test_with_nobody_enrolled(run):
    assert run("people")[:2] == (0, "")
    (face,) = json.loads(run("identify", GRACE, "--json")[1])["faces"]
    assert (face["name"], face["score"]) == (None, None)


def test_a_person_without_a_usable_photo_fails_the_run_but_not_the_others(run, tmp_path):
    photo(tmp_path / "people" / "Ann" / "group.png", FIVE[0], EIGHT[0])
    photo(tmp_path / "people" / "Bob" / "2024" / "a.png", FIVE[0])
    status, out, (line,) = run("enroll", "people")
    assert (status, out) == (1, "Bob: 1 photo added\n")
    assert line.startswith("Skipped: people/Ann/group.png shows 2 faces")


@pytest.mark.parametrize("source", ["group.png", "group.mp4"])
@pytest.mark.slow
def test_the_advice_on_a_group_works_as_printed(run, tmp_path, source):
    photo(tmp_path / "group.png", (FIVE[0], 240), EIGHT[0])
    video(tmp_path / "group.mp4", [scene((FIVE[0], 240), EIGHT[0])])
    _, _, (line,) = run("enroll", "--name", "Eight", source)
    second_choice = line.rpartition(" or ")[2].split()
    assert run("enroll", "--name", "Eight", source, *second_choice)[0] == 0
    faces = json.loads(run("identify", "group.png", "--json")[1])["faces"]
    assert {cell_of(face["box"]): face["name"] for face in faces} == {0: None, 1: "Eight"}


@pytest.mark.slow
def test_a_folder_of_named_photos_is_one_person_a_file_and_the_rest_is_listed(run, tmp_path):
    folder = tmp_path / "people"
    photo(folder / "Zoë" / "1.png", EIGHT[0])
    files = {"Ada.jpg": EILEEN, "Grace.png": GRACE, "zoë (2).JPG": EIGHT[1], "IMG_0012.jpg": GRACE}
    for name, source in files.items():
        Image.open(source).save(folder / name)
    for name in "notes.txt", "Bob.jxl", "Thumbs.db":
        (folder / name).write_text("not a photo")
    status, _, lines = run("enroll", "people")
    assert (status, counts(run)) == (0, {"Ada": (1, 0), "Grace": (1, 0), "Zoë": (2, 0)})
    assert [line.split()[2] for line in lines] == [
        f"people/{name}:" for name in ("Bob.jxl", "IMG_0012.jpg", "notes.txt")
    ]
    assert [line.split()[2] for line in run("identify", "people")[2]] == [
        f"people/{name}:" for name in ("Bob.jxl", "notes.txt")
    ]


@pytest.mark.slow
def test_different_people_under_one_name_are_refused_and_the_advice_works(run, shared, monkeypatch):
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    status, out, lines = run("enroll", "--name", "Ada", GRACE, EILEEN, FIVE[0], EIGHT[0])
    assert (status, out, counts(run), len(lines)) == (1, "", {}, 4)
    assert all("show different people" in line for line in lines)
    assert run("enroll", "--name", "Ada", GRACE, *lines[0].split()[-2:])[0] == 0


@pytest.mark.slow
def test_a_correction_can_name_the_right_person_and_be_undone(run):
    run("enroll", "--name", "Eileen", EILEEN, GRACE)
    assert run("enroll", "--not", "eileen", "--name", "Grace", GRACE)[0] == 0
    assert counts(run) == {"Eileen": (1, 1), "Grace": (1, 0)}
    assert json.loads(run("identify", GRACE, "--json")[1])["faces"][0]["name"] == "Grace"
    run("enroll", "--name", "Eileen", GRACE, "--box", "171,104,190,236")
    assert counts(run)["Eileen"] == (2, 0)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("enroll --name A missing.jpg", "missing.jpg does not exist"),
        ("enroll --name A empty.jpg", "empty.jpg is empty"),
        ("enroll --name A empty.mp4", "empty.mp4 is empty"),
        ("enroll --name A wall.png", "no face was found in wall.png"),
        ("enroll --name A nothing", "no photos in nothing"),
        ("enroll --name= wall.png", "name cannot be empty"),
        ("enroll wall.png", "--name"),
        ("enroll wall.png --box 1,2,3,4", "--name"),
        ("enroll nothing", "no subfolder"),
        ("enroll --name A wall.png --box 1,2,3", "LEFT,TOP,WIDTH,HEIGHT"),
        ("enroll --name A wall.png --box 1,2,nan,4", "LEFT,TOP,WIDTH,HEIGHT"),
        ("enroll --name A wall.png --box [10.5,20,80,80]", "no face in the box"),
        ("enroll --name A wall.png wall.png --box 1,2,3,4", "one photo or video"),
        ("enroll --name A wall.png --frame 1", "a photo, not a video"),
        ("enroll --name A clip.mp4 --box 1,2,3,4", "a frame has to be chosen"),
        ("enroll --name A clip.mp4 --frame 3", "frames 1 to 2, and no frame 3"),
        ("enroll --not A wall.png", "nobody named 'A'"),
        ("enroll --not A --name a wall.png", "the same person"),
        ("enroll --name A wall.png --models nothing", "no embedder.onnx"),
        ("identify missing.jpg", "missing.jpg"),
        ("identify nothing", "no photos in nothing"),
        ("rename A B", "nobody named 'A'"),
        ("forget A", "nobody named 'A'"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(run, tmp_path, command, cause):
    (tmp_path / "nothing").mkdir()
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "empty.mp4").touch()
    Image.new("RGB", (200, 200), "white").save(tmp_path / "wall.png")
    video(tmp_path / "clip.mp4", [scene(FIVE[0])], 2)
    status, out, (line,) = run(*command.split())
    assert (status, out, counts(run)) == (1, "", {})
    assert cause in line


@pytest.mark.slow
def test_a_killed_enrolment_leaves_whole_people_and_can_be_run_again(tmp_path, builtin_models):
    for number in range(8):
        shutil.copytree(PEOPLE / "ORL 8", tmp_path / "people" / f"Person {number}")
    command = [sys.executable, "-m", "facetrail", "enroll", tmp_path / "people"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        told = [process.stdout.readline() for _ in range(2)]
        process.kill()
    assert told[1].startswith(b"Person 1:")
    with Gallery() as gallery:
        assert len(gallery.people()) >= 2
        assert {person.photos for person in gallery.people()} == {len(EIGHT)}
        Enroller(builtin_models, gallery).enrol_folder(tmp_path / "people")
        assert [person.photos for person in gallery.people()] == [len(EIGHT)] * 8


@pytest.mark.slow
def test_enrolling_names_earlier_sightings(run, tmp_path):
    run("index", video(tmp_path / "hall.mp4", [scene((GRACE, 300))], 15))
    assert run("enroll", "--name", "Eileen", EILEEN)[1] == "Eileen: 1 photo added\n"
    _, out, _ = run("enroll", "--name", "Grace", GRACE)
    assert out == "Grace: 1 photo added, 1 earlier sighting named\n"
