"""The report of a replay whose mistakes are staged, on real frames."""

import base64
import itertools
import re
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, FrameResult, TrackedFace
from facetrail.core.settings import Settings
from facetrail.evaluation.naming import FaceOutcome
from facetrail.evaluation.report import COLOURS, Reviewed, write_evaluation
from facetrail.evaluation.review import PICTURE_SIDE, MistakeKind, MistakeLog
from facetrail.evaluation.runs import Run
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.truth import Truth, TruthBox
from facetrail.media.files import VideoFile
from facetrail.media.reports import figure_uri, plot

FRAMES = 100
ANN = '<script>alert("Ann")</script> & $x^$ 한'
FACE, CORNER = Box(150, 90, 60, 80), Box(620, -20, 60, 80)


def staged(number):
    """Ann: named late, then lost, then back under a new id, at first with a wrong name."""
    if 41 <= number <= 60:
        return [TrackedFace(9, CORNER, FaceState.FOLLOWED)] if number <= 43 else []
    name = None if number <= 10 else "Bob" if 61 <= number <= 65 else ANN
    return [TrackedFace(1 if number <= 40 else 2, FACE, FaceState.DETECTED, name)]


@pytest.fixture
def reviewed(samples):
    def run(tracker, limit=60, boxes=(FACE,)):
        people = [TruthBox(id, box) for id, box in enumerate(boxes, 1)]
        truth = Truth(dict.fromkeys(range(1, FRAMES + 1), people), {1: ANN})
        scorer, review = Scorer(truth), MistakeLog(limit)
        with VideoFile(samples / "cut/video.mp4") as video:
            for frame in itertools.islice(video, FRAMES):
                review.add(frame, scorer.add(FrameResult(frame, tuple(tracker(frame.number)))))
        review.finish()
        return Reviewed(truth, Run(scorer.scores(), FRAMES, 0.1), review)

    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def page_of(clip, path):
    write_evaluation(path, ANN, "builtin", Settings(detect_every=4, flow=False), {ANN: clip})
    return Page(path)


def test_each_mistake_is_listed_once_worst_first(reviewed):
    mistakes = reviewed(staged).review.mistakes
    assert [(one.kind, round(one.start * 25) + 1, one.frames) for one in mistakes] == [
        (MistakeKind.WRONG_NAME, 61, 5),
        (MistakeKind.SWITCH, 61, 1),
        (MistakeKind.MISSED_FACE, 41, 20),
        (MistakeKind.FALSE_BOX, 41, 3),
    ]
    assert all(0 <= one.pictured_frame - (one.start * 25 + 0.5) < one.frames for one in mistakes)


def test_a_long_wait_for_a_name_is_a_mistake(reviewed):
    review = reviewed(lambda _: [TrackedFace(1, FACE, FaceState.DETECTED)]).review
    assert [(one.kind, one.frames) for one in review.mistakes] == [
        (MistakeKind.MISSED_NAME, FRAMES)
    ]


def test_past_the_limit_the_worst_are_kept_and_all_are_counted(reviewed, tmp_path):
    clip = reviewed(staged, limit=3)
    assert MistakeKind.FALSE_BOX not in [one.kind for one in clip.review.mistakes]
    assert "The 3 worst of 4 are shown" in page_of(clip, tmp_path / "report.html").text


def test_the_timeline_shows_what_happened_when(reviewed, tmp_path):
    page = page_of(reviewed(staged), tmp_path / "report.html")
    paths = {
        attributes["stroke"]: attributes["d"] for tag, attributes in page.tags if tag == "path"
    }
    assert paths[COLOURS[FaceOutcome.MISSED_NAME]] == "M0 12h80"
    assert paths[COLOURS[FaceOutcome.RIGHT_NAME]] == "M80 12h240M520 12h280"
    assert paths[COLOURS[FaceOutcome.MISSED_FACE]] == "M320 12h160"
    assert paths[COLOURS[FaceOutcome.WRONG_NAME]] == "M480 12h40"


def test_the_page_stands_alone_and_names_stay_text(reviewed, tmp_path):
    page = page_of(reviewed(staged), tmp_path / "report.html")
    assert f"{ANN}, called Bob" in page.text
    assert "detect every 4, flow off" in page.text
    assert not {"script", "link", "a"} & {tag for tag, _ in page.tags}
    sides = []
    for source in [attributes["src"] for _, attributes in page.tags if "src" in attributes]:
        jpeg = base64.b64decode(source.removeprefix("data:image/jpeg;base64,"), validate=True)
        sides.append(len(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)))
    assert sides.count(PICTURE_SIDE) == 4


def test_a_crowd_with_endless_mistakes_gives_a_small_page(reviewed, tmp_path):
    crowd = [Box(x, y, 30, 30) for x in range(-80, 720, 80) for y in range(0, 360, 45)]

    def restless(number):
        faces = enumerate(crowd, 100 * number)
        return [TrackedFace(id, box, FaceState.DETECTED) for id, box in faces if number % 10 == 0]

    page = page_of(reviewed(restless, boxes=crowd), tmp_path / "report.html")
    assert "Not shown: 20 more people" in page.text
    assert re.search(r"The 60 worst of \d{3}", page.text)
    assert (tmp_path / "report.html").stat().st_size < 1_200_000


def test_a_plot_takes_any_label_as_text_and_repeats_its_bytes(recwarn):
    def draw():
        with plot() as figure:
            figure.subplots().set_title(ANN)
            return figure_uri(figure)

    svg = base64.b64decode(draw().partition(",")[2]).decode()
    assert "&lt;script&gt;" in svg and "$x^$ 한" in svg
    assert draw() == draw()
    assert not recwarn
