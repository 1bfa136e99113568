import subprocess
import sys
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.settings import MatcherKind, Settings
from facetrail.identity.naming import Namer
from facetrail.identity.tracklets import SPAN, Identity
from facetrail.library.gallery import Gallery
from facetrail.recognition import references
from facetrail.recognition.fusion import MONOCHROME, QUALITY, Embedding, pool
from facetrail.recognition.identifier import EMBEDDED_PER_REFRESH, Identifier, Verdict
from facetrail.recognition.quality import MIN_QUALITY
from facetrail.recognition.template import Template
from storage.made_up import vectors


def track(embeddings):
    return reduce(Template.plus, embeddings[1:], Template.of(embeddings[0]))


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


@pytest.mark.parametrize("matcher", MatcherKind)
@pytest.mark.parametrize("count", [1, 2, 8])
def test_every_matcher_names_the_enrolled_and_no_stranger(enrolled, embedded, matcher, count):
    identifier = enrolled(count, matcher=matcher)
    names = [identifier.identify(track(photos[4:])).name for photos in embedded]
    assert names[0] == "0"
    assert all(name in (None, str(person)) for person, name in enumerate(names))
    assert not any(identifier.identify(d).name for photos in embedded[count:] for d in photos)


def test_one_photo_under_two_names_gives_the_first_whoever_else_is_enrolled(
    builtin_models, gallery, orl, embedded
):
    for name in "first", "second":
        gallery.add(name, orl[0][:1])
    for other in range(1, 8):
        gallery.add(str(other), orl[other][:other])
        identifier = Identifier(builtin_models, gallery)
        assert {identifier.identify(face).closest for face in embedded[0][:4]} == {"first"}


def test_the_default_matcher_does_not_import_scikit_learn():
    check = "import sys, facetrail.recognition.identifier; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_rate_is_the_threshold_on_the_false_match_rate(enrolled, embedded):
    identifier = enrolled(4)
    faces, counts = [d for photos in embedded for d in photos[4:]], []
    for rate in 1e-6, 1e-3, 0.1:
        verdicts = [identifier.identify(face, Settings(false_name_rate=rate)) for face in faces]
        assert all(bool(verdict.name) == (verdict.false_match_rate <= rate) for verdict in verdicts)
        counts.append(sum(bool(verdict.name) for verdict in verdicts))
    assert counts[0] < counts[1] < counts[2]


def test_the_publishers_threshold_is_a_further_gate(enrolled, gated, embedded):
    face = embedded[0][5]
    assert enrolled(1, gated(0.3)).identify(face).name == "0"
    assert enrolled(1, gated(0.999)).identify(face).name is None
    assert enrolled(1, gated(-1)).identify(embedded[1][5]).name is None


def test_monochrome_needs_more(enrolled, cnn_models, orl):
    identifier = enrolled(1, cnn_models)
    grey = identifier.embed(orl[0][5])
    colour = changed(grey, MONOCHROME, 0)
    assert (
        identifier.identify(grey).false_match_rate
        > 3 * identifier.identify(colour).false_match_rate
    )


def test_a_correction_stops_that_face_and_leaves_the_person(builtin_models, gallery, orl, embedded):
    gallery.add("Ann", [*orl[0][:3], *orl[1][:1]])
    identifier, ann, other = Identifier(builtin_models, gallery), embedded[0][0], embedded[1][0]
    assert identifier.identify(other).name == "Ann"
    gallery.add("Ann", orl[1][:1], counter_examples=True)
    gallery.add("Ann", orl[1][1:2])
    assert identifier.refresh()
    assert [identifier.identify(face).name for face in (ann, other)] == ["Ann", None]
    gallery.add("Bea", orl[1][:4])
    identifier.refresh()
    assert identifier.identify(other).name == "Bea"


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


def test_a_backlog_is_embedded_in_steps_and_stored(enrolled, gallery, orl, embedded):
    identifier = enrolled(0)
    for person, views in enumerate(orl[:6]):
        gallery.add(str(person), views)
    done = []
    for _ in range(48 // EMBEDDED_PER_REFRESH):
        identifier.refresh()
        done.append(sum(map(bool, vectors(gallery, identifier.tag))))
    assert done == list(range(EMBEDDED_PER_REFRESH, 49, EMBEDDED_PER_REFRESH))
    assert [identifier.identify(photos[0]).name for photos in embedded[:6]] == list("012345")


def test_other_models_embed_the_gallery_again(enrolled, cnn_models, gallery, orl):
    tags = enrolled(2).tag, (identifier := Identifier(cnn_models, gallery)).tag
    first, second = (vectors(gallery, tag) for tag in tags)
    assert all(a and b and a != b for a, b in zip(first, second, strict=True))
    assert identifier.identify(identifier.embed(orl[1][6])).name == "1"


def test_a_damaged_vector_is_redone_and_a_damaged_photo_left_out(
    enrolled, gallery, embedded, caplog
):
    tag = enrolled(2).tag
    gallery.store_vectors(tag, {entry.photo_id: b"cut" for entry in gallery.entries()})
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
        assert (a.name, a.false_match_rate) == (b.name, pytest.approx(b.false_match_rate, rel=1e-2))


def test_with_nobody_enrolled_there_is_no_score(enrolled, builtin_models, embedded):
    for identifier in enrolled(0), Identifier(builtin_models):
        assert identifier.identify(embedded[0][0]) == Verdict(stranger=True)
        assert identifier.identify(track(embedded[0])) == Verdict(stranger=True)
        assert identifier.identify(changed(embedded[0][0], QUALITY, 0.2)) == Verdict()


def test_knn_takes_a_vote_where_nearest_takes_one_photo(builtin_models, gallery, orl, embedded):
    gallery.add("one", orl[0][:1])
    gallery.add("many", orl[0][1:])
    gallery.add("other", orl[1])
    identifier, photos = Identifier(builtin_models, gallery), embedded[0]
    blends = (pool([photos[0]] * n + photos[1:3] * 10) for n in range(30))
    probe = next(b for b in blends if identifier.similarities([b], photos).argmax() == 0)
    assert identifier.identify(probe, Settings(matcher=MatcherKind.KNN)).name == "many"


def test_asking_again_about_the_same_view_adds_no_evidence(enrolled, embedded):
    identifier, face = enrolled(1), embedded[0][5]
    once, often = (identifier.identify(track([face] * count)) for count in (1, 100))
    assert often.log_ratio == pytest.approx(once.log_ratio, abs=0.01)
    assert often.false_match_rate > 5 * once.false_match_rate


def test_views_that_match_nobody_count_against_a_lucky_one(enrolled, embedded):
    identifier, lucky = enrolled(1), embedded[0][5]
    assert identifier.identify(lucky).name == "0"
    assert identifier.identify(track([*embedded[9][:3], lucky, *embedded[9][3:6]])).name is None


@pytest.mark.parametrize("rate", [1e-3, 1e-6])
def test_a_near_miss_is_neither_named_nor_a_stranger(enrolled, embedded, rate):
    identifier = enrolled(1, false_name_rate=rate)
    blends = (pool([embedded[0][1]] * n + [embedded[9][5]] * (30 - n)) for n in range(31))
    verdicts = list(map(identifier.identify, blends))
    steps = ["named" if v.name else "stranger" if v.stranger else "unknown" for v in verdicts]
    assert steps == sorted(steps, key=["stranger", "unknown", "named"].index)
    assert {steps[0], steps[-1]} == {"stranger", "named"}
    assert not any(v.stranger for v in verdicts if v.false_match_rate < 0.02)


def test_a_poor_view_neither_withdraws_a_name_nor_makes_a_stranger(enrolled, embedded):
    identifier, poor = enrolled(1), changed(embedded[9][0], QUALITY, 0.2)
    before, after = (track([*embedded[0][4:], *more]) for more in ([], [poor, poor]))
    named = identifier.identify(before)
    assert Namer(identifier).judge(Identity(np.empty(0, SPAN), after), held=named.name).name == "0"
    assert identifier.identify(after).false_match_rate < 1.5 * named.false_match_rate
    assert not identifier.identify(track([poor] * 9)).stranger


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8), st.integers(1, 7))
def test_a_template_is_the_pool_of_its_views_however_it_was_built(embedded, qualities, split):
    views = list(map(changed, embedded[0], [QUALITY] * 8, qualities))
    split = min(split, len(views) - 1)
    merged = track(views[split:]).merged(track(views[:split]))
    for template in track(views), merged:
        assert template.embedding.values == pytest.approx(pool(views).values, rel=2e-3, abs=2e-3)
        assert (template.count, template.weight) == (len(views), pytest.approx(sum(qualities)))


def test_the_log_ratio_tells_one_face_from_two_and_fades_with_quality(builtin_models, embedded):
    identifier, same = Identifier(builtin_models), np.eye(len(embedded), dtype=bool)
    a, b = ([track(photos[part]) for photos in embedded] for part in (slice(3), slice(5, 8)))
    ratios = identifier.log_ratios(a, b)
    assert np.median(ratios[same]) > 3
    assert np.median(ratios[~same]) < -2
    assert identifier.log_ratios(b, a) == pytest.approx(ratios.T, abs=1e-2)
    poor = [Template.of(changed(photos[0], QUALITY, 1e-4)) for photos in embedded]
    assert np.abs(identifier.log_ratios(poor, b)).max() < 1
    assert identifier.log_ratios([], b).shape == (0, len(b))


def test_likeness_is_a_cautious_false_match_rate(builtin_models, embedded):
    identifier = Identifier(builtin_models)
    a, b = ([pool(photos[part]) for photos in embedded] for part in (slice(3), slice(5, 8)))
    rates = identifier.false_match_rates(a, b)
    assert 0 < np.mean(rates[~np.eye(32, dtype=bool)] < 0.1) < 0.1
    assert np.median(np.diag(rates)) < 1e-3
    assert identifier.likeness(embedded[1][:3], embedded[2][5:]) == pytest.approx(rates[1, 2], 1e-3)
    assert identifier.likeness([], b) == 1
    assert identifier.similarities([], b).shape == (0, 32)


@pytest.mark.parametrize("light", [1.0, 0.5])
def test_a_face_that_is_blurred_away_is_not_named_even_after_a_soft_photo(
    builtin_models, gallery, orl, light
):
    def blurred(view, sigma):
        return replace(view, crop=cv2.GaussianBlur((view.crop * light).astype("u1"), (0, 0), sigma))

    gallery.add("Ann", [blurred(orl[0][0], 12)])
    identifier = Identifier(builtin_models, gallery)
    faces = [identifier.embed(blurred(views[1], 20)) for views in orl]
    assert max(face.quality for face in faces) < MIN_QUALITY
    assert {identifier.identify(face).name for face in faces} == {None}
