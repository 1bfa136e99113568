"""Nothing that is saved of a file is used once another program has edited it."""

import hashlib
import os
import shutil

import av
import pytest

from facetrail import save_timeline, timeline
from facetrail.library.repository import saved_decisions
from facetrail.media import fingerprints
from facetrail.storage.sightings import Sightings
from servers import ffmpeg


@pytest.fixture
def raw(small_clip, tmp_path):
    """Uncompressed, so that an edit keeps its size."""
    path = tmp_path / "raw.avi"
    ffmpeg("-i", small_clip, "-an", "-vf", "scale=480:-2", "-c:v", "rawvideo", path)
    return path


def paint(path, share):
    """Blacken part of a frame, far from the three samples, and put the file's time back."""
    before, samples = path.stat(), fingerprints.sampled(path)
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux(video=0) if packet.size]
    with path.open("r+b") as file:
        file.seek(places[int(share * len(places))] + 1000)
        file.write(bytes(20_000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprints.sampled(path) == samples


def save_edited(path, models, gallery):
    save_timeline(timeline(path, models, gallery).named(1, "Ann"), path, models, gallery)


def opened(path, models, gallery):
    """Whether the saved analysis is used, and whether the edit is."""
    watched = []
    people = timeline(path, models, gallery, watch=watched.append)
    return not watched, "Ann" in [each.name for each in people.subjects]


def as_version_0_3(gallery):
    with gallery.database.writing() as db:
        db.execute(
            "UPDATE recordings SET fingerprint = substr(fingerprint, 1, 32), "
            "packets_digest = substr(packets_digest, 1, 32)"
        )


@pytest.mark.parametrize(
    ("share", "old"),
    [
        (0.2, False),
        *(pytest.param(*p, marks=pytest.mark.slow) for p in [(0.9, False), (0.2, True)]),
    ],
)
def test_an_edit_between_the_samples_is_noticed(raw, cnn_models, gallery, index, share, old):
    save_edited(raw, cnn_models, gallery)
    if old:
        as_version_0_3(gallery)
    assert opened(raw, cnn_models, gallery) == (True, True)
    original = shutil.copy(raw, raw.with_name("original.avi"))
    paint(raw, share)
    assert opened(raw, cnn_models, gallery) == (False, False)
    assert index(gallery, raw)[0].indexed and not saved_decisions(gallery, raw)
    assert opened(original, cnn_models, gallery) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "same"),
    [
        (None, False),
        (("-itsscale", "2"), False),
        (("-ss", "0.2"), False),
        ((), True),
    ],
)
def test_edits_outlive_a_new_header_only_if_it_plays_the_same(
    clip, small_clip, cnn_models, gallery, options, same
):
    save_edited(clip, cnn_models, gallery)
    if options is None:  # the matrix of the track's header, mirrored
        content = bytearray(clip.read_bytes())
        place = content.index(b"tkhd") + 44
        content[place : place + 4] = (-1 << 16).to_bytes(4, signed=True)
        clip.write_bytes(content)
    else:
        ffmpeg("-y", *options, "-i", small_clip, "-c", "copy", "-metadata", "title=New", clip)
    assert bool(saved_decisions(gallery, clip)) == same


@pytest.mark.parametrize("change", ["none", pytest.param("moved", marks=pytest.mark.slow)])
def test_what_version_0_3_saved_is_kept_and_not_done_again(
    clip, cnn_models, gallery, index, change
):
    save_edited(clip, cnn_models, gallery)
    as_version_0_3(gallery)
    before = [(each.id, each.name) for each in Sightings(gallery.database).recorded()]
    path = clip.rename(clip.with_name("moved.mp4")) if change == "moved" else clip
    assert not index(gallery, path)[0].indexed
    assert [(each.id, each.name) for each in Sightings(gallery.database).recorded()] == before
    assert opened(path, cnn_models, gallery) == (True, True)


def test_an_unchanged_file_is_read_once(raw, gallery, index, monkeypatch):
    read, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: read.append(a) or digest(*a))
    fresh = fingerprints.fingerprint(raw)
    assert fingerprints.fingerprint(raw) == fresh and len(read) == 2  # it may still be changing
    monkeypatch.setattr(fingerprints, "CLOCK_STEP", 0.0)
    assert [index(gallery, raw)[0].indexed for _ in range(2)] == [True, False] and len(read) == 3
    paint(raw, 0.2)
    assert fingerprints.fingerprint(raw) != fresh
