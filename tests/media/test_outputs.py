import os
import subprocess
import sys
from pathlib import Path

import pytest

from facetrail.core.errors import InputError, OutputError
from facetrail.media.outputs import check_outputs, replacing, scratch_folder, text_output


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


WRITER = """
import sys, pathlib
from facetrail.media.outputs import replacing
with replacing(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("next_run", ["writes beside it", "is any command"])
def test_what_a_killed_process_left_goes_and_a_living_one_s_work_stays(tmp_path, next_run):
    def start(name):
        command = [sys.executable, "-c", WRITER, tmp_path / name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    with start("living.txt") as living, start("killed.txt") as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.iterdir())) == 2
        if next_run == "is any command":
            subprocess.run([sys.executable, "-m", "facetrail", "--help"], capture_output=True)
        else:
            with scratch_folder(tmp_path) as folder:
                assert folder.stat().st_mode & 0o777 == 0o700
        assert len(list(tmp_path.iterdir())) == 1
        living.communicate(b"\n")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("living.txt", "half")]


def test_standard_output_is_added_to_even_if_it_is_a_file(capfd):
    os.write(1, b"earlier\n")
    with text_output(Path("/dev/stdout")) as file:
        file.write("result\n")
    assert capfd.readouterr().out == "earlier\nresult\n"
