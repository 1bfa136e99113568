"""Views and vectors of noise: each can be made again from its number, and found in a file."""

import numpy as np

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.storage.gallery import person_id
from facetrail.storage.sightings import put_sighting


def view(number, side=24):
    random = np.random.default_rng(number)
    crop = random.integers(0, 256, (side, side + 2, 3), np.uint8)
    landmarks = random.uniform(0, side, (5, 2)).astype(np.float32)
    return FaceView(crop, Detection(Box(*random.uniform(1, side / 2, 4).tolist()), 0.9, landmarks))


def vector(number, size=300):
    return np.random.default_rng([number, 1]).bytes(size)


def see(gallery, number, name=None, side=24):
    """Store or update a camera's sighting at this many seconds after 1970, and give its id."""
    visit, span = f"v{number}", (number, number)
    with gallery.database.writing() as db:
        put_sighting(db, visit, "door", span, person_id(db, name), None, view(number, side))
        return db.execute("SELECT id FROM sightings WHERE visit = ?", (visit,)).fetchone()[0]
