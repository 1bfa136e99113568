import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.settings import MatcherKind, Settings
from facetrail.recognition import references
from facetrail.recognition.evidence import KEPT_LATEST, MAX_VIEWS, Evidence
from facetrail.recognition.fusion import MONOCHROME, QUALITY, SETTING, Embedding, pool
from facetrail.recognition.identifier import EMBEDDED_PER_REFRESH, NEAR_MISS, Identifier, Verdict
from facetrail.recognition.matching import Classifier
from facetrail.storage.gallery import Gallery


def track(embeddings, pause=0.5):
    evidence = Evidence()
    for place, embedding in enumerate(embeddings):
        evidence = evidence.plus(embedding, place * pause)
    return evidence


def changed(embedding, place, value):
    values = embedding.values.copy()
    values[place] = value
    return Embedding(values)


@pytest.fixture
def enrolled(builtin_models, gallery, orl):
    """`enrolled(n)` is an identifier that knows the first n people, as "0", "1" and so on."""

    def make(count, models=builtin_models, **settings):
        for person in range(count):
            gallery.add(str(person), orl[person][:4])
        return Identifier(models, gallery, Settings(**settings))

    return make


def test_with_nobody_enrolled_there_is_no_score(enrolled, builtin_models, embedded):
    for identifier in enrolled(0), Identifier(builtin_models):
        assert identifier.identify(embedded[0][0]) == Verdict(stranger=True)
        assert identifier.judge(track(embedded[0])) == Verdict(stranger=True)
        assert identifier.judge(Evidence()) == Verdict()


@pytest.mark.parametrize("matcher", MatcherKind)
@pytest.mark.parametrize("count", [1, 2, 8])
def test_every_matcher_names_the_enrolled_and_no_stranger(enrolled, embedded, matcher, count):
    identifier = enrolled(count, matcher=matcher)
    names = [identifier.judge(track(photos[4:])).name for photos in embedded]
    assert names[0] == "0"
    assert all(name in (None, str(person)) for person, name in enumerate(names))
    assert not any(identifier.identify(d).name for photos in embedded[count:] for d in photos)


@pytest.mark.parametrize("matcher", [MatcherKind.SVM, MatcherKind.KNN])
def test_the_chosen_classifier_picks_the_person(enrolled, embedded, matcher, monkeypatch):
    identifier, face = enrolled(3, matcher=matcher), embedded[0][5]
    assert identifier.identify(face).name == "0"
    monkeypatch.setattr(Classifier, "choose", lambda *_: 2)
    verdict = identifier.identify(face)
    assert (verdict.name, verdict.closest) == (None, "2")


def test_the_default_matcher_does_not_import_scikit_learn():
    check = "import sys, facetrail.recognition.identifier; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_rate_is_the_threshold_on_the_chance(enrolled, embedded):
    identifier = enrolled(4)
    faces, counts = [d for photos in embedded for d in photos[4:]], []
    for rate in 1e-6, 1e-3, 0.1:
        identifier.configure(Settings(false_name_rate=rate))
        verdicts = [identifier.identify(face) for face in faces]
        assert all(bool(verdict.name) == (verdict.chance <= rate) for verdict in verdicts)
        counts.append(sum(bool(verdict.name) for verdict in verdicts))
    assert counts[0] < counts[1] < counts[2]


def test_the_publishers_threshold_is_a_further_gate(enrolled, gated, embedded):
    face = embedded[0][5]
    assert enrolled(1, gated(0.3)).identify(face).name == "0"
    assert enrolled(1, gated(0.999)).identify(face).name is None
    assert enrolled(1, gated(-1)).identify(embedded[1][5]).name is None


def test_monochrome_needs_more(enrolled, embedded):
    identifier, grey = enrolled(1), embedded[0][5]
    colour = changed(grey, MONOCHROME, 0)
    assert identifier.identify(grey).chance > 3 * identifier.identify(colour).chance


def test_looking_again_at_the_same_view_adds_no_chance(enrolled, embedded):
    identifier, face = enrolled(1), embedded[0][5]
    chances = [identifier.judge(track([face] * looks)).chance for looks in (1, 5, 10, 100)]
    assert chances[0] > identifier.identify(face).chance
    assert chances[1:3] == pytest.approx([chances[0]] * 2, rel=0.05)
    assert chances[3] > 5 * chances[0]


def test_views_that_match_nobody_count_against_a_lucky_one(enrolled, embedded):
    identifier, lucky = enrolled(1), embedded[0][5]
    assert identifier.judge(track([lucky])).name == "0"
    assert identifier.judge(track([*embedded[9][:3], lucky, *embedded[9][3:6]])).name is None


def test_a_new_good_view_is_not_drowned_by_earlier_ones(enrolled, embedded):
    identifier, earlier = enrolled(1), [changed(view, QUALITY, 0.7) for view in embedded[9][:5]]
    assert identifier.judge(track([*earlier, embedded[0][0]])).name == "0"
    assert identifier.judge(track([*earlier, changed(embedded[0][0], QUALITY, 0.3)])).name is None


@pytest.mark.parametrize(("models", "most"), [("cnn_models", 0.01), ("builtin_models", 0.035)])
def test_a_name_is_withdrawn_when_another_face_takes_the_track(request, gallery, orl, models, most):
    identifier, kept = Identifier(request.getfixturevalue(models), gallery), []
    embedded = [[identifier.embed(view) for view in views[:4]] for views in orl]
    for views, owner in zip(orl, embedded, strict=True):
        gallery.add("Owner", views[:4])
        identifier.refresh()
        before = track(owner)
        assert identifier.judge(before).name == "Owner"
        for newcomer in (photos for photos in embedded if photos is not owner):
            kept.append(bool(identifier.judge(before.plus(newcomer[0], 2), "Owner").name))
        gallery.forget("Owner")
    assert np.mean(kept) < most


def test_a_newcomers_poor_view_does_not_excuse_their_good_one(enrolled, embedded):
    identifier, good = enrolled(1), embedded[9][0]
    views = [*embedded[0], changed(good, QUALITY, 0.2)]
    assert identifier.judge(track(views), "0").name == "0"
    assert identifier.judge(track([*views, good]), "0").name is None


def test_a_near_miss_gets_more_looks_before_it_is_a_stranger(enrolled, embedded):
    identifier = enrolled(1, false_name_rate=1e-6)
    blends = (pool([embedded[0][5], embedded[9][5]], [share, 10 - share]) for share in range(10))
    close = next(blend for blend in blends if identifier.judge(track([blend])).chance < NEAR_MISS)
    assert identifier.judge(track([embedded[9][5]] * (MAX_VIEWS - 1))).stranger
    assert not identifier.judge(track([close] * (MAX_VIEWS - 1))).stranger
    assert identifier.judge(track([close] * MAX_VIEWS)).stranger


def test_a_poor_view_neither_withdraws_a_name_nor_makes_a_stranger(enrolled, embedded):
    identifier, poor = enrolled(1), changed(embedded[9][0], QUALITY, 0.2)
    assert identifier.judge(track([*embedded[0][4:], poor]), "0").name == "0"
    assert not identifier.judge(track([poor] * 9)).stranger


def test_a_held_name_stays_a_little_below_the_threshold(enrolled, embedded):
    identifier = enrolled(1)
    blends = (pool([embedded[0][5], embedded[9][5]], [share, 10 - share]) for share in range(10))
    evidence = next(e for e in (track([b]) for b in blends) if identifier.judge(e).chance < 0.02)
    identifier.configure(Settings(false_name_rate=identifier.judge(evidence).chance / 5))
    names = [identifier.judge(evidence, held).name for held in (None, "other", "0")]
    assert names == [None, None, "0"]


@given(st.lists(st.floats(0, 1), max_size=40))
def test_evidence_is_bounded_and_keeps_the_latest_and_the_best(embedded, qualities):
    views = [changed(embedded[0][0], QUALITY, quality) for quality in qualities]
    evidence = track(views, pause=0)
    assert evidence.looks == len(views)
    assert len(evidence.embeddings) == len(evidence.weights()) == min(len(views), MAX_VIEWS)
    assert list(evidence.embeddings[-KEPT_LATEST:]) == views[-KEPT_LATEST:]
    best = [max((v.quality for v in some), default=0) for some in (evidence.embeddings, views)]
    assert best[0] == pytest.approx(best[1], abs=1e-6)


def test_a_correction_stops_that_face_and_leaves_the_person(builtin_models, gallery, orl, embedded):
    gallery.add("Ann", [*orl[0][:3], *orl[1][:1]])
    identifier, ann, other = Identifier(builtin_models, gallery), embedded[0][0], embedded[1][0]
    assert identifier.identify(other).name == "Ann"
    gallery.add_counter_example("Ann", orl[1][0])
    gallery.add("Ann", orl[1][1:2])
    assert identifier.refresh()
    assert [identifier.identify(face).name for face in (ann, other)] == ["Ann", None]
    gallery.add("Bea", orl[1][:4])
    identifier.refresh()
    assert identifier.judge(track([other]), "Ann").name == "Bea"


def test_changes_by_another_connection_are_taken_in(enrolled, orl, embedded):
    identifier, face = enrolled(1), embedded[1][0]
    with Gallery() as other:
        for change, name in (
            (lambda: other.add("Ann", orl[1][:3]), "Ann"),
            (lambda: other.rename("Ann", "Anna"), "Anna"),
            (lambda: other.rename("Anna", "0", merge=True), "0"),
            (lambda: other.forget("0"), None),
        ):
            assert not identifier.refresh()
            change()
            assert identifier.refresh()
            assert identifier.identify(face).name == name


def test_a_backlog_is_described_in_steps_and_stored(enrolled, gallery, orl, embedded):
    identifier = enrolled(0)
    for person, views in enumerate(orl[:6]):
        gallery.add(str(person), views)
    done = []
    for _ in range(48 // EMBEDDED_PER_REFRESH):
        identifier.refresh()
        done.append(sum(bool(entry.vector) for entry in gallery.entries(identifier.tag)))
    assert done == list(range(EMBEDDED_PER_REFRESH, 49, EMBEDDED_PER_REFRESH))
    assert [identifier.identify(photos[0]).name for photos in embedded[:6]] == list("012345")


def test_other_models_describe_the_gallery_again(enrolled, cnn_models, gallery, orl):
    tags = enrolled(2).tag, (identifier := Identifier(cnn_models, gallery)).tag
    first, second = ([entry.vector for entry in gallery.entries(tag)] for tag in tags)
    assert all(a and b and a != b for a, b in zip(first, second, strict=True))
    assert identifier.identify(identifier.embed(orl[1][6])).name == "1"


def test_a_damaged_vector_is_redone_and_a_damaged_photo_left_out(
    enrolled, gallery, embedded, caplog
):
    tag = enrolled(2).tag
    gallery.store_vectors(tag, {entry.photo_id: b"cut" for entry in gallery.entries(tag)})
    with gallery.database.writing() as db:
        db.execute("UPDATE photo_views SET view = x'00' WHERE photo_id = 1")
    assert enrolled(0).identify(embedded[0][1]).name == "0"
    assert "photo 1 is left out" in caplog.text


def test_a_shortlist_gives_the_verdicts_of_a_full_search(enrolled, embedded, monkeypatch):
    full = enrolled(30)
    monkeypatch.setattr(references, "EXHAUSTIVE", 20)
    short = enrolled(0)
    for photos in embedded[:30]:
        a, b = full.identify(photos[3]), short.identify(photos[3])
        assert (a.name, a.chance) == (b.name, pytest.approx(b.chance, rel=1e-2))


def test_likeness_is_a_cautious_chance(builtin_models, embedded):
    identifier = Identifier(builtin_models)
    likeness = np.array([[identifier.likeness(a[:3], b[5:]) for a in embedded] for b in embedded])
    others = likeness[~np.eye(32, dtype=bool)]
    assert 0 < np.mean(others < 0.1) < 0.1
    assert np.median(np.diag(likeness)) < 1e-3
    a, b = embedded[0][:2], embedded[1][:3]
    assert identifier.false_match_rates(a, b)[1, 2] == pytest.approx(
        identifier.likeness(a[1:], b[2:]), 1e-3
    )
    assert identifier.likeness([], b) == 1
    assert identifier.similarities([], b).shape == (0, 3)


def test_a_single_photo_is_as_near_as_its_pool(builtin_models, gallery, orl, embedded):
    gallery.add("Ann", orl[0][:1])
    identifier, face = Identifier(builtin_models, gallery), changed(embedded[0][5], MONOCHROME, 0)
    face = changed(face, SETTING, embedded[0][0].values[SETTING] + (0, 0, 0, 3.5, 0, 0))
    expected = identifier.false_match_rates_by_setting([face], embedded[0][:1]).item()
    assert identifier.identify(face).chance == pytest.approx(expected, rel=0.01)
