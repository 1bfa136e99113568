import shutil
from pathlib import Path

import pytest

from facetrail.core.errors import FacetrailError
from facetrail.evaluation.clips import find_clips


@pytest.fixture
def footage(tmp_path, samples):
    def lay_out(*files):
        for name in files:
            path = tmp_path / "footage" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() == ".mp4":
                shutil.copy(samples / "doorbell/video.mp4", path)
            else:
                path.write_text("5,5,20,20" if "rect" in name else "1,1,5,5,20,20")
        return tmp_path / "footage"

    return lay_out


def test_the_layouts_of_motchallenge_otb_and_our_own(footage, caplog):
    folder = footage(
        *("mot/gt/gt.txt", "mot/Walk.MP4", "mot/._Walk.MP4", "mot/People/Ann/1.jpg"),
        *("otb/groundtruth_rect.txt", "otb/video.mp4", "otb/annotated.mp4", "otb/gt_flagged.txt"),
        *("unlabelled/video.mp4", "people/Bob/1.jpg", ".DS_Store"),
    )
    found = [(clip.name, clip.video.name, clip.people) for clip in find_clips(folder)]
    assert found == [
        ("mot", "Walk.MP4", folder / "mot/People"),
        ("otb", "video.mp4", folder / "people"),
    ]
    assert caplog.messages == ["Left out, for lack of a truth file: unlabelled"]


def test_one_clip_is_named_from_the_people_beside_it(samples, monkeypatch):
    monkeypatch.chdir(samples / "cut")
    (clip,) = find_clips(Path())
    assert (clip.name, clip.people) == ("cut", samples / "people")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "does not exist"),
        (["a/video.mp4"], "has no clip"),
        (["a/gt.txt", "a/img1/cover.jpg"], "has truth but no video"),
        (["gt.txt", "one.mp4", "two.mp4"], "has 2 videos"),
        (["gt.txt", "gt.csv", "video.mp4"], "both truth files"),
        (["a/gt.txt", "a/video.mp4", "b/gt.txt", "b/video.mkv"], "video.mkv is not a video"),
    ],
)
def test_a_bad_folder_is_refused_before_any_replay(footage, files, message):
    with pytest.raises(FacetrailError, match=message):
        find_clips(footage(*files))
