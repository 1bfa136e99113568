import tempfile

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from facetrail.core.errors import NotEnrolledError, StoreError
from facetrail.library.gallery import Gallery, NameTakenError
from facetrail.storage.erasing import erase_photos
from facetrail.storage.views import pack_view, unpack_view
from storage.made_up import vector, vectors, view


def test_a_view_comes_back_exactly_after_a_restart():
    with Gallery() as gallery:
        (photo,) = gallery.add("Ann", [view(1)])
    with Gallery() as gallery:
        stored = gallery.view(photo)
    assert np.array_equal(stored.crop, view(1).crop)
    assert np.array_equal(stored.face.landmarks, view(1).face.landmarks)
    assert (stored.face.box, stored.face.score) == (view(1).face.box, 0.9)


def test_a_compact_view_is_close():
    stored = unpack_view(pack_view(view(1), exact=False))
    assert np.abs(stored.crop.astype(int) - view(1).crop).mean() < 6


@pytest.mark.parametrize("length", [0, 100, 125])
def test_a_damaged_view(length):
    with pytest.raises(StoreError, match="damaged"):
        unpack_view(pack_view(view(1))[:length])


def test_the_same_view_again_changes_nothing(gallery):
    gallery.add("Ann", [view(1)])
    revision = gallery.revision()
    assert gallery.add(" ANN ", [view(1)]) == []
    assert gallery.revision() == revision


def test_vectors_are_kept_apart_by_tag(gallery):
    first, second = gallery.add("Ann", [view(1), view(2)], {"old": [b"a", b"b"]})
    gallery.store_vectors("new", {second: b"c", 999: b"of a photo that is gone"})
    assert vectors(gallery, "old") == [b"a", b"b"]
    assert vectors(gallery, "new") == [None, b"c"]
    assert gallery.vectors("old", [first]) == {first: b"a"}


def test_an_id_is_never_used_again(gallery):
    (first,) = gallery.add("Ann", [view(1)])
    ann = gallery.person("ann").id
    gallery.forget("Ann")
    assert gallery.add("Bob", [view(1)])[0] > first
    assert gallery.person("Bob").id > ann
    with pytest.raises(NotEnrolledError):
        gallery.view(first)


def test_another_apostrophe_is_the_same_person(gallery):
    gallery.add("Pat O'Neil", [view(1)])
    gallery.add("pat o\u2019neil", [view(2)])
    assert [(person.name, person.photos) for person in gallery.people()] == [("Pat O'Neil", 2)]
    gallery.rename("Pat O\u02bcNeil", "Pat O\u2019Neil")
    assert gallery.person("Pat O`Neil").name == "Pat O\u2019Neil"


NAMES = st.sampled_from(["Ann", "ann", "Bob", "Zoë"])
NUMBERS = st.integers(0, 3)
NUMBER_OF = {view(number).crop.tobytes(): number for number in range(4)}


class GalleryAgainstModel(RuleBasedStateMachine):
    """The model maps a lower-case name to its spelling, and to whether each view is a photo."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.gallery, self.observer = Gallery(self.folder.name), Gallery(self.folder.name)
        self.model = {}
        self.seen = (0, [])

    @rule(name=NAMES, numbers=st.lists(NUMBERS, min_size=1, max_size=3))
    def add(self, name, numbers):
        _, views = self.model.setdefault(name.lower(), (name, {}))
        added = self.gallery.add(name, [*map(view, numbers)], {"tag": [*map(vector, numbers)]})
        assert len(added) == len({number for number in numbers if not views.get(number)})
        views.update(dict.fromkeys(numbers, True))

    @rule(name=NAMES, number=NUMBERS)
    def correct(self, name, number):
        if self.known(self.gallery.enrolled, name):
            self.gallery.add(name, [view(number)], {"tag": [vector(number)]}, counter_examples=True)
            self.model[name.lower()][1][number] = False

    @rule(name=NAMES)
    def remove_oldest_photo(self, name):
        if self.known(self.gallery.photo_ids, name) and (ids := self.gallery.photo_ids(name)):
            del self.model[name.lower()][1][self.number(ids[0])]
            with self.gallery.changing() as db:
                erase_photos(db, ids[:1], keep_people=True)

    @rule(old=NAMES, new=NAMES, merge=st.booleans())
    def rename(self, old, new, merge):
        source, target = old.lower(), new.lower()
        if source in self.model and target in self.model and source != target and not merge:
            with pytest.raises(NameTakenError):
                self.gallery.rename(old, new)
        elif self.known(self.gallery.rename, old, new, merge):
            _, moved = self.model.pop(source)
            _, views = self.model.setdefault(target, (new, {}))
            views.update({n: is_photo or views.get(n, False) for n, is_photo in moved.items()})

    @rule(name=NAMES)
    def forget(self, name):
        if self.known(self.gallery.forget, name):
            _, theirs = self.model.pop(name.lower())
            for _, views in self.model.values():  # their face goes from others' corrections too
                for number in [n for n in views if theirs.get(n) and not views[n]]:
                    del views[number]

    @rule()
    def restart(self):
        self.gallery.close()
        self.gallery = Gallery(self.folder.name)

    @invariant()
    def another_reader_sees_the_model(self):
        entries, revision = self.observer.entries(), self.observer.revision()
        assert sorted(
            (e.name, self.number(e.photo_id), not e.counter_example, cached)
            for e, cached in zip(entries, vectors(self.observer, "tag"), strict=True)
        ) == sorted(
            (name, number, is_photo, vector(number))
            for name, views in self.model.values()
            for number, is_photo in views.items()
        )
        assert [(p.name, p.photos, p.photos + p.corrections) for p in self.observer.people()] == [
            (name, sum(views.values()), len(views))
            for _, (name, views) in sorted(self.model.items())
        ]
        assert revision > self.seen[0] or entries == self.seen[1]
        self.seen = revision, entries

    def known(self, method, name, *arguments):
        if name.lower() in self.model:
            method(name, *arguments)
            return True
        with pytest.raises(NotEnrolledError):
            method(name, *arguments)
        return False

    def number(self, photo_id):
        return NUMBER_OF[self.observer.view(photo_id).crop.tobytes()]

    def teardown(self):
        self.gallery.close()
        self.observer.close()
        self.folder.cleanup()


TestGalleryAgainstModel = pytest.mark.slow(GalleryAgainstModel.TestCase)
