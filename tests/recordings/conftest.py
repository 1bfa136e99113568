import shutil
import uuid
from types import SimpleNamespace

import pytest

from facetrail import Gallery
from facetrail.core.faces import FaceView
from facetrail.core.workers import Workers
from facetrail.detection.factory import make_detector
from facetrail.indexing.indexer import Indexer
from facetrail.indexing.tasks import do_task
from facetrail.library.enroller import Enroller
from facetrail.media.photos import read_photo
from facetrail.storage.sightings import put_sighting
from servers import encode


@pytest.fixture
def gallery(home):
    with Gallery(home) as gallery:
        yield gallery


@pytest.fixture(scope="session")
def index(cnn_models):
    """It works in the test's own process, and calls `before` with each piece."""

    def run(gallery, *files, before=lambda part: None, models=cnn_models, **options):
        def work(task):
            before(task.piece)
            return do_task(models, task)

        with Workers(work, 1) as workers:
            return list(Indexer(models, gallery, workers, **options).run(files))

    return run


@pytest.fixture(scope="session")
def small_clip(samples, tmp_path_factory):
    """ORL 8 and a stranger, in 4 s."""
    target = tmp_path_factory.mktemp("clip") / "door.mp4"
    return encode(samples / "doorbell/video.mp4", target, "-r", "12.5", "-g", "6")


@pytest.fixture
def clip(small_clip, tmp_path):
    return shutil.copy(small_clip, tmp_path / "door.mp4")


@pytest.fixture
def enrol(gallery, cnn_models, samples):
    photos = sorted((samples / "people/ORL 8").iterdir())
    return lambda: Enroller(cnn_models, gallery).enrol_files("ORL 8", photos)


@pytest.fixture(scope="session")
def pointing(face_set, cnn_models):
    """`.photo(person, series, yaw)` of Pointing'04, and `.view` of the face in it."""
    folder, detector = face_set("pointing04"), make_detector(cnn_models)

    def photo(person, series, yaw=0):
        return next(folder.rglob(f"person{person:02}{series}??+0{yaw:+}.jpg"))

    def view(*which):
        picture = read_photo(photo(*which))
        return FaceView.of(picture, detector.find_all(picture)[0])

    return SimpleNamespace(photo=photo, view=view)


@pytest.fixture
def seen(gallery):
    """Store a camera's sighting as the service does, and give its id."""

    def store(view, camera="door", start=0.0, visit=None):
        visit, span = visit or uuid.uuid4().hex, (1.7e9 + start, 1.7e9 + start + 5)
        with gallery.database.writing() as db:
            return put_sighting(db, visit, camera, span, None, view)

    return store
