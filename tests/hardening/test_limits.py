"""Past each main limit, the real command answers under a cap on its memory and its CPU time."""

import http.client
import json
import re
import signal

import av
import pytest
from PIL import Image

from facetrail.detection.merging import MAX_FACES
from servers import wait_for

SIDE = 12_000  # px; such a picture takes 430 MB as colour pixels
CAP = "from hardening.tampering import cap; cap(megabytes=300, cpu_seconds=10);"
WORKING_CAP = "from hardening.tampering import cap; cap(megabytes=600, cpu_seconds=30);"
pytestmark = pytest.mark.slow


def refusal(launcher, *command):
    done = launcher.run(*command, first=CAP)
    assert done.code == 1 and "Traceback" not in done.errors, done
    assert len(done.errors) < 1000
    return done.output + done.errors


@pytest.fixture(scope="module")
def huge_photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("huge") / "huge.png"
    Image.new("1", (SIDE, SIDE)).save(path)
    return path


def test_the_cap_bites(launcher, huge_photo):
    lifted = "from facetrail.media import photos; photos.MAX_PIXELS *= 2"
    done = launcher.run("identify", huge_photo, first=CAP + lifted)
    assert done.code == 1 and "not enough memory" in done.errors, done


@pytest.mark.parametrize("command", ["identify", "search", "enroll --name Ann"])
def test_pixels_of_a_photo(launcher, enrolled, huge_photo, command):
    assert "larger than 128 megapixels" in refusal(launcher, *command.split(), huge_photo)


@pytest.mark.parametrize("sound_frames", [0, 3], ids=["from the start", "midway"])
def test_pixels_of_a_video(launcher, tmp_path, sound_frames):
    small, huge = (Image.new("L", (side, side)).tobytes("jpeg", "L") for side in (64, SIDE))
    with av.open(tmp_path / "huge.avi", "w") as video:
        stream = video.add_stream("mjpeg", 25, width=64, height=64, pix_fmt="yuvj420p")
        for number, content in enumerate([small] * sound_frames + [huge] * 3):
            packet = av.Packet(content)
            packet.stream, packet.pts, packet.dts = stream, number, number
            video.mux(packet)
    assert "the limit is 8192×4352" in refusal(launcher, "replay", tmp_path / "huge.avi")


def test_faces_in_a_picture(launcher, shared, samples, tmp_path):
    face = Image.open(samples / "people" / "ORL 5" / "1.jpg").resize((46, 56))
    crowd = Image.new("RGB", (20 * 46, 15 * 56))
    for place in range(300):
        crowd.paste(face, (place % 20 * 46, place // 20 * 56))
    crowd.save(tmp_path / "crowd.png")
    command = "identify", tmp_path / "crowd.png", "--json", "--models", shared / "models"
    done = launcher.run(*command, first=WORKING_CAP)
    assert len(json.loads(done.output)["faces"]) == MAX_FACES
    assert f"only the {MAX_FACES} surest" in done.errors


def test_length_of_a_name(launcher, enrolled, samples):
    name, photo = "Zoë " * 30_000, samples / "people" / "ORL 5" / "1.jpg"
    for command in ("enroll", "--name", name, photo), ("rename", "ORL 5", name):
        assert "at most 100 characters" in refusal(launcher, *command)


def test_uploads_and_the_rate_of_requests(launcher, moment, home, huge_photo):
    from facetrail.service.api import common, guard

    # The bucket does not refill, so the count is the same on a machine of any speed.
    stop = "from facetrail.service.api import guard; "
    stop += "guard.time = type('', (), {'monotonic': float})"
    launcher.start("serve", moment, "--port", 0, first=WORKING_CAP + stop)
    try:
        wait_for(lambda: "camera_offline" in launcher.output)
        address = re.search(r"http://(\S+)/", launcher.errors)[1]
        headers = {"Authorization": f"Bearer {(home / guard.TOKEN_FILE).read_text().strip()}"}
        connection = http.client.HTTPConnection(address, timeout=60)

        def ask(method, path, body=None):
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

        unannounced = (bytes(10**6) for _ in range(common.MAX_PHOTO // 10**6 + 1))
        assert ask("POST", "/api/people?name=Ann", unannounced)[0] == 413
        connection.close()
        assert "128 megapixels" in ask("POST", "/api/people?name=Ann", huge_photo.read_bytes())[1]
        left = int(guard.BURST) - 2
        assert [ask("HEAD", "/api/none")[0] for _ in range(left + 1)] == [404] * left + [429]
        assert ask("GET", "/health")[0] == 200
        connection.close()
    finally:
        done = launcher.finish(signal.SIGTERM)
    assert done.code == 0, done.errors
