"""`replay` and `blur` on several videos, and `blur` on a master. The video is synthetic."""

import csv
import json
import shutil
from collections import defaultdict
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import facetrail as api
from facetrail.core.frame import plane_pixels
from facetrail.evaluation.truth import read_truth
from facetrail.library.casts import cast_of, shared_cast
from facetrail.media.outputs import places_in, with_suffixes
from facetrail.recognition.identifier import Identifier
from servers import ffmpeg

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def rushes(samples, tmp_path_factory):
    """The two shots of `cut` under one name, with the truth of each one's first frame."""
    folder, truth = tmp_path_factory.mktemp("shoot") / "in", read_truth(samples / "cut/gt.txt")
    shots = {}
    for card, first in ("a", 51), ("b", 126):
        (folder / card).mkdir(parents=True)
        cut = f"trim=start_frame={first - 1}:end_frame={first + 19},setpts=PTS-STARTPTS"
        ffmpeg("-i", samples / "cut/video.mp4", "-vf", cut, "-an", folder / card / "clip.mp4")
        shots[f"{card}/clip.mp4"] = {each.id: each.box for each in truth.frames[first]}
    (both,) = set.intersection(*map(set, shots.values()))
    return folder, shots, both


@pytest.fixture
def run(facetrail, rushes, shared, tmp_path):
    shutil.copytree(rushes[0], tmp_path / "in")
    return lambda *words: facetrail(*words, "--models", shared / "models")


def ids_by_person(shots, folder):
    ids = defaultdict(set)
    for name, people in shots.items():
        lines = (folder / name).with_suffix(".jsonl").read_text().splitlines()
        for person, box in people.items():
            faces = json.loads(lines[0])["faces"]
            ids[person].add(max(faces, key=lambda face: box.iou(type(box)(*face["box"])))["id"])
    return ids


def first_frame(path):
    with api.VideoFile(path) as video:
        return next(iter(video))


@slow
def test_a_stranger_has_one_id_which_blur_keeps(run, rushes, tmp_path):
    _, shots, both = rushes
    (tmp_path / "in/bad.mp4").write_text("no video")
    done = run("replay", "in", "--csv", "all.csv", "--jsonl", "tracks", "--edit", "all.edl")
    assert done.returncode == 1 and "bad.mp4 is not a video" in done.stderr
    ids = ids_by_person(shots, tmp_path / "tracks")
    assert {len(own) for own in ids.values()} == {1} and len(set.union(*ids.values())) == len(ids)
    (kept,) = ids[both]
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert list(rows[0])[:5] == ["id", "name", "start", "end", "seconds"]
    files = {Path(row["file"]) for row in rows if row["id"] == str(kept)}
    assert files == {Path("in", name) for name in shots}
    assert (tmp_path / "all.edl").read_text().count("FROM CLIP NAME") == len(rows)

    # In another order, and without the bad file.
    files = [f"in/{name}" for name in reversed(shots)]
    done = run("blur", *files, "--out", "out", "--keep", kept, "--colour", "black")
    assert done.returncode == 0, done.stderr
    for name, people in shots.items():
        frame = first_frame(tmp_path / "out" / name)
        hidden = {
            who
            for who, box in people.items()
            if frame.bgr()[*map(round, box.centre[::-1])].max() < 16
        }
        assert hidden == set(people) - {both}


@slow
def test_each_video_has_the_timeline_that_it_has_alone(rushes, cnn_models, samples):
    paths = [*sorted(rushes[0].rglob("*.mp4")), samples / "doorbell/video.mp4"]
    with api.Gallery() as gallery:
        cast = cast_of(paths, cnn_models, gallery, threads=2)
        for path in paths:
            alone = api.timeline(path, cnn_models, gallery, threads=1)
            assert repr([*cast[path].timeline.frames()]) == repr([*alone.frames()])


@slow
def test_names_and_decisions_hold_across_videos(rushes, cnn_models):
    one, other = (api.timeline(path, cnn_models) for path in sorted(rushes[0].rglob("*.mp4")))
    identifier = Identifier(cnn_models, None)

    def returning(*timelines):
        first, second = (set(each.shared.values()) for each in shared_cast(timelines, identifier))
        return first & second

    ((id, _),) = returning(one, other)
    (there,) = shared_cast([one, other], identifier)[1].own_ids([id])
    assert returning(one.named(id, "Ann"), other) == {(id, "Ann")}
    assert returning(one.named(id, "Ann"), other.named(there, "Bea")) == set()
    assert (
        returning(one.named(id, "Ann"), other.named(there, "Ann").not_this_person(there)) == set()
    )
    unlike = next(each.id for each in other.subjects if each.id != there)
    assert returning(one.named(id, "Ann"), other.named(unlike, "ann")) == {(id, "Ann")}


@slow
def test_each_video_gets_its_own_files_and_can_be_saved(run, tmp_path, cnn_models):
    folders = "--out", "o", "--subtitles", "in", "--cast", "o", "--mot", "o"
    done = run("replay", "in", "in/a/clip.mp4", "--save", *folders)
    assert (done.returncode, done.stderr) == (0, "")
    assert sum("2 videos" in line for line in done.stdout.splitlines()) == 1
    for card in "ab":
        assert {path.name for path in (tmp_path / "o" / card).iterdir()} == {
            f"clip.{suffix}" for suffix in ("mp4", "png", "txt")
        }
        assert "unknown (id " in (tmp_path / "in" / card / "clip.srt").read_text()
    assert run("replay", "in").stdout == done.stdout


@slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("replay in --out a.mp4", "names a folder"),
        ("replay in --out in/a", "lies in"),
        ("replay in --csv in/b/clip.mp4", "is an input"),
        ("replay in --as-live", "one video at a time"),
        ("blur in/a/clip.mp4 in/b/clip.mp4 --out in", "is an input"),
        ("blur in --out out --only 1", "give their name"),
        ("blur in --out out --keep 1 99", "no id 99"),
    ],
)
def test_refusals(run, tmp_path, words, cause):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    done = run(*words.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1) and cause in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@slow
def test_a_master_and_its_matte_differ_from_the_source_in_the_same_places(run, samples, tmp_path):
    (tmp_path / "mixed").mkdir()
    shutil.copy(samples / "people/Grace Hopper/1.jpg", tmp_path / "mixed")
    options = "-t 0.2 -c:v prores -profile:v 3 -c:a pcm_s24le -timecode 10:00:00:00"
    ffmpeg(
        "-i",
        tmp_path / "in/a/clip.mp4",
        "-f",
        "lavfi",
        "-i",
        "sine",
        *options.split(),
        tmp_path / "mixed/a.mov",
    )
    for out, *more in ["covered", "--colour", "blue"], ["matte", "--style", "solid", "--matte"]:
        done = run("blur", "mixed", "--out", out, *more)
        assert (done.returncode, done.stderr) == (0, "") and "2 of 2 files" in done.stdout

    def opened(folder):
        with av.open(str(tmp_path / folder / "a.mov")) as file:
            picture, sound = file.streams.video[0], [each.codec.name for each in file.streams.audio]
            kind = (
                picture.profile,
                picture.format.name,
                picture.frames,
                picture.metadata["timecode"],
            )
            return kind, sound, plane_pixels(next(file.decode(picture)), 0).astype(int)

    (kind, sound, source), covered, matte = map(opened, ["mixed", "covered", "matte"])
    assert covered[:2] == (kind, sound) == (kind, ["pcm_s24le"]) and matte[:2] == (kind, [])
    clear, white = matte[2] <= 66, matte[2] >= 938
    assert 0.02 < white.mean() < 0.3 and (clear | white).mean() > 0.97
    assert abs(covered[2] - source)[clear].mean() < 0.5 and covered[2][white].std() < 2
    photo = cv2.imread(str(tmp_path / "matte/1.jpg"), cv2.IMREAD_UNCHANGED)
    assert photo.shape == cv2.imread(str(tmp_path / "mixed/1.jpg")).shape[:2]
    assert np.percentile(photo, [5, 95]).tolist() == [0, 255]


def test_results_keep_their_names_unless_those_meet(tmp_path):
    def places(*names):
        files = [tmp_path / name for name in names]
        found = with_suffixes(places_in(Path(), files, files), ".srt")
        return [path.as_posix() for path in found.values()]

    assert places("a/x.mov", "b/c/y.mov") == ["x.srt", "y.srt"]
    assert places("a/x.mov", "b/c/X.mov") == ["a/x.srt", "b/c/X.srt"]
    assert places("a/x.mov", "a/x.mp4") == ["x.mov.srt", "x.mp4.srt"]
