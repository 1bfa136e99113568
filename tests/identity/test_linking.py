"""Linking and scheduling as plain functions: no video, no models, no threads."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.identity.linking import absorb, link
from facetrail.identity.motion import motion_odds
from facetrail.identity.scheduler import Schedule
from facetrail.identity.tracklets import Appearance, Position, Tracklet
from facetrail.recognition.identifier import Verdict

RATE = 0.001


@dataclass(frozen=True)
class Face:
    """Stands in for a template: whose it is, and how much it tells."""

    person: str
    weight: float = 1.0
    count: int = 2

    @property
    def embedding(self):
        return SimpleNamespace(quality=self.weight)

    def merged(self, other):
        assert other.person == self.person, "two people were pooled"
        return Face(self.person, max(self.weight, other.weight))


def scorer(a, b):
    return np.array(
        [[(12 if x.person == y.person else -8) * x.weight * y.weight for y in b] for x in a]
    )


def at(x, time, shot=0, velocity=0j, at_edge=False):
    return Position(Box(x, 100, 50, 50), time, velocity, shot, at_edge)


def tracklet(person, start, end, x=100, *, weight=1.0, name=None, shot=0):
    verdict = Verdict(name, closest=name, log_ratio=9.0) if name else Verdict()
    appearance = Appearance(person and Face(person, weight), verdict)
    return Tracklet(0, at(x, start, shot), at(x, end, shot), end, appearance)


def gone(id, *arguments, **options):
    return absorb(tracklet(*arguments, **options), None, id)


def linked(new, absent, rate=RATE):
    links = link(new, absent, scorer, rate)
    return [each and (each.identity.id, bool(each.sure)) for each, _ in links]


def test_appearance_links_across_a_cut_and_place_does_not():
    absent = [gone(1, "a", 0, 1, 100), gone(2, "b", 0, 1, 300)]
    swapped = [tracklet("b", 1.04, 2, 100, shot=1), tracklet("a", 1.04, 2, 300, shot=1)]
    assert linked(swapped, absent) == [(2, True), (1, True)]
    assert linked([tracklet(None, 1.04, 2, 100, shot=1)], absent) == [None]


@pytest.mark.parametrize("rate", [1e-6, RATE, 0.1])
def test_place_alone_carries_an_id_but_never_a_name(rate):
    absent = [gone(1, "a", 0, 1, name="Ada")]
    ((each, _),) = link([tracklet("a", 1.2, 2, weight=0.05)], absent, scorer, rate)
    assert (each.identity.id, each.appearance.verdict.name) == (1, None)


def test_place_does_not_carry_an_id_against_a_good_view():
    assert linked([tracklet("b", 1.04, 2, weight=0.8)], [gone(1, "a", 0, 1)]) == [None]


def test_after_a_contradiction_place_carries_an_id_only_with_support():
    def neutral(a, b):
        return np.ones((len(a), len(b)))

    new, absent = tracklet("b", 1.04, 2), [gone(1, "a", 0, 1)]
    contradicted = replace(new, first=replace(new.first, burden=2.0))
    assert link([new], absent, neutral, RATE)[0][0].identity.id == 1
    assert link([contradicted], absent, neutral, RATE)[0][0] is None


def test_an_id_that_has_been_shown_changes_only_for_clear_odds():
    absent = [gone(1, "a", 0, 1)]
    faint, clear = (tracklet("a", 9, 10, weight=weight, shot=1) for weight in (0.3, 0.6))
    assert linked([faint], absent) == [(1, False)]
    assert link([faint], absent, scorer, RATE, {faint.number})[0][0] is None
    assert link([clear], absent, scorer, RATE, {clear.number})[0][0].identity.id == 1


def test_a_face_that_travels_may_look_less_like_itself_than_one_that_stays():
    stayed, new = gone(1, "a", 0, 1), [tracklet("b", 1.04, 2, weight=0.8)]
    travelled = replace(stayed, last=replace(stayed.last, still=False))
    assert (linked(new, [stayed]), linked(new, [travelled])) == ([None], [(1, False)])


def test_a_stricter_rate_asks_more_of_a_link_that_passes_a_name_on():
    new, absent = [tracklet("a", 9, 10, weight=0.7, shot=1)], [gone(1, "a", 0, 1, name="Ada")]
    assert (linked(new, absent), linked(new, absent, 1e-6)) == ([(1, True)], [(1, False)])


def test_faces_that_were_on_screen_together_are_never_linked():
    assert linked([tracklet("a", 1, 2)], [gone(1, "a", 0, 1)]) == [None]


def test_names_join_and_part_what_the_templates_cannot():
    absent = [gone(1, "a", 0, 1, weight=0.01, name="Ada")]
    assert linked([tracklet("a", 9, 10, shot=1, name="Ada")], absent) == [(1, True)]
    assert linked([tracklet("b", 1.04, 2, name="Grace")], absent) == [None]


def test_a_tracklet_that_is_like_two_identities_joins_them_under_the_older_id():
    absent = [gone(1, "a", 0, 1), gone(2, "a", 2, 3), gone(3, "a", 2.5, 3, 300)]
    new = tracklet("a", 3.04, 4)
    ((each, _),) = link([new], absent, scorer, RATE)
    identity = absorb(new, each, 4)
    assert (identity.id, identity.former_ids) == (1, (2, 4))
    assert identity.spans == ((0, 1), (2, 3), (3.04, 4))


def test_a_link_by_place_leaves_the_templates_unmixed():
    new, absent = tracklet("b", 1.04, 2, weight=0.05), [gone(1, "a", 0, 1, name="Ada")]
    ((each, _),) = link([new], absent, scorer, RATE)
    assert absorb(new, each, 1).appearance is absent[0].appearance


someone = st.tuples(st.sampled_from("abcd"), st.floats(0, 9), st.floats(0, 400), st.floats(0, 1))


@given(st.lists(someone, max_size=6), st.lists(someone, max_size=6))
def test_no_identity_goes_to_two_tracklets_nor_is_surely_another_persons(before, now):
    absent = [gone(n, p, t, t + 1, x, weight=w) for n, (p, t, x, w) in enumerate(before, 1)]
    new = [tracklet(p, t + 2, 12, x, weight=w) for p, t, x, w in now]
    taken = []
    for one, (each, _) in zip(new, link(new, absent, scorer, RATE), strict=True):
        if each:
            taken += {each.identity, *each.sure}
            assert all(identity.end < one.first.time for identity in (each.identity, *each.sure))
            assert {i.appearance.template.person for i in each.sure} <= {
                one.appearance.template.person
            }
    assert len(taken) == len(set(taken))


def test_the_motion_prior_favours_the_same_place_soon_and_on_course():
    last = at(100, 0, velocity=100 + 0j)
    on_course = motion_odds(last, at(170, 1), 1)
    assert on_course > 1 > motion_odds(last, at(500, 1), 1)
    assert on_course > motion_odds(last, at(30, 1), 1)
    assert on_course > motion_odds(replace(last, at_edge=True), at(170, 1, at_edge=True), 1)
    assert motion_odds(at(100, 0), at(100, 0.2), 1) > motion_odds(at(100, 0), at(100, 20), 1)


def test_new_then_improving_then_settled_tracklets_are_embedded():
    def urgency(time, quality, held, stake=1.0):
        schedule = Schedule(0)
        schedule.asked(0, held, Box(0, 0, 50, 50))
        return schedule.urgency(time, quality, stake)

    assert urgency(0.2, 0.6, 0) > urgency(0.2, 0.6, 0.3) >= 1 > urgency(0.2, 0.3, 0.6)
    assert urgency(1, 0.9, 0.9, stake=0) < 1 <= urgency(9, 0.9, 0.9, stake=0)
    assert urgency(9, 0.01, 0) == urgency(0.01, 0.9, 0.1) == 0
