import os

import pytest

from facetrail.core.errors import InputError, OutputError
from facetrail.media.outputs import check_outputs, replacing


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "tracks.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("tracks.txt", "old")]


def test_a_replaced_file_stays_as_private_as_it_was(tmp_path):
    path = tmp_path / "tracks.txt"
    path.touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_under_another_name(tmp_path, link):
    (tmp_path / "in.mp4").touch()
    link(tmp_path / "in.mp4", tmp_path / "out.mp4")
    with pytest.raises(InputError, match="is an input"):
        check_outputs([tmp_path / "out.mp4"], [tmp_path / "in.mp4"])


def test_two_outputs_cannot_share_a_file(tmp_path):
    with pytest.raises(InputError, match="two different outputs"):
        check_outputs([tmp_path / "a", None, tmp_path / "." / "a"], [])


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(OutputError, match="nowhere"), replacing(tmp_path / "nowhere" / "a.txt"):
        pass
