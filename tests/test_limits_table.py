"""The table in the reference gives the code's own values."""

import importlib.util
import re
from pathlib import Path

import pytest

REFERENCE = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
PAGE = REFERENCE.split("\n## Limits\n")[1].split("\n## ")[0]
ROWS = dict(re.findall(r"^\|[^|]*\| ([^|]+) \| ([^|]+) \|[^|]+\|$", PAGE, re.M)[1:])

# For each row, the modules and expressions that give its numbers, in their order.
SOURCES = {
    "A photo": {"facetrail.media.photos": "MAX_PIXELS / 1e6"},
    "A video frame": {"facetrail.media.decoding": "MAX_PIXELS / 4352, MAX_PIXELS / 8192"},
    "An animation that `blur` writes": {"facetrail.media.animations": "MOST_WRITTEN / 1e6"},
    "Faces in a picture, or tracks at once": {"facetrail.detection.merging": "MAX_FACES"},
    "A face's `crop`": {"facetrail.recognition.closeup": "LARGEST_CROP"},
    "The shape that `reframe` crops to": {"facetrail.reframing.crops": "MAX_ASPECT"},
    "Likely faces offered at once": {"facetrail.library.ranking": "OFFERED"},
    "Clips in an EDL": {"facetrail.timelines.edit_lists": "MOST_EVENTS"},
    "A name drawn on a video": {"facetrail.media.drawing": "LONGEST_LABEL"},
    "Lanes in a picture of the cast": {"facetrail.timelines.cast_picture": "MAX_LANES"},
    "A name": {"facetrail.core.names": "MAX_NAME_LENGTH"},
    "Files for one person in one enrolment": {"facetrail.library.enrolment.selection": "MAX_FILES"},
    "Views kept from one enrolment": {"facetrail.library.enrolment.selection": "MAX_NEW_VIEWS"},
    "A video to enrol from": {"facetrail.library.enrolment.video": "MAX_SECONDS, MAX_TRACKS"},
    "Waiting for another writer": {"facetrail.storage.connections": "BUSY_TIMEOUT"},
    "Open sources": {"facetrail_ui.core.session": "MAX_SOURCES"},
    "Photos in one enrolment dialog": {"facetrail_ui.core.photo_import": "MAX_PHOTOS"},
    "Visits listed for a camera": {"facetrail_ui.core.seen": "MAX_VISITS"},
    "Boxes in a camera's track export": {"facetrail_ui.core.camera": "KEPT_BOXES"},
    "Visitors listed": {"facetrail_ui.core.visitors": "LISTED"},
    "The configuration": {
        "facetrail.service.config_file": "MAX_BYTES / 1e6",
        "facetrail.service.config": "MAX_CAMERAS, MAX_WEBHOOKS, MAX_CORNERS",
    },
    "A camera's address": {"facetrail.media.address": "MAX_LENGTH"},
    "A picture from an HTTP camera": {"facetrail.cameras.jpegs": "MAX_BYTES / 1e6"},
    "A snapshot camera's answer": {"facetrail.cameras.certificates": "SOCKET_TIMEOUT"},
    "A camera's silence": {"facetrail.cameras.live": "FROZEN_AFTER, KEY_FRAME_WAIT"},
    "An uploaded photo": {"facetrail.service.api.common": "MAX_PHOTO / 1e6, UPLOAD_TIMEOUT"},
    "Uploads at once": {"facetrail.service.api.common": "MAX_UPLOADS"},
    "Any other request body": {"facetrail.service.api.common": "MAX_BODY"},
    "Requests with the token": {"facetrail.service.api.guard": "RATE, BURST"},
    "Requests without it, counted apart": {
        "facetrail.service.api.guard": "STRANGER_RATE, STRANGER_BURST"
    },
    "Connections": {"facetrail.service.server": "MAX_CONNECTIONS"},
    "Listeners to the event stream": {"facetrail.service.api.stream": "MAX_LISTENERS, MAX_BEHIND"},
    "Rows in one answer": {"facetrail.service.api.sightings": "MAX_SIGHTINGS, MAX_VISITORS"},
    "An answer from a broker or webhook": {
        "facetrail.service.events.delivery": "CONNECT_TIMEOUT, ANSWER_TIMEOUT"
    },
    "Events that wait for one destination": {"facetrail.storage.outbox": "MAX_WAITING"},
    "Updates held in memory while the store cannot be written": {
        "facetrail.service.events.writer": "MAX_UNSAVED"
    },
    "Scenes and clips among them": {"facetrail.service.events.writer": "MAX_UNSAVED_BYTES / 1e6"},
    "A clip": {
        "facetrail.service.cameras.snapshots": "MAX_CLIP",
        "facetrail.media.packet_buffer": "MAX_BYTES / 1e6",
    },
    "A scene": {"facetrail.service.cameras.snapshots": "SCENE_SIDE"},
    "Posters, for one camera": {"facetrail.service.cameras.static_faces": "MAX_SPOTS"},
    "Updates that a child process or Ray worker holds": {
        "facetrail.service.cameras.group": "MAX_UNFETCHED"
    },
    "Unknown sightings that are grouped into visitors": {
        "facetrail.library.grouping": "MAX_GROUPED"
    },
    "Video that `index` stores at once": {"facetrail.timelines.pieces": "PART_LENGTH / 60"},
    "An answer from a Ray cluster's head": {"facetrail.cluster.connection": "CONNECT_TIMEOUT"},
    "Tries of one part on a Ray cluster": {"facetrail.cluster.indexing": "1 + RETRIES"},
    "A contact sheet": {"facetrail.library.sheet": "MAX_ROWS, COLUMNS"},
    "A truth or CSV file": {"facetrail.media.tables": "MAX_BYTES / 1e6, MAX_TITLE_LINES"},
    "Truth boxes": {"facetrail.evaluation.truth": "MAX_BOXES_PER_FRAME, MAX_COORDINATE"},
    "Clips in one evaluation": {"facetrail.evaluation.clips": "MAX_CLIPS"},
    "A report": {"facetrail.evaluation.report": "MAX_PICTURES, MAX_TIMELINES, MAX_CLIP_TIMELINES"},
    "Face crops in memory": {"facetrail.experiments.model_folder": "MAX_CROP_BYTES / 1e6"},
    "A Caffe file": {"facetrail_models.networks.caffe": "MAX_BYTES // 1e6"},
    "The fusion study": {
        "facetrail.experiments.fusion.study": "MAX_PHOTOS, MAX_PEOPLE",
        "facetrail.cli.experiment": "MAX_SPLITS",
    },
    "Conditions in the robustness study": {
        "facetrail.experiments.robustness.plan": "MAX_CONDITIONS"
    },
    "Threads, workers or processes": {"facetrail.cli.options": "MAX_THREADS"},
    "The smallest face to look for": {"facetrail.core.settings": "SMALLEST_FACE"},
    "An embedder's input": {"facetrail_models.embedder": "MIN_SIZE, MAX_SIZE"},
}


def constants(module):
    """Its plain numbers. They are read from the source, since importing may need torch or Ray."""
    source, found = Path(importlib.util.find_spec(module).origin).read_text("utf-8"), {}
    exec("\n".join(re.findall(r"^[A-Z_, ]+ = [-\d_.,e* ]+(?=#|$)", source, re.M)), found)
    return found


def test_every_row_has_a_source():
    assert set(ROWS) - set(SOURCES) == {"Free disk space, in times the store's size"}  # SQLite's


@pytest.mark.parametrize("row", SOURCES)
def test_a_row_gives_the_values_in_the_code(row):
    shown = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", ROWS[row])]
    values = []
    for module, expression in SOURCES[row].items():
        values += eval(f"[{expression}]", constants(module))
    assert shown == values
