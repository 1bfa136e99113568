import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from facetrail.core.errors import InputError
from facetrail.media.folders import find_files, is_video, people_in
from servers import ffmpeg


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


LITTER = (".DS_Store", "._a.jpg", "Thumbs.db", "desktop.ini", "__MACOSX/a.jpg", "@eaDir/a/b.jpg")


def test_finds_photos_in_order_among_litter(tmp_path):
    photos = make(tmp_path, "a.JPG", "b/c/d.heic", "e.webp")
    make(tmp_path, "notes.txt", *LITTER)
    (tmp_path / "b" / "back").symlink_to(tmp_path)
    assert find_files([tmp_path, photos[0]]) == photos


def test_a_whole_drive_gives_neither_its_bin_nor_an_error(tmp_path, monkeypatch, caplog):
    (photo,) = make(tmp_path, "z/a.jpg")
    make(tmp_path, "$RECYCLE.BIN/deleted.jpg", "lost+found/1.jpg", "private/b.jpg")
    iterdir = Path.iterdir

    def guarded(folder):  # root, who may run the tests, is refused by no mode
        if folder.name in ("lost+found", "private"):
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert find_files([tmp_path]) == [photo]
    refusal = f"cannot read {tmp_path / 'private'}: Permission denied"
    assert caplog.messages == [f"Left out a folder: {refusal}"]
    with pytest.raises(InputError, match="Permission denied"):
        find_files([tmp_path / "private"])


def test_a_file_that_is_asked_for_is_kept_whatever_its_name(tmp_path):
    assert find_files([tmp_path / "upload.bin"]) == [tmp_path / "upload.bin"]


def test_people_are_subfolders_and_the_rest_is_reported(tmp_path):
    ann = make(tmp_path, "Ann/1.jpg", "Ann/holiday/2.PNG")
    zoe = make(tmp_path, unicodedata.normalize("NFD", "Zoë /1.jpg"), "zoë/2.jpg")
    make(tmp_path, *LITTER, *(f"Ann/{name}" for name in LITTER))
    make(tmp_path, "Ann/raw.cr2", "Bob/notes.txt", "loose.jpg", "loose2.jpg")
    lines = []
    assert people_in(tmp_path, left_out=lines.append) == {"Ann": ann, "Zoë": zoe}
    assert [line.replace(f"{tmp_path}/", "") for line in lines] == [
        "Left out Ann/raw.cr2: not a photo that can be read",
        "Left out Bob/notes.txt: not a photo that can be read",
        "Left out Bob: it has no photos",
        "Left out loose.jpg: not in a person's subfolder",
        "Left out loose2.jpg: not in a person's subfolder",
    ]


def test_a_folder_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        people_in(tmp_path / "people")
    with pytest.raises(InputError, match="is not a folder"):
        people_in(*make(tmp_path, "people"))


def test_every_file_is_read_or_listed_whatever_its_name(tmp_path, samples):
    videos = [tmp_path / name for name in ("channel-1.dav", "channel-2.rec", "channel-3")]
    for video, kind in zip(videos, ("h264", "mpegts", "mp4"), strict=True):
        ffmpeg("-i", samples / "cut/video.mp4", "-t", 0.3, "-c", "copy", "-f", kind, video)
    photo = Path(shutil.copy(samples / "people/ORL 5/1.jpg", tmp_path / "photo.download"))
    others = make(tmp_path, "a.jxl", ".hidden.mp4", "notes.txt")
    others[-1].write_text("A line of text.\n" * 400)
    make(tmp_path, *LITTER)
    os.mkfifo(tmp_path / "pipe.mp4")
    everything = {*videos, photo, *others, tmp_path / "pipe.mp4"}
    for wanted, expected in ({}, [photo]), ({"wanted": is_video}, videos):
        lines = []
        assert find_files([tmp_path], left_out=lines.append, **wanted) == expected
        listed = {Path(line.removeprefix("Left out ").split(": ")[0]) for line in lines}
        assert listed == everything - set(expected)
