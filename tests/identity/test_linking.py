"""The linker and the namer on tracklets that are made by hand, from real faces and scores."""

import itertools
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail import Gallery, Settings
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.identity import clustering
from facetrail.identity.clustering import cluster
from facetrail.identity.cues import motion_terms
from facetrail.identity.fit import FIT
from facetrail.identity.linking import Linker, assign, contested
from facetrail.identity.live import MEMORY, LiveIdentities
from facetrail.identity.naming import Namer
from facetrail.identity.tracklets import (
    SINGLES,
    SPAN,
    Appearance,
    Identity,
    Position,
    Tracklet,
    seen_together,
)
from facetrail.library.packing import pack_trajectory, unpack_trajectory
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from facetrail.timelines.analysis import BOX, Trajectory

PEOPLE = 6
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def views(face_set, cnn_models):
    """Six photos each of some of ORL's people."""
    detector, found = make_detector(cnn_models), []
    for person in sorted(path for path in face_set("orl").iterdir() if path.is_dir())[:PEOPLE]:
        photos = map(read_photo, sorted(person.iterdir())[:6])
        found.append([FaceView.of(photo, detector.find_all(photo)[0]) for photo in photos])
    return found


@pytest.fixture(scope="module")
def nobody(cnn_models):
    return Linker(Identifier(cnn_models))


@pytest.fixture(scope="module")
def knows_ada(cnn_models, views, tmp_path_factory):
    """Ada is person 0."""
    with Gallery(tmp_path_factory.mktemp("gallery")) as gallery:
        gallery.add("Ada", views[0][:1])
        return Linker(Identifier(cnn_models, gallery))


@pytest.fixture(scope="module")
def seen(views, nobody):
    """A tracklet of a person, or with None of a face that could not be embedded."""
    faces = [[Template.of(nobody.identifier.embed(view)) for view in row] for row in views]

    def make(person, start, end, x=100, *, shot=0, photos=(0, 1)):
        singles = [] if person is None else [faces[person][photo] for photo in photos]
        looks = reduce(Appearance.merged, (Appearance(s, (s,)) for s in singles), Appearance())
        number, box = next(_numbers), Box(x, 100, 60, 60)
        first, last = (Position(box, time, shot=shot, track=number) for time in (start, end))
        return Tracklet(number, first, last, end, looks)

    return make


def play(linker, *moments):
    """Each moment's tracklets replace those before. Gives the last one's ids and names."""
    live, before = LiveIdentities(linker, Namer(linker.identifier)), ()
    for shown in moments:
        labels, before = live.update(shown[0].end, shown, before), shown
    return [(labels[each.number].id, labels[each.number].verdict.name) for each in shown]


def test_appearance_links_across_a_cut_and_place_does_not(nobody, seen):
    before = [seen(0, 0, 1, 100), seen(1, 0, 1, 300)]
    swapped = [seen(p, 1.04, 2, x, shot=1, photos=(2, 3)) for p, x in ((1, 100), (0, 300))]
    assert play(nobody, before, swapped) == [(2, None), (1, None)]
    assert play(nobody, before, [seen(None, 1.04, 2, 100, shot=1)]) == [(3, None)]


def test_a_face_that_is_recognised_late_keeps_its_id_and_gets_its_name(knows_ada, seen):
    live = LiveIdentities(knows_ada, Namer(knows_ada.identifier))
    ada, glimpse = seen(0, 0, 1), seen(None, 2, 2, 400, shot=1)
    turned = replace(glimpse, end=3, appearance=seen(0, 2, 3, photos=(2, 3)).appearance)
    steps = (1, [ada], []), (2, [glimpse], [ada]), (3, [turned], [])
    labels = [label for step in steps for label in live.update(*step).values()]
    assert [(each.id, each.verdict.name, each.former_ids) for each in labels] == [
        (1, "Ada", ()),
        (2, None, ()),
        (2, "Ada", (1,)),
    ]


def test_an_id_that_only_its_place_gave_is_lost_to_views_of_another_face(knows_ada, seen):
    live = LiveIdentities(knows_ada, Namer(knows_ada.identifier))
    ada, glimpse = seen(0, 0, 1), seen(None, 1.5, 1.5)
    glimpse = replace(glimpse, first=replace(glimpse.first, track=ada.number))
    other = replace(glimpse, end=3, appearance=seen(1, 2, 3, photos=range(4)).appearance)
    steps = (1, [ada], []), (1.5, [glimpse], [ada]), (3, [other], [])
    labels = [label for step in steps for label in live.update(*step).values()]
    assert [each.id for each in labels] == [1, 1, 2] and labels[-1].verdict.name is None


@pytest.mark.parametrize(("between", "low", "high"), [(-np.inf, -0.1, 0), (6, 3.9, 4)])
def test_a_face_that_matches_two_is_sure_of_them_only_if_they_are_one(between, low, high):
    odds = contested(np.array([[0, between, 4], [between, 0, 4]]))[:, 2]
    assert ((low < odds) & (odds < high)).all()


def test_place_does_not_carry_an_id_or_a_name_against_good_views(knows_ada, seen):
    ada, other = seen(0, 0, 1), seen(1, 1.04, 2)
    other = replace(other, first=replace(other.first, track=ada.number))
    assert play(knows_ada, [ada], [other]) == [(2, None)]
    assert [each.name for each in cluster([ada, other], knows_ada)] == ["Ada", None]


def test_faces_that_were_on_screen_together_are_two_and_one_has_the_name(knows_ada, seen):
    twins = [seen(0, 0, 1, 100, photos=(2, 3)), seen(0, 0.5, 2, 300)]
    assert [each.name for each in cluster(twins, knows_ada)] == [None, "Ada"]
    assert play(knows_ada, twins) == [(1, None), (2, "Ada")]


@pytest.mark.parametrize(("absence", "id"), [(1, 1), (600, 1), (MEMORY + 1, 2)])
def test_a_face_gets_its_id_back_for_some_hours(nobody, seen, absence, id):
    back = seen(0, 1 + absence, 2 + absence, 400, photos=(0, 1, 2))
    assert play(nobody, [seen(0, 0, 1)], [back]) == [(id, None)]


def test_a_stricter_rate_asks_more_of_a_link_and_of_a_name(knows_ada, seen):
    rates = 1e-6, 1e-3, 0.1
    assert knows_ada.threshold(rates[0]) > knows_ada.threshold(rates[1]) > knows_ada.threshold(0.1)
    faces = [Identity.of(seen(p, 0, 1, photos=(n,))) for p in range(PEOPLE) for n in range(6)]
    namers = (Namer(knows_ada.identifier, Settings(false_name_rate=rate)) for rate in rates)
    strict, usual, lax = ({f for f in faces if namer.judge(f).name} for namer in namers)
    assert strict <= usual <= lax and strict != lax
    assert usual <= set(faces[:6])


def test_a_rival_who_matches_the_photo_too_counts_against_a_name(knows_ada, seen):
    namer = Namer(knows_ada.identifier)
    face, unlike, alike = (
        Identity.of(seen(p, 0, 1, photos=(n,))) for p, n in ((0, 2), (3, 0), (0, 3))
    )
    rates = [namer.judge(face, rivals).false_match_rate for rivals in ([unlike], [], [alike])]
    assert rates[0] <= rates[1] < rates[2]


someone = st.tuples(
    st.sampled_from([None, *range(PEOPLE)]),
    st.integers(0, 20),
    st.integers(0, 400),
    st.integers(0, 4),
)


@given(st.lists(someone, max_size=12), st.sampled_from([3, clustering.BATCH]))
def test_each_tracklet_has_one_identity_that_is_never_in_two_places(knows_ada, seen, cast, batch):
    tracklets = [seen(p, t, t + 1.5, x, shot=t, photos=(n, n + 1)) for p, t, x, n in cast]
    person = {each.number: p for each, (p, *_) in zip(tracklets, cast, strict=True)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clustering, "BATCH", batch)
        clusters = cluster(tracklets, knows_ada)
        assert clusters == cluster(tracklets[::-1], knows_ada)
    assert sorted(n for each in clusters for n in each.numbers) == sorted(person)
    assert sum(bool(each.name) for each in clusters) == (0 in person.values())
    for each in clusters:
        own = [Identity.of(t) for t in tracklets if t.number in each.numbers]
        assert not seen_together(own).any()
        assert len({person[number] for number in each.numbers}) == 1
        assert not each.name or person[each.numbers[0]] == 0


span = st.tuples(st.integers(0, 1), st.integers(0, 30), st.integers(0, 9))


@given(st.lists(st.lists(span, max_size=3), min_size=1, max_size=6))
def test_seen_together_agrees_with_comparing_all_pairs(people):
    rows = ([(source, 0, start, start + n) for source, start, n in spans] for spans in people)
    together = seen_together([Identity(np.array(each, SPAN), None) for each in rows])
    for i, j in itertools.permutations(range(len(people)), 2):
        assert together[i, j] == any(
            a == b and s <= t + m and t <= s + n
            for (a, s, n), (b, t, m) in itertools.product(people[i], people[j])
        )


@given(st.integers(0, 2**32), st.integers(1, 8))
def test_an_assignment_uses_nobody_twice_and_keeps_the_apart_apart(seed, size):
    random = np.random.default_rng(seed)
    offers, apart = random.normal(size=(size, size)), random.random((size, size)) < 0.3
    np.fill_diagonal(offers, -np.inf)
    groups = assign(offers, apart | apart.T, 0.5)
    used = [*groups, *itertools.chain(*groups.values())]
    assert len(used) == len(set(used)) and bool(groups) == (offers.max() >= 0.5)
    for column, rows in groups.items():
        assert (offers[rows, column] >= 0.5).all()
        assert not any(apart[pair] for pair in itertools.permutations(rows, 2))


def test_the_motion_prior_favours_the_same_place_soon_and_on_course():
    def odds(x, time, velocity=100, at_edge=False):
        last = Position(Box(100, 100, 50, 50), 0, complex(velocity), at_edge=at_edge)
        first = Position(Box(x, 100, 50, 50), time, at_edge=at_edge, track=1)
        pair = [Tracklet(0, at, at, at.time) for at in (last, first)]
        return FIT.motion @ motion_terms(pair)[:, 0, 1]

    assert odds(170, 1) > 0 > odds(500, 1)
    assert odds(170, 1) > max(odds(30, 1), odds(170, 1, at_edge=True))
    assert odds(100, 0.2, 0) > odds(100, 20, 0)


def test_a_tracklet_takes_bounded_room_and_is_stored_whole(seen):
    tracklet = seen(0, 0, 1, photos=[*range(6)] * 5)
    assert (tracklet.appearance.template.count, len(tracklet.appearance.singles)) == (30, SINGLES)
    looks = replace(tracklet.appearance, context=np.arange(9, dtype=np.float16))
    stored = Trajectory(replace(tracklet, appearance=looks), np.empty(0, BOX), ())
    track, face = pack_trajectory(stored)
    again = unpack_trajectory(track, face).tracklet.appearance
    assert np.array_equal(again.context, looks.context)
    assert np.array_equal([s.mean for s in again.singles], [s.mean for s in looks.singles])
    forgotten = unpack_trajectory(track, None).tracklet.appearance
    assert (forgotten.template, forgotten.singles, forgotten.context) == (None, (), None)
