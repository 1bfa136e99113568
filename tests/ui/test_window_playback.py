"""Files: the transport, the timeline, and what can be saved."""

import shutil

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from PyQt6.QtCore import QPoint

from facetrail import VideoFile
from facetrail_ui.widgets.timeline import LANE
from servers import encode
from ui.driver import Key

pytestmark = pytest.mark.slow


def frames_of(path):
    with av.open(path) as container:
        return [frame.time for frame in container.decode(video=0)]


def test_play_pause_step_and_skip_by_key(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    for key, times, expected in [
        (Key.Key_Period, 3, 3.12),
        (Key.Key_Comma, 1, 3.08),
        (Key.Key_Comma, 4, 2.92),
        (Key.Key_Right, 1, 3.96),
        (Key.Key_Left, 1, 0.0),
    ]:
        for _ in range(times):
            app.press(app.tile, key)
        app.wait(lambda expected=expected: app.is_at(expected))
        assert app.feed.shot.result.frame.number == round(expected * 25) + 1
    app.press(app.tile, Key.Key_BracketRight)
    app.press(app.tile, Key.Key_Space)
    app.wait(lambda: app.feed.ended and app.window.stage.transport.speed.currentText() == "1.5×")
    assert app.is_at(3.96) and app.commands.play.text() == "&Play"
    app.feed.set_speed(0.25)
    app.press(app.tile, Key.Key_Space)
    app.wait(lambda: app.feed.playing and app.feed.position < 3)


@pytest.mark.parametrize("name", ["clip.ts", "clip.h264", "clip.mkv"])
def test_seeking_lands_in_files_with_and_without_an_index(launch, doorbell, tmp_path, name):
    app = launch(encode(doorbell, tmp_path / name))
    app.pause_at(3.0, faces=2)
    app.pause_at(1.0, faces=1)
    app.feed.seek(500)
    app.wait(lambda: app.is_at(3.96))


def test_the_seek_bar_and_the_timeline_jump_on_a_click(launch, doorbell):
    app = launch(doorbell)
    transport = app.window.stage.transport
    app.pause_at(0.0, faces=0)
    app.session.ticked.emit()
    timeline = transport.timeline
    _, stranger = timeline.rows
    assert app.is_at(0.0) and stranger.spans[0] == pytest.approx((2.0, 4.0), abs=0.45)

    app.click(timeline, QPoint(40, LANE + 5))
    app.wait(lambda: app.is_at(stranger.spans[0][0]))
    app.click(timeline, QPoint(round(timeline.x_of(3.5)), 5))
    app.wait(lambda: abs(app.feed.position - 3.5) < 0.05 and len(app.marks()) == 2)
    app.click(transport.bar, QPoint(transport.bar.width() // 4, 5))
    app.wait(lambda: abs(app.feed.position - 1.0) < 0.07 and len(app.marks()) == 1)
    assert not app.feed.playing
    assert len(app.feed.seen.rows()) == 2


def test_a_broken_file_shows_why_and_plays_once_it_is_whole(launch, doorbell, tmp_path):
    path = tmp_path / "late.mp4"
    app = launch(path)
    app.wait(lambda: "This file does not exist." in app.texts())
    path.write_bytes(b"not a video")
    app.wait(lambda: "This file is not a video" in app.texts())
    shutil.copy(doorbell, tmp_path / "whole.mp4")
    (tmp_path / "whole.mp4").replace(path)
    app.wait(lambda: app.marks())
    assert not app.tile.card.isVisible()


def test_a_file_that_is_cut_short_plays_and_says_so(launch, doorbell, tmp_path):
    path = encode(doorbell, tmp_path / "short.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    app = launch(path)
    assert app.wait_for_notice("short.mkv is cut short").problem
    app.wait(lambda: app.feed.ended)
    assert app.feed.position > 0.3


def test_dropped_videos_form_a_grid(launch, samples, doorbell):
    app = launch()
    app.drop(doorbell, samples / "cut" / "video.mp4", doorbell)
    app.wait(lambda: len(app.session.feeds) == 2 and all(f.shot for f in app.session.feeds))
    first, second = app.window.stage.grid.tiles.values()
    assert not first.geometry().intersects(second.geometry())
    app.click(second, QPoint(3, 60))
    assert app.feed is second.feed
    app.commands.close_source.trigger()
    assert app.session.feeds == [first.feed] and first.size() == app.window.stage.grid.size()
    app.commands.close_source.trigger()
    assert app.window.stage.welcome.isVisible()


def test_pictures_are_made_at_the_size_of_the_view(launch, doorbell):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    for width in (800, 1100):
        app.window.resize(width, 900)
        app.wait(lambda: app.feed.shot.pixels.shape[1] == app.tile.width())


def test_a_snapshot_is_the_full_frame_with_the_windows_colours(launch, doorbell, tmp_path):
    app = launch(doorbell)
    app.pause_at(3.0, faces=2)
    app.name_face(0, "Ann")
    app.wait(lambda: app.names()[0] and app.people)
    app.choose_file(app.commands.snapshot, tmp_path / "still")
    app.wait_for_notice("Saved the snapshot as still.png")
    picture = cv2.imread(tmp_path / "still.png")
    assert picture.shape == (360, 640, 3)
    assert (picture == app.session.roster.colour_of("Ann")[::-1]).all(axis=2).sum() > 500


def test_exports_are_those_of_replay(launch, facetrail, doorbell, tmp_path, enrolled):
    options = {"--jsonl": "a.jsonl", "--mot": "a.txt", "--csv": "a.csv", "--subtitles": "a.vtt"}
    done = facetrail("replay", doorbell, *(word for pair in options.items() for word in pair))
    assert done.returncode == 0, done.stderr
    app = launch(doorbell)
    app.pause_at(1.0, faces=1)
    for name in options.values():
        app.choose_file(app.commands.export_tracks, tmp_path / f"window {name}")
        app.wait_for_notice(name)
        assert (tmp_path / f"window {name}").read_text() == (tmp_path / name).read_text()
    assert "ORL 8" in (tmp_path / "a.csv").read_text()
    app.choose_file(app.commands.export_tracks, tmp_path / "cast.png")
    app.wait_for_notice("cast.png")
    assert cv2.imread(tmp_path / "cast.png") is not None


def test_the_exported_video_is_whole_and_has_its_sound(launch, doorbell, tmp_path):
    app = launch(doorbell)
    app.pause_at(1.0, faces=1)
    app.choose_file(app.commands.export_video, tmp_path / "out.mp4")
    app.wait_for_notice("Saved the annotated video")
    assert len(frames_of(tmp_path / "out.mp4")) == 100
    with av.open(tmp_path / "out.mp4") as container:
        assert container.streams.audio


def test_a_recording_runs_on_across_a_seek_and_outlasts_closing(launch, doorbell, tmp_path):
    app = launch(doorbell)
    app.pause_at(3.6, faces=2)
    app.choose_file(app.commands.record, tmp_path / "take.mp4")
    for _ in range(2):
        app.feed.play()
        app.wait(lambda: app.feed.ended)
        app.pause_at(3.6, faces=2)
    app.close()
    times = frames_of(tmp_path / "take.mp4")
    assert len(times) == 20
    assert np.diff(times) == pytest.approx(0.04, abs=0.01)


def test_the_file_being_played_and_our_own_are_never_overwritten(launch, doorbell, tmp_path):
    path = shutil.copy(doorbell, tmp_path / "mine.mp4")
    app = launch(path)
    app.pause_at(1.0, faces=1)
    app.commands.export_video.trigger()
    app.dialog().fileSelected.emit(str(path))  # as after Qt's own question about replacing
    assert app.wait_for_notice("will not be overwritten").problem
    assert not app.session.jobs.running
    (app.session.folder / "window.json").write_text("{}")
    assert not app.session.may_write(app.session.folder / "window.json")


def test_a_cancelled_export_keeps_the_earlier_file(launch, samples, tmp_path):
    (tmp_path / "out.mp4").write_bytes(b"earlier")
    app = launch(samples / "gallery" / "video.mp4")
    app.wait(lambda: app.feed.shot)
    app.feed.play(False)
    app.settle()
    app.commands.export_video.trigger()
    app.dialog().fileSelected.emit(str(tmp_path / "out.mp4"))
    app.window.status.cancel.click()
    app.wait(lambda: not app.session.jobs.running)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_recording_that_cannot_be_written_stops_with_a_message(launch, doorbell, tmp_path):
    app = launch(doorbell)
    app.wait(lambda: app.feed.shot)
    app.choose_file(app.commands.record, tmp_path / "take.gif")
    assert app.wait_for_notice("its name must end in").problem
    assert app.feed.recording is None
    app.wait(lambda: app.feed.ended)


def test_an_animation_is_played_and_analysed_like_any_video(launch, doorbell, tmp_path):
    with VideoFile(doorbell) as video:
        first, *rest = (Image.fromarray(f.bgr()[..., ::-1]) for f in video if f.number % 2)
    first.save(tmp_path / "door.webp", save_all=True, append_images=rest, duration=80, method=0)
    app = launch(tmp_path / "door.webp")
    app.pause_at(3.2, faces=2)
    assert app.feed.duration == pytest.approx(0.08 * (1 + len(rest)))
