import os
import shutil
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from facetrail import Gallery
from facetrail.core.errors import SourceError
from facetrail.history.clips import write_clip
from facetrail.history.enroller import Enroller
from facetrail.history.matching import History
from facetrail.indexing import parts
from facetrail.recognition.identifier import Identifier
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sightings
from servers import encode, ffmpeg, wait_for
from storage.made_up import view


@pytest.fixture(scope="module")
def small_clip(samples, tmp_path_factory):
    """ORL 8 and a stranger, in 4 s."""
    target = tmp_path_factory.mktemp("clip") / "door.mp4"
    return encode(samples / "doorbell/video.mp4", target, "-r", "12.5", "-g", "6")


@pytest.fixture
def clip(small_clip, tmp_path):
    return shutil.copy(small_clip, tmp_path / "door.mp4")


@pytest.fixture
def enrol(gallery, cnn_models, samples):
    photos = sorted((samples / "people/ORL 8").iterdir())
    return lambda: Enroller(cnn_models, gallery).enrol_files("ORL 8", photos)


def stored(gallery):
    return list(Sightings(gallery.database).recorded())


def names(gallery):
    return sorted(sighting.name or "" for sighting in stored(gallery))


def test_each_visit_is_stored_once_and_never_expires(gallery, index, clip, enrol):
    enrol()
    (first,), (second,) = index(gallery, clip), index(gallery, clip)
    assert (first.indexed, first.sightings, second.indexed) == (True, 2, False)
    Sightings(gallery.database).purge(now=4e9)
    assert names(gallery) == ["", "ORL 8"]
    assert all(s.source == str(clip) and 0 <= s.started < s.ended < 4.2 for s in stored(gallery))


def test_a_moved_file_keeps_its_sightings(gallery, index, clip):
    index(gallery, clip)
    ids, moved = [s.id for s in stored(gallery)], clip.rename(clip.with_name("현관 é.mp4"))
    os.utime(moved, (0, 0))
    assert not index(gallery, moved)[0].indexed
    assert [(s.id, s.source) for s in stored(gallery)] == [(key, str(moved)) for key in ids]


@pytest.mark.parametrize("order", [1, -1])
def test_a_reused_name_keeps_the_old_sightings_until_their_file_turns_up(
    gallery, index, clip, tmp_path, order
):
    index(gallery, clip)
    old, rotated = stored(gallery), clip.rename(clip.with_name("door.1.mp4"))
    encode(rotated, clip, "-vf", "hflip", "-t", "2")
    if order == 1:
        index(gallery, clip)
        assert stored(gallery)[:2] == old and len(stored(gallery)) == 3
        with pytest.raises(SourceError, match="has changed"):
            write_clip(old[0], Recordings(gallery.database), tmp_path)
    assert not index(gallery, rotated, clip)[0].indexed
    assert [s.id for s in stored(gallery) if s.source == str(rotated)] == [s.id for s in old]
    assert len(stored(gallery)) == 3


def grow(whole, path, seconds):
    """A recorder finishes the file, and so rewrites its header, after this much."""
    ffmpeg("-y", "-i", whole, "-c", "copy", "-t", str(seconds), path)
    return path


def spans(gallery):
    return [time for each in stored(gallery) for time in (each.started, each.ended)]


@pytest.mark.parametrize(
    "suffix", [".ts", *(pytest.param(s, marks=pytest.mark.slow) for s in (".mp4", ".mkv", ".avi"))]
)
def test_a_grown_file_s_sightings_are_extended(gallery, index, clip, tmp_path, suffix, enrol):
    enrol()
    path = grow(clip, tmp_path / f"growing{suffix}", 1.8)
    index(gallery, path)
    (first,) = stored(gallery)
    Sightings(gallery.database).correct(first.id, None)
    grow(clip, path, 9)
    assert write_clip(first, Recordings(gallery.database), tmp_path).exists()
    assert index(gallery, path)[0].sightings == 1
    longer, _ = stored(gallery)
    assert longer == replace(first, ended=longer.ended, name=None, score=None)
    with Gallery(tmp_path / "at once") as other:
        index(other, path)
        assert spans(gallery) == pytest.approx(spans(other), abs=0.1)


def test_only_the_end_of_a_long_file_is_tracked_again(gallery, index, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_LENGTH", 1.3)
    index(gallery, path := grow(clip, tmp_path / "growing.mp4", 3))
    before, begun = stored(gallery), []
    index(gallery, grow(clip, path, 9), before=lambda part: begun.append(part.number))
    assert begun == [1, 2] and {s.id for s in before} <= {s.id for s in stored(gallery)}
    assert sum(s.started <= 2.8 <= s.ended for s in stored(gallery)) == 2


def test_a_forgotten_face_does_not_return_with_a_grown_file(gallery, index, clip, tmp_path, enrol):
    enrol()
    index(gallery, path := grow(clip, tmp_path / "growing.ts", 3.5))
    gallery.forget("ORL 8")
    (stranger,) = stored(gallery)
    assert index(gallery, grow(clip, path, 9))[0].indexed
    assert [sighting.id for sighting in stored(gallery)] == [stranger.id]


@pytest.mark.slow
def test_better_models_redo_a_file_and_keep_the_user_s_word(
    gallery, index, clip, builtin_models, cnn_models, enrol
):
    index(gallery, clip, models=builtin_models)
    known, stranger = stored(gallery)
    Enroller(builtin_models, gallery).name_sighting(stranger.id, "Guest")
    with gallery.database.writing() as db:  # the weak set's mistakes: a wrong name, a false face
        db.execute("UPDATE sightings SET person_id = 1 WHERE id = ?", (known.id,))
        db.execute(
            "INSERT INTO sightings (visit, recording_id, source, started, ended, grade) "
            "VALUES ('false', 1, '', 0, 1, 0)"
        )
    enrol()
    assert index(gallery, clip)[0].indexed
    after = stored(gallery)
    assert [(s.id, s.name) for s in after] == [(known.id, "ORL 8"), (stranger.id, "Guest")]
    for models in builtin_models, cnn_models:
        assert not index(gallery, clip, models=models)[0].indexed


def test_a_long_file_resumes_at_the_part_where_it_stopped(gallery, index, clip, monkeypatch):
    monkeypatch.setattr(parts, "PART_LENGTH", 1.3)
    begun = []

    def stop_at_the_third(part):
        if part.number == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(gallery, clip, before=stop_at_the_third)
    before = stored(gallery)
    assert before and max(sighting.ended for sighting in before) < 2.6
    index(gallery, clip, before=lambda part: begun.append(part.number))
    later = [sighting for sighting in stored(gallery) if sighting not in before]
    assert begun == [2]
    assert [sighting.started for sighting in later] == pytest.approx([2.7, 2.7], abs=0.2)


def test_two_runs_at_once_store_a_file_once(gallery, index, clip):
    (slower,) = index(gallery, clip, before=lambda part: index(gallery, clip))
    assert not slower.indexed and len(stored(gallery)) == 2


def test_someone_enrolled_while_a_file_is_tracked_is_named_in_it(gallery, index, clip, enrol):
    index(gallery, clip, before=lambda part: enrol())
    assert names(gallery) == ["", "ORL 8"]


def test_a_name_forgotten_while_a_file_is_tracked_stays_gone(gallery, index, clip, enrol):
    enrol()
    index(gallery, clip, before=lambda part: gallery.forget("ORL 8"))
    assert not gallery.people() and names(gallery) == [""]


def test_a_name_merged_while_a_file_is_tracked_is_stored_as_the_new(gallery, index, clip, enrol):
    enrol()
    gallery.add("Ann", [view(1)])
    index(gallery, clip, before=lambda part: gallery.rename("ORL 8", "Ann", merge=True))
    assert names(gallery) == ["", "Ann"]


@pytest.mark.slow
def test_broken_files_are_passed_and_listed_and_remove_erases(facetrail, gallery, clip, shared):
    folder = clip.parent
    (folder / "a empty.mp4").touch()
    (folder / "a text.MKV").write_text("no video")
    (folder / os.fsdecode(b"caf\xe9.mp4")).write_bytes(clip.read_bytes())
    (folder / "._door.mp4").write_text("litter")
    (folder / "notes.txt").write_text("no video either")
    whole = encode(clip, folder / "short.mkv").read_bytes()
    (folder / "short.mkv").write_bytes(whole[: len(whole) // 2])
    done = facetrail("index", ".", "door.mp4", "gone.mp4", "--models", shared / "models")
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("Indexed 2 files")
    causes = [
        "Left out notes.txt",
        "short.mkv is cut short",
        "is empty",
        "not a video",
        "not UTF-8",
        "does not exist",
    ]
    assert len(done.stderr.splitlines()) == len(causes), done.stderr
    assert all(cause in line for cause, line in zip(causes, done.stderr.splitlines(), strict=True))

    assert facetrail("index", "--remove", "door.mp4").returncode == 0
    assert {sighting.source for sighting in stored(gallery)} == {str(folder / "short.mkv")}
    assert clip.exists() and b"door.mp4" not in gallery.database.path.read_bytes()


def workers_of(process):
    return [child for child in process.children() if "spawn_main" in " ".join(child.cmdline())]


@pytest.mark.slow
def test_a_crash_fails_one_file_and_a_kill_loses_and_repeats_nothing(gallery, index, clip, shared):
    files = [shutil.copy(clip, clip.with_name(f"{number}.mp4")) for number in range(12)]
    options = "--workers", "1", "--models", shared / "models"
    command = [sys.executable, "-m", "facetrail", "index", *files, *options]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith(str(files[0]))
        workers_of(process)[0].kill()
        assert process.stdout.readline().endswith("2 sightings\n")
        (worker,) = workers_of(process)
        process.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert 4 <= len(stored(gallery)) < 24
    index(gallery, *files)
    assert sorted(s.source for s in stored(gallery)) == sorted(map(str, files * 2))


def test_a_vector_pools_the_stored_views_and_can_be_made_again(gallery, index, samples, cnn_models):
    index(gallery, samples / "doorbell/video.mp4")
    vectors = "SELECT * FROM sighting_vectors ORDER BY sighting_id"
    with gallery.database.writing() as db:
        assert db.execute("SELECT count(*) FROM sighting_other_views").fetchone()[0] >= 2
        before = db.execute(vectors).fetchall()
        db.execute("DELETE FROM sighting_vectors")
    list(History(gallery.database, Identifier(cnn_models)).blocks())
    with gallery.database.reading() as db:
        assert db.execute(vectors).fetchall() == before
