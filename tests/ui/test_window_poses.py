"""Add from camera: which view stands for a pose."""

import pytest

from facetrail import VideoFile
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.recognition.identifier import Identifier
from facetrail_ui.core.poses import SHORTLISTED, Capture, Pose, PoseChoice
from servers import ffmpeg
from ui.driver import webcam_playing

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("clip", "covered", "end"), [("closeup", (4.0, 9.5), 19.0), ("faceocc2", (5.4, 7.4), 16.0)]
)
def test_a_straight_view_with_a_hand_or_a_book_gives_way_to_a_bare_one(
    shared, cnn_models, clip, covered, end
):
    detector, identifier = make_detector(cnn_models), Identifier(cnn_models)
    choice, straight = PoseChoice(identifier.similarities), []
    with VideoFile(next((shared / "video" / clip).glob("video.*"))) as video:
        for frame in video:
            wanted = covered[0] <= frame.time < end and frame.number % 8 == 0
            if wanted and (faces := detector.find_all(frame)):
                view = FaceView.of(frame, faces[0])
                choice.offer(Capture(view, frame.time, identifier.embed(view)))
                straight.append(choice.taken[Pose.FRONT].portrait)
    assert straight[0] < covered[1] < straight[-1]
    assert len(set(straight)) <= 6 and len(choice.shortlist) <= SHORTLISTED < len(straight)


def test_the_dialog_saves_the_better_view_and_a_click_takes_one_again(
    launch, shared, cnn_models, tmp_path
):
    """The camera first shows a hand over the face, and from 2 s on the bare face."""
    source, clip = next((shared / "video" / "closeup").glob("video.*")), tmp_path / "hand.mp4"
    parts = "select='between(t,4.2,6.2)+gt(t,9.8)',setpts=N/FRAME_RATE/TB,fps=10"
    ffmpeg("-i", source, "-vf", parts, "-an", clip)
    app = launch(models=cnn_models)
    app.session.open(webcam_playing(clip))
    app.commands.from_camera.trigger()
    dialog, identifier = app.dialog(), app.session.roster.ready.identifier
    with VideoFile(source) as video:
        frame = next(frame for frame in video if frame.time > 10.5)
        bare = identifier.embed(FaceView.of(frame, make_detector(cnn_models).find_all(frame)[0]))

    def is_bare():
        straight = dialog.guide.captures.get(Pose.FRONT)
        return straight and identifier.similarities([straight.embedding], [bare]).item() > 0.75

    app.wait(is_bare)
    before = dialog.guide.captures[Pose.FRONT]
    app.click(dialog.slots[Pose.FRONT])
    assert Pose.FRONT in dialog.guide.missing
    app.wait(lambda: is_bare() and dialog.guide.captures[Pose.FRONT] is not before)
    app.type(dialog.field, "Ann")
    app.answer("Save")
    app.wait(lambda: app.people.get("Ann"))
