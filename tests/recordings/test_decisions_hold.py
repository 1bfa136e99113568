"""Whatever is decided and enrolled later, each decision on a real scene still holds."""

import random
from collections import defaultdict

import pytest

from facetrail import Enroller, FacetrailError, Gallery, timeline

NAMES = "Ann", "Bo", "Cy", "Di"
STEPS = 14
SEEDS = 5, 7, 13, 17, 20


def faces(found, *ids):
    """The subject of each box."""
    subjects = map(found.subject, ids) if ids else found.subjects
    return {(row[0], *row[2].tolist()): each for each in subjects for row in each.boxes.tolist()}


class Labeller:
    """It decides at random, and notes what it may expect of each box until it decides again."""

    def __init__(self, scene, first, enroller, seed):
        self.path, self.photos = next(scene.glob("video.*")), sorted(scene.glob("people/*/*"))
        self.enroller, self.random = enroller, random.Random(seed)
        self.found = enroller.save(self.path, first)
        self.given, self.refused, self.apart, self.together = {}, defaultdict(set), [], []

    def state(self):
        people = [(p.name, p.photos, p.corrections) for p in self.enroller.gallery.people()]
        return people, {box: (each.id, each.name) for box, each in faces(self.found).items()}

    def save(self, edited, boxes, joins=()):
        """`joins` are the boxes that the user has just declared one person."""
        self.found = self.enroller.save(self.path, edited, enrol=True)
        self.given = {box: name for box, name in self.given.items() if box not in boxes}
        self.together = [each for each in self.together if each.isdisjoint(boxes)]
        self.apart = [(a, b) for a, b in self.apart if a.isdisjoint(joins) or b.isdisjoint(joins)]

    def name(self, one, other, name, frame):
        self.named(self.found.named(one.id, name), {*faces(self.found, one.id)}, name)

    def name_appearance(self, one, other, name, frame):
        edited, whole = self.found.appearance_named(one.id, frame, name), faces(self.found, one.id)
        numbers = edited.log[-1].anchors["number"]
        self.named(edited, part := {box for box in whole if box[0] in numbers}, name)
        self.apart += [(part, {*whole} - part)] * (one.name != name)

    def named(self, edited, boxes, name):
        theirs = {box for box, each in faces(self.found).items() if each.name == name}
        self.save(edited, boxes, boxes | theirs)
        self.given |= dict.fromkeys(boxes, name)
        for box in boxes:
            self.refused[box].discard(name)

    def refuse(self, one, other, name, frame):
        boxes = {*faces(self.found, one.id)}
        self.save(self.found.not_this_person(one.id), boxes)
        for box in boxes:
            self.refused[box].add(one.name)

    def split(self, one, other, name, frame):
        boxes = {*faces(self.found, one.id)}
        later = {box for box in boxes if box[0] >= frame}
        self.save(self.found.split(one.id, frame), later)
        self.apart.append((boxes - later, later))

    def merge(self, one, other, name, frame):
        boxes = {*faces(self.found, one.id, other.id)}
        self.save(self.found.merged(one.id, other.id), boxes, boxes)
        self.together.append(boxes)
        for box in boxes:
            self.refused[box].discard(one.name or other.name)

    def enrol(self, one, other, name, frame):
        self.enroller.enrol_files(name, self.photos[NAMES.index(name) % len(self.photos)])
        self.found = self.enroller.timelines.open(self.path)

    def step(self):
        choose, before = self.random.choice, self.state()
        one, other = choose(self.found.subjects), choose(self.found.subjects)
        edits = self.name, self.name_appearance, self.refuse, self.split, self.merge
        act, name = choose([*edits, self.enrol]), choose(NAMES)
        frame = int(choose(one.boxes["number"]))
        print({s.id: s.name for s in self.found.subjects}, act.__name__, one.id, other.id, name)
        try:
            act(one, other, name, frame)
        except FacetrailError:
            return
        after = self.state()
        stayed = {id for box, (id, _) in after[1].items() if before[1].get(box, [0])[0] == id}
        old, new = ({id for id, _ in state[1].values()} for state in (before, after))
        assert old & new == stayed, "an id has passed to someone else"
        if act in edits:
            self.found = self.enroller.save(self.path, self.found.undone())
            assert self.state() == before
            self.found = self.enroller.save(self.path, self.found.redone())
            assert self.state() == after

    def forget(self, name):
        """Nothing is listed of where they were, and nobody takes over their name."""
        gallery = self.enroller.gallery
        listed = {each.id for each in gallery.sightings.recorded(person=name)}
        theirs = {box for box, each in faces(self.found).items() if each.name == name}
        gallery.forget(name, self.enroller.models)
        self.found = self.enroller.timelines.open(self.path)
        assert listed.isdisjoint(each.id for each in gallery.sightings.recorded())
        now = faces(self.found)
        assert {(now[box].name, now[box].erased) for box in theirs if box in now} <= {(None, True)}

    def check(self):
        recorded = self.enroller.gallery.sightings.recorded()
        visits = ((v.started, v.subject.name or "") for v in self.found.visits)
        assert sorted((each.started, each.name or "") for each in recorded) == sorted(visits)
        now = faces(self.found)  # of a face's two boxes at a cut, a subject keeps one

        def subjects(boxes):
            return {now[box] for box in boxes if box in now}

        for box, subject in now.items():
            assert subject.name == self.given.get(box, subject.name)
            assert not subject.name or subject.name not in self.refused[box]
        assert all(len(subjects(boxes)) == 1 for boxes in self.together)
        assert all(subjects(one).isdisjoint(subjects(other)) for one, other in self.apart)


@pytest.fixture(scope="module", params=["sofa", "sitcom", "neon"])
def scene(request, shared, cnn_models):
    folder = shared / "scenes" / request.param
    return folder, timeline(next(folder.glob("video.*")), cnn_models)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_every_decision_holds_and_can_be_undone(scene, seed, home, cnn_models):
    with Gallery(home) as gallery:
        labeller = Labeller(*scene, Enroller(cnn_models, gallery), seed)
        for _ in range(STEPS):
            labeller.step()
            labeller.check()
        for person in gallery.people():
            labeller.forget(person.name)
