"""Hiding a camera's faces: on screen, and in all that is saved of its picture."""

import numpy as np
import pytest

from facetrail import VideoFile
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.redaction import Look, Style
from servers import encode
from ui.driver import webcam_playing

pytestmark = pytest.mark.slow


@pytest.fixture
def webcam(doorbell, tmp_path):
    """Two faces are always in view."""
    return webcam_playing(encode(doorbell, tmp_path / "two.mp4", "-ss", "3", "-t", "0.2"))


@pytest.fixture
def faces_in(cnn_models):
    """Those that have eyes and a mouth to see: a detector may take a blurred head for a face."""
    detector = make_detector(cnn_models)

    def faces_in(picture):
        middles = (picture.grey(picture.snap(f.box.grown(0.6))) for f in detector.find_all(picture))
        return sum(abs(np.diff(each.astype(int), 2, axis=0)).mean() > 2.5 for each in middles)

    return faces_in


def test_no_face_shows_or_is_saved_from_the_moment_that_hiding_is_on(
    launch, webcam, cnn_models, faces_in, tmp_path
):
    app, shown = launch(webcam, models=cnn_models), []
    app.wait(lambda: len(app.marks()) == 2)
    assert faces_in(app.feed.shot.result.frame) == 2
    app.commands.hide_faces.trigger()
    assert app.feed.shot is None
    app.feed.record(tmp_path / "out.mp4")
    app.feed.shot_ready.connect(lambda: app.feed.shot and shown.append(app.feed.shot))
    app.wait(lambda: sum(shot.fresh for shot in shown) >= 8)
    assert "Faces are hidden" in app.texts() and not app.marks()
    app.choose_file(app.commands.snapshot, tmp_path / "out.png")
    app.wait_for_notice("Saved the snapshot")
    app.commands.record.trigger()
    app.wait_for_notice("Saved the recording")
    with VideoFile(tmp_path / "out.mp4") as video:
        recorded = list(video)
    saved = [*recorded, read_photo(tmp_path / "out.png")]
    assert recorded and all(each.grey().std() > 20 for each in saved)
    assert not any(map(faces_in, [*saved, *(shot.result.frame for shot in shown)]))

    app.click(app.window.stage.review.unhide)
    app.wait(lambda: len(app.marks()) == 2)
    assert not app.commands.hide_faces.isChecked() and not app.window.stage.review.isVisible()


def test_hiding_is_remembered_and_covers_everything_if_the_models_cannot_find_every_face(
    launch, webcam
):
    app = launch()
    app.session.prefer(look=Look(Style.SOLID, size=0.7))
    app.commands.hide_faces.trigger()
    app.close()
    app, spreads = launch(), []
    app.session.open(webcam)
    app.feed.shot_ready.connect(lambda: spreads.append(np.ptp(app.feed.shot.pixels[..., 1])))
    app.wait(lambda: "needs the CNN detector" in app.texts() and len(spreads) > 3)
    assert not any(spreads) and app.commands.hide_faces.isChecked()
