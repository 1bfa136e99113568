"""Only a poster is silenced: one face that is always there and never changes."""

import json
import subprocess

import cv2
import numpy as np
import pytest

from facetrail import VideoFile
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.library.gallery import Gallery
from facetrail.service.cameras import static_faces
from facetrail.service.cameras.static_faces import SAVED_SPOTS, StaticFaces
from servers import ffmpeg, wait_for

STEP, SPOT = 0.25, 100  # s, and the left edge at which it all happens


class Wall:
    """A synthetic noisy camera. A face in it is an id, a photo's number and its left edge."""

    def __init__(self, photos):
        self.faces, self.now, self._photos = StaticFaces(), 0.0, photos
        self._random = np.random.default_rng(0)

    def play(self, seconds, *faces, light=1.0, found=True):
        """Gives the seconds for which each face was shown."""
        shown = dict.fromkeys((face[0] for face in faces), 0.0)
        for time in np.arange(0, seconds, STEP):
            pixels, tracked = np.full((80, 240), 90.0), []
            for id, photo, edge in faces:
                left = round(edge(time)) if callable(edge) else edge
                pixels[10:66, left : left + 46] = self._photos[photo]
                box = Box(left + 4 + self._random.uniform(-1, 1), 18, 38, 44)
                tracked.append(TrackedFace(id, box, FaceState.DETECTED))
            pixels = pixels * light + self._random.normal(0, 3, pixels.shape)
            frame = Frame.from_array(pixels.clip(0, 255).astype(np.uint8), 1, self.now)
            result = FrameResult(frame, tuple(tracked) if found else ())
            for face in self.faces.without(result, self.now).faces:
                shown[face.id] += STEP
            self.now += STEP
        return list(shown.values())

    def restart(self):
        saved = SAVED_SPOTS.validate_json(SAVED_SPOTS.dump_json({"wall": self.faces.spots}))
        self.faces = StaticFaces(saved["wall"])


@pytest.fixture
def wall(face_set):
    people = sorted(path for path in face_set("orl").iterdir() if path.is_dir())
    return Wall([cv2.resize(cv2.imread(min(each.iterdir()), 0), (46, 56)) for each in people])


def test_a_poster_keeps_its_first_visit_and_gets_no_other(wall):
    assert wall.play(40, (1, 0, SPOT)) == [40]
    assert wall.play(5, (2, 0, SPOT)) == wall.play(9, (3, 0, SPOT), light=0.5) == [0]
    wall.restart()
    assert wall.play(5, (1, 0, SPOT)) == [0]


def test_a_poster_that_is_found_only_now_and_then_is_learnt(wall):
    shown = []
    for id in range(5):
        shown += wall.play(1, (id, 0, SPOT))
        wall.play(11, (id, 0, SPOT), found=False)
    assert shown == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("pause", [0, 6])
@pytest.mark.parametrize("photos", [range(8), [0, 1] * 6], ids=["callers", "a loop"])
def test_faces_that_take_turns_at_one_spot_are_all_shown(wall, photos, pause):
    for photo in photos:
        assert wall.play(6, (photo, photo, SPOT)) == [6]
        wall.play(pause)
    assert not wall.faces.spots


@pytest.mark.parametrize("seconds", [20, 40])
def test_someone_who_sits_still_is_shown_each_time_that_they_look_back(wall, seconds):
    for id in range(3):
        assert wall.play(seconds, (id, 0, SPOT)) == [seconds]
        wall.play(5)
    assert not wall.faces.spots


@pytest.mark.parametrize("id", [2, 3], ids=["with its id", "with another"])
def test_nobody_else_is_hidden_at_a_posters_place(wall, id):
    wall.play(31, (1, 0, SPOT))
    for photo in range(1, 40):
        assert wall.play(1, (2, 0, SPOT))[0] <= (STEP if id == 2 else 0)
        assert wall.play(2, (id if id == 2 else 10 + photo, photo, SPOT))[0] >= 1


def test_someone_who_walks_in_teaches_nothing_and_a_poster_behind_them_stays_known(wall):
    def walker(seconds):
        return min(40 * seconds, SPOT - 20)

    assert wall.play(40, (1, 1, walker)) == [40] and not wall.faces.spots
    wall.play(31, (2, 0, SPOT))
    wall.play(1, (3, 0, SPOT))
    wall.play(1, (3, 0, SPOT), (4, 1, walker))
    assert wall.play(20, (4, 1, SPOT - 20)) == [20]
    assert wall.play(3, (5, 0, SPOT)) == [0]


def test_a_poster_that_has_hung_for_long_outlasts_the_dark_but_not_its_removal(wall, monkeypatch):
    monkeypatch.setattr(static_faces, "SETTLED", 40.0)
    monkeypatch.setattr(static_faces, "LONGEST_MISSED", 30.0)
    wall.play(41, (1, 0, SPOT))
    wall.restart()
    wall.play(20, light=0)
    assert wall.play(2, (2, 0, SPOT)) == [0]
    wall.play(31)
    assert not wall.faces.spots


@pytest.mark.parametrize(("scene", "photos"), [("newspanel", [1168]), ("debatewide", [])])
def test_real_people_who_hardly_move_are_no_posters_in_a_loop(shared, scene, photos):
    """`photos` are the left edges of the still pictures that the broadcast shows."""
    truth = np.loadtxt(shared / "scenes" / scene / "gt.txt", delimiter=",", usecols=range(6))
    with VideoFile(shared / "scenes" / scene / "video.mp4") as video:
        frames = [frame for frame in video if frame.number % 5 == 1]
    faces, hidden = StaticFaces(), set()
    for step in range(200):
        frame, lap = frames[step % len(frames)], step // len(frames)
        shown = tuple(
            TrackedFace(100 * lap + int(row[1]), Box(*row[2:]), FaceState.DETECTED)
            for row in truth[truth[:, 0] == frame.number]
        )
        hidden |= {*shown} - {*faces.without(FrameResult(frame, shown), step * STEP).faces}
    assert len(faces.spots) == len(photos)
    assert all(abs(face.box.left - photos[0]) < 5 for face in hidden)


@pytest.fixture
def poster(samples, tmp_path):
    photo, wall = samples / "people/Grace Hopper/1.jpg", tmp_path / "wall.mp4"
    ffmpeg("-loop", 1, "-r", 8, "-t", 3, "-i", photo, "-vf", "scale=-2:240,pad=640:360", wall)
    return [{"source": str(wall), "loop": True}]


@pytest.mark.slow
def test_a_poster_stops_alerting_is_offered_and_stays_known_after_a_restart(
    run_service, poster, monkeypatch
):
    monkeypatch.setattr(static_faces, "LEARN_AFTER", 1.0)
    site = run_service(cameras=poster)
    site.event("appeared")
    assert len(wait_for(lambda: site.client.get("/api/cameras/wall").json()["still"])) == 1
    site.service.tick()

    site = run_service(cameras=poster)
    wait_for(lambda: site.service.cameras[0].analysed > 30)
    assert [event["event"] for event in site.events] == ["camera_online"]
    site.client.delete("/api/cameras/wall/still").raise_for_status()
    site.event("appeared")


@pytest.mark.slow
def test_forgetting_someone_erases_the_posters_patterns_also_from_a_running_service(
    run_service, poster, monkeypatch, home
):
    monkeypatch.setattr(static_faces, "LEARN_AFTER", 1.0)
    site = run_service(cameras=poster)
    wait_for(lambda: site.service.cameras[0].static_faces)
    monkeypatch.setattr(static_faces, "LEARN_AFTER", 1e9)
    site.service.tick()

    def on_disk():
        # By another process, since closing a file here would drop SQLite's locks on it.
        return subprocess.run(["grep", "-rqF", '"pattern"', home]).returncode == 0

    assert on_disk()
    with Gallery(home) as other:
        other.forget("ORL 8")
    site.service.tick()
    wait_for(lambda: site.service.cameras[0].figures.static_faces == ())
    site.service.tick()
    assert not on_disk() and site.client.get("/api/cameras/wall").json()["still"] == []


@pytest.mark.slow
def test_a_spot_that_0_3_learnt_hides_nobody(run_service, poster, home):
    site = run_service(cameras=poster)
    box = np.divide(site.event("appeared")["box"], (640, 360, 640, 360))
    site.stop()
    with Gallery(home) as gallery:
        gallery.database.set_setting("still faces", json.dumps({"wall": [box.tolist()]}))
    site = run_service(cameras=poster)
    site.event("appeared")
    assert site.client.get("/api/cameras/wall").json()["still"] == []
