# ruff: noqa: E402
import pytest

for package in ("fastapi", "paho", "prometheus_client", "uvicorn"):
    pytest.importorskip(package, reason="the serve extra is not installed")

import contextlib
import shutil
import subprocess
import time

from facetrail import replay
from facetrail.library.enroller import Enroller
from facetrail.library.gallery import Gallery
from facetrail.service.cameras.group import CameraReport
from facetrail.timelines.visits import Visits
from servers import encode, free_port, program
from serving import AWKWARD, Receiver, Served, Subscriber
from sites import start_site

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture
def gallery(home):
    with Gallery(home) as gallery:
        yield gallery


@pytest.fixture(scope="session")
def doorbell(samples, tmp_path_factory):
    """ORL 8 and a stranger walk up to the door, in 4 s."""
    target = tmp_path_factory.mktemp("clips") / "door.mp4"
    return encode(samples / "doorbell/video.mp4", target, "-r", "12.5", "-g", "6")


@pytest.fixture(scope="session")
def enrolled_folder(samples, cnn_models, tmp_path_factory):
    with Gallery(tmp_path_factory.mktemp("enrolled")) as gallery:
        photos = sorted((samples / "people/ORL 8").iterdir())
        assert Enroller(cnn_models, gallery).enrol_files("ORL 8", photos).added
    return gallery.folder


@pytest.fixture
def serve(enrolled_folder, home, shared, monkeypatch):
    """Start the service on a data folder in which ORL 8 is enrolled."""
    shutil.copytree(enrolled_folder, home)
    monkeypatch.setenv("FACETRAIL_MODELS", str(shared / "models"))
    started = []

    def start(*arguments, **options):
        started.append(Served(*arguments, **options))
        return started[-1]

    yield start
    for served in started:
        served.end("kill")


@pytest.fixture
def receiver():
    receiver = Receiver()
    receiver.start()
    yield receiver
    receiver.stop()


@pytest.fixture
def subscriber(broker):
    subscriber = Subscriber(broker.port)
    yield subscriber
    subscriber.close()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture(scope="session")
def doorbell_reports(doorbell, cnn_models, enrolled_folder):
    """What a camera reports about that clip."""
    visits, changes = Visits(), []
    with Gallery(enrolled_folder) as gallery:
        for result in replay(doorbell, cnn_models, gallery):
            changes += visits.update(result, result.frame.time)
    epoch = time.time() - 60
    return [
        CameraReport("door", change, epoch + change.time, epoch)
        for change in changes + visits.close(4)
    ]


@pytest.fixture(scope="session")
def hall(tmp_path_factory):
    return encode("smptebars=320x180:5:1", tmp_path_factory.mktemp("clips") / "hall.mp4")


@pytest.fixture
def run_service(enrolled_folder, home, cnn_models):
    """Start the service in this process, on a data folder in which ORL 8 is enrolled."""
    shutil.copytree(enrolled_folder, home)
    with contextlib.ExitStack() as stack:

        def start(reports=(), **tables):
            stack.close()
            return start_site(stack, home, cnn_models, reports, **tables)

        yield start


@pytest.fixture
def site(run_service, doorbell_reports, hall):
    """The service after the doorbell's visits, with an empty hall in view."""
    cameras = [
        {"name": AWKWARD, "source": str(hall), "loop": True},
        {"name": "Yard", "source": f"rtsp://127.0.0.1:{free_port()}/yard"},
    ]
    quiet = [{"url": f"http://127.0.0.1:{free_port()}", "events": ["name_changed"]}]
    return run_service(doorbell_reports, cameras=cameras, webhooks=quiet)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    from browsing import playwright

    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, request):
    """It fails the test on a script's error."""
    size, errors = SIZES[getattr(request, "param", "desktop")], []
    with browser.new_context(**size) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert errors == []
