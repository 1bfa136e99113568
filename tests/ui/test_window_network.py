"""The window on a snapshot camera whose path is its secret."""

import json

import pytest

from media.cameras import KEY, Camera, snapshots

pytestmark = pytest.mark.slow


def test_its_faces_are_found_and_its_path_is_neither_shown_nor_saved(launch, samples, home, capfd):
    with Camera(http=snapshots(samples / "doorbell/video.mp4"), offers=[]) as camera:
        app = launch()
        app.commands.open_address.trigger()
        app.type(app.dialog().address, f"http://127.0.0.1:{camera.port}/{KEY}/snapshot.jpg")
        app.answer("Connect")
        app.wait(app.marks)
        assert app.feed.title == f"http://127.0.0.1:{camera.port}/…"
        assert KEY not in app.texts() + str(app.session.preferences)
        app.close()
    assert KEY not in "".join(capfd.readouterr())


def test_a_secret_path_among_the_remembered_addresses_is_not_offered(launch, home):
    home.mkdir(exist_ok=True)
    addresses = [f"rtsp://nvr:7447/{KEY}", "rtsp://cam/frontdoor"]
    (home / "window.json").write_text(json.dumps({"addresses": addresses}))
    app = launch()
    app.commands.open_address.trigger()
    field = app.dialog().address
    assert [field.text()] == field.completer().model().stringList() == addresses[1:]
    app.answer("Cancel")
