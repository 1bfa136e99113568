import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from facetrail import Gallery, Settings
from facetrail.core.errors import SourceError, StoreError
from facetrail.library.enroller import Enroller
from facetrail.library.excerpts import write_clip
from facetrail.library.matching import History
from facetrail.pipeline.hindsight import Reading
from facetrail.recognition.identifier import Identifier
from facetrail.storage.folder import STORE_FILE
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sightings
from facetrail.timelines import pieces
from servers import encode, ffmpeg, wait_for
from storage.inspection import alter
from storage.made_up import decide, view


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
    decide(gallery, first.id, "ORL 8")
    grow(clip, path, 9)
    assert write_clip(first, Recordings(gallery.database), tmp_path).exists()
    assert index(gallery, path)[0].sightings == 2
    longer, _ = stored(gallery)
    assert longer == replace(first, ended=longer.ended, score=None)
    with Gallery(tmp_path / "at once") as other:
        index(other, path)
        assert spans(gallery) == pytest.approx(spans(other), abs=0.1)


@pytest.mark.slow
def test_only_the_end_of_a_long_file_is_tracked_again(gallery, index, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PART_LENGTH", 1.3)
    index(gallery, path := grow(clip, tmp_path / "growing.mp4", 3))
    before, begun = stored(gallery), []
    index(gallery, grow(clip, path, 9), before=lambda piece: begun.append(piece.part))
    assert begun == [1, 2] and {s.id for s in before} <= {s.id for s in stored(gallery)}
    assert sum(s.started <= 2.8 <= s.ended for s in stored(gallery)) == 2


@pytest.mark.slow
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
    enrol()
    assert index(gallery, clip)[0].indexed
    after = stored(gallery)
    assert [(s.id, s.name) for s in after] == [(known.id, "ORL 8"), (stranger.id, "Guest")]
    for models in builtin_models, cnn_models:
        assert not index(gallery, clip, models=models)[0].indexed


@pytest.mark.slow
def test_a_smallest_face_that_is_asked_for_is_searched_for_once(gallery, index, clip):
    index(gallery, clip, settings=Settings(min_face=300))
    small = Settings(min_face=20)
    assert not index(gallery, clip, settings=small, reading=Reading.KEY)[0].indexed
    assert index(gallery, clip, settings=small)[0].indexed
    assert len(stored(gallery)) == 2
    for settings in small, Settings():
        assert not index(gallery, clip, settings=settings)[0].indexed


def test_a_long_file_resumes_where_it_stopped_and_a_visit_spans_its_parts(
    gallery, index, clip, monkeypatch
):
    monkeypatch.setattr(pieces, "PART_LENGTH", 1.3)
    begun = []

    def stop_at_the_third(piece):
        if piece.part == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(gallery, clip, before=stop_at_the_third)
    index(gallery, clip, before=lambda piece: begun.append(piece.part))
    assert begun == [2] and len(stored(gallery)) == 2
    with Gallery(clip.parent / "in one part") as other:
        monkeypatch.undo()
        index(other, clip)
        assert spans(gallery) == pytest.approx(spans(other), abs=0.3)


@pytest.mark.slow
def test_a_file_that_is_removed_meanwhile_says_so(gallery, index, clip):
    with pytest.raises(StoreError, match="run index again"):
        index(gallery, clip, before=lambda part: Recordings(gallery.database).remove([clip]))


@pytest.mark.slow
def test_two_runs_at_once_store_a_file_once(gallery, index, clip):
    (slower,) = index(gallery, clip, before=lambda part: index(gallery, clip))
    assert not slower.indexed and len(stored(gallery)) == 2


@pytest.mark.slow
def test_someone_enrolled_while_a_file_is_tracked_is_named_in_it(gallery, index, clip, enrol):
    index(gallery, clip, before=lambda part: enrol())
    assert names(gallery) == ["", "ORL 8"]


@pytest.mark.slow
def test_a_name_forgotten_while_a_file_is_tracked_stays_gone(gallery, index, clip, enrol):
    enrol()
    index(gallery, clip, before=lambda part: gallery.forget("ORL 8"))
    assert not gallery.people() and not any(names(gallery))


@pytest.mark.slow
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
    return [child for child in process.children() if "workers.serve" in " ".join(child.cmdline())]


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


@pytest.mark.slow
def test_weaker_models_leave_a_grown_file_alone(gallery, index, clip, tmp_path, builtin_models):
    index(gallery, path := grow(clip, tmp_path / "growing.ts", 3))
    before = stored(gallery)
    assert "better models" in index(gallery, grow(clip, path, 9), models=builtin_models)[0].failure
    assert stored(gallery) == before and index(gallery, path)[0].indexed


@pytest.mark.slow
@pytest.mark.parametrize("change", ["none", "remuxed", "replaced"])
def test_corrections_of_format_1_outlive_a_better_analysis(home, index, samples, tmp_path, change):
    """The built-in set indexed this very clip for the fixture."""
    shutil.unpack_archive(Path(__file__).parents[1] / "storage/formats/1.zip", home)
    path = shutil.copy(source := samples / "doorbell/video.mp4", tmp_path / "door.mp4")
    alter(home / STORE_FILE, f"UPDATE recordings SET path = '{path}'")
    if change != "none":
        options = ["-c", "copy", "-f", "matroska"] if change == "remuxed" else ["-vf", "hflip"]
        ffmpeg("-y", "-i", source, *options, path)
    with Gallery(home) as gallery:
        gallery.add("Guest", [view(1)])
        decide(gallery, 2, "Guest")
        assert index(gallery, path)[0].indexed
        assert [(s.id, s.name) for s in stored(gallery)[:2]] == [(1, "ORL 8"), (2, "Guest")]
        assert len(stored(gallery)) == (4 if change == "replaced" else 2)


def test_a_sighting_has_views_from_which_a_vector_can_be_made_again(
    gallery, index, clip, cnn_models
):
    index(gallery, clip)
    history, ids = History(gallery.database, Identifier(cnn_models)), [1, 2]
    before = history.embeddings(ids)
    with gallery.database.writing() as db:
        assert db.execute("SELECT count(*) FROM sighting_other_views").fetchone()[0] > 0
        db.execute("DELETE FROM sighting_vectors")
    assert all(before[key].cnn @ face.cnn > 0.85 for key, face in history.embedded(ids).items())
