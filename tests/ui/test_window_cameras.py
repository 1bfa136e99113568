"""Webcams through FFmpeg's lavfi device, and network cameras through a real RTSP server."""

import errno
import itertools
import json
import os
import shutil
import subprocess

import av
import pytest

from facetrail import Settings
from facetrail.cameras.certificates import KnownCertificates
from facetrail.cameras.sources import parse_source
from facetrail.cameras.webcams import Webcam
from facetrail_ui.core.poses import Pose
from media.cameras import Camera, certificate
from servers import RTSP_PASSWORD, USER, encode, program, shows_password
from ui.driver import webcam_playing

pytestmark = pytest.mark.slow

pytest_plugins = ["servers"]

ONE_FACE = "select='between(t,1.5,1.7)'"
TWO_FACES = "select='between(t,3,3.1)'"


@pytest.fixture
def still(doorbell, tmp_path):
    """A short clip of a moment of the doorbell's."""
    return lambda moment: encode(
        doorbell, tmp_path / f"{len(moment)}.mp4", "-vf", moment, "-fps_mode", "vfr"
    )


def test_the_webcam_starts_by_itself_and_is_mirrored(launch, still):
    app = launch(webcams=[webcam_playing(still(ONE_FACE))])
    app.wait(lambda: app.feed and app.marks() and app.marks()[0].face.views)
    assert "Test camera" in app.window.windowTitle()

    def drawn_on_the_left():
        spot = app.tile.placement(app.feed.shot).rect(app.marks()[0].box).center()
        return spot.x() < app.tile.width() / 2

    shot = app.feed.shot
    plain = shot.result.frame.bgr(None, shot.pixels.shape[1::-1]).astype(float)
    assert (
        abs(plain[:, ::-1] - shot.pixels[..., :3]).mean() < 3 < abs(plain[:, ::-1] - plain).mean()
    )
    assert app.marks()[0].box.right < 320 and not drawn_on_the_left()
    app.name_face(0, "Ann")
    app.wait(lambda: app.names() == ["Ann"])
    app.wait(lambda: "frames a second" in app.texts() and "ms delay" in app.texts())
    assert "Built-in models" in app.texts() and "CPU" in app.texts()

    app.commands.switches["mirror"].trigger()
    app.wait(lambda: app.marks() and drawn_on_the_left())


def test_the_webcam_stays_off_if_that_is_preferred(launch):
    webcams = [Webcam("testsrc2=320x240:5,realtime", "R&D <camera>", "lavfi")]
    app = launch(webcams=webcams)
    app.wait(lambda: app.feed)
    app.show_tab(app.window.settings).controls["start_webcam"].click()
    app.close()
    app = launch(webcams=webcams)
    app.wait(lambda: "R&D <camera>" in app.texts())
    assert not app.session.feeds
    (action,) = app.commands.webcams.actions()
    assert action.text() == "R&&D <camera>"
    action.trigger()
    app.wait(lambda: app.feed.shot)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (errno.ENOENT, "No such webcam is plugged in."),
        (errno.EBUSY, "Another program is using the webcam."),
        (errno.EACCES, "This user may not use the webcam"),
    ],
)
def test_a_webcam_fault_shows_until_its_cause_is_gone(launch, monkeypatch, code, words):
    """No device here can be busy or forbidden, so opening fails as FFmpeg's would."""

    def refuse(webcam):
        raise av.FFmpegError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(Webcam, "open", refuse)
        app = launch(Webcam("testsrc2=320x240:5,realtime", "Test", "lavfi"))
        app.wait(lambda: words in app.texts())
    app.wait(lambda: app.feed.shot and not app.tile.card.isVisible())


def test_an_unplugged_webcam_shows_so_and_returns(launch, still, tmp_path):
    clip = still(ONE_FACE)
    app = launch(Webcam(f"movie={clip},realtime", "Test", "lavfi"))
    app.wait(lambda: app.feed.shot)
    clip.rename(tmp_path / "away.mp4")
    app.wait(lambda: "The webcam was unplugged." in app.texts())
    shown = app.feed.shot.result.frame.number
    (tmp_path / "away.mp4").rename(clip)
    app.wait(lambda: app.feed.shot.result.frame.number > shown + 10)


def test_a_wrong_password_can_be_put_right_and_is_never_shown_or_saved(
    launch, rtsp_server, doorbell, tmp_path, home, capfd
):
    rtsp_server.publish(encode(doorbell, tmp_path / "door.mp4", "-r", "10"))
    app = launch()
    app.commands.open_address.trigger()
    dialog = app.dialog()
    app.type(dialog.address, rtsp_server.url(password=RTSP_PASSWORD + "x"))
    assert (dialog.user.text(), dialog.password.text()) == (USER, RTSP_PASSWORD + "x")
    assert not shows_password(app.texts())
    app.answer("Connect")
    app.wait(lambda: "The camera refuses this username and password." in app.texts())

    app.click(app.tile.login)
    dialog = app.dialog()
    assert (dialog.user.text(), dialog.password.text()) == (USER, "")
    app.type(dialog.password, RTSP_PASSWORD)
    app.answer("Connect")
    app.wait(app.marks)
    assert len(app.session.feeds) == 1 and not shows_password(app.texts())
    app.close()
    saved = (home / "window.json").read_text()
    assert json.loads(saved)["addresses"] == [f"rtsp://127.0.0.1:{rtsp_server.port}/door"]
    assert not shows_password(saved + "".join(capfd.readouterr()))


def test_a_network_camera_that_drops_shows_so_and_returns(launch, rtsp_server, tmp_path):
    clip = encode("testsrc2=320x240:10:d=3", tmp_path / "door.mp4")
    rtsp_server.publish(clip)
    app = launch(parse_source(rtsp_server.url()))
    app.wait(lambda: app.feed.shot)
    rtsp_server.kill()
    app.wait(lambda: "refuses the connection" in app.texts())
    rtsp_server.start()
    rtsp_server.publish(clip)
    app.wait(lambda: not app.tile.card.isVisible())


def test_a_mistyped_address_is_explained_in_the_dialog(launch):
    app = launch()
    app.commands.open_address.trigger()
    app.type(app.dialog().address, "ftp://camera/stream")
    app.answer("Connect")
    assert "An address starts with rtsp://" in app.texts() and not app.session.feeds


def test_a_cameras_tracks_are_exported_without_those_forgotten(launch, still, tmp_path):
    app = launch(webcam_playing(still(ONE_FACE)))
    app.wait(lambda: app.marks() and app.marks()[0].face.views)
    app.name_face(0, "Ann")
    app.wait(lambda: app.names() == ["Ann"] and app.people)
    app.wait(lambda: any("Ann" in lines.jsonl for lines in app.feed.tracks()))
    app.choose_file(app.commands.export_tracks, tmp_path / "tracks.jsonl")
    app.wait_for_notice("Saved the tracks")
    lines = [json.loads(line) for line in (tmp_path / "tracks.jsonl").read_text().splitlines()]
    assert {face["name"] for line in lines for face in line["faces"]} == {None, "Ann"}

    app.session.roster.forget(app.session.roster.people)
    app.wait(lambda: app.names() == [None] and not app.cast())
    app.wait(lambda: not any("Ann" in lines.jsonl for lines in app.feed.tracks()))


def test_guided_enrolment_shows_what_is_missing_and_saves_what_it_has(launch, still):
    app = launch(webcam_playing(still(ONE_FACE), filters="scale=960:540"))
    app.commands.from_camera.trigger()
    dialog = app.dialog()
    app.type(dialog.field, "Ann")
    app.wait(dialog.save.isEnabled)
    assert list(dialog.guide.captures) == [Pose.FRONT]
    assert "Still missing: half left, left, half right, right." in app.texts()
    assert not app.people
    app.answer("Save")
    app.wait(lambda: app.names() == ["Ann"])
    assert app.feed.observer is None


def head_turns(folder, tmp_path, shots):
    """A camera's clip from Pointing'04: each (person, degrees) is held for two seconds."""
    for number, (person, degrees) in enumerate(shots):
        (photo,) = (folder / f"Person{person}").glob(f"person{person}1*+0{degrees:+}.jpg")
        shutil.copy(photo, tmp_path / f"{number}.jpg")
    reading = ["-framerate", "0.5", "-i", tmp_path / "%d.jpg", "-vf", "fps=10"]
    command = [program("ffmpeg"), "-v", "error", *reading, "-pix_fmt", "yuv420p", "turns.mp4"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return webcam_playing(tmp_path / "turns.mp4")


def test_guided_enrolment_collects_every_pose_of_a_real_head(
    launch, cnn_models, face_set, tmp_path
):
    """Not one of the people that the limits of the poses were chosen on."""
    shots = [(12, degrees) for degrees in (0, 0, -15, -30, -45, -15, 15, 30, 45, 15)]
    app = launch(models=cnn_models)
    app.session.open(head_turns(face_set("pointing04"), tmp_path, shots))
    app.commands.from_camera.trigger()
    dialog = app.dialog()
    app.wait(lambda: not dialog.guide.missing)
    # Their own left is the picture's right.
    noses = {pose: one.view.face for pose, one in dialog.guide.captures.items()}
    across = {pose: face.landmarks[2, 0] - face.box.centre[0] for pose, face in noses.items()}
    assert across[Pose.RIGHT] < across[Pose.FRONT] < across[Pose.LEFT]
    app.type(dialog.field, "Twelve")
    app.answer("Save")
    app.wait(lambda: app.people == {"Twelve": 5})


def test_guided_enrolment_does_not_go_on_with_someone_else(launch, cnn_models, face_set, tmp_path):
    app = launch(models=cnn_models)
    app.session.open(head_turns(face_set("pointing04"), tmp_path, [(12, 0), (13, -30), (13, 30)]))
    app.commands.from_camera.trigger()
    guide = app.dialog().guide
    app.wait(lambda: guide.captures)
    start = app.feed.shot.result.frame.time
    app.wait(lambda: "Only the person who began" in app.texts())
    app.wait(lambda: app.feed.shot.result.frame.time > start + 6)
    assert list(guide.captures) == [Pose.FRONT]


def test_guided_enrolment_takes_nothing_while_two_faces_show(launch, still):
    app = launch(webcam_playing(still(TWO_FACES)))
    app.wait(lambda: len(app.marks()) == 2)
    app.commands.from_camera.trigger()
    app.wait(lambda: "One face at a time" in app.texts())
    assert not app.dialog().guide.captures


def test_guided_enrolment_without_a_camera_says_so(launch):
    app = launch()
    app.commands.from_camera.trigger()
    assert app.wait_for_notice("no webcam was found").problem


def test_a_changed_certificate_waits_for_the_user(launch, tmp_path):
    with Camera(certificates=itertools.repeat(certificate(tmp_path, "new"))) as camera:
        address = parse_source(camera.url("https"))
        KnownCertificates().accept(address, "0" * 64)
        app = launch(address)
        app.wait(lambda: "certificate has changed" in app.texts())
        assert not camera.logins
        app.click(app.tile.trust)
        app.wait(lambda: app.feed.shot and not app.feed.trouble)
        app.close()


def test_a_print_is_marked_once_liveness_is_switched_on(launch, cnn_models, face_set):
    paper = webcam_playing(face_set("nuaa") / "0007/print-3.mp4")
    app = launch(models=cnn_models, webcams=[paper])
    app.wait(lambda: app.feed and app.marks())
    assert app.marks()[0].face.live is None
    app.session.prefer(tracking=Settings(liveness=True))
    app.wait(lambda: app.marks() and app.marks()[0].face.live is False)
    assert app.feed.trouble is None
