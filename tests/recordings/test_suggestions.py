"""The faces of indexed videos are offered and answered as a camera's are."""

import pytest

from facetrail.library import suggestions
from facetrail.library.enroller import Enroller

pytestmark = pytest.mark.slow


def test_a_face_in_a_video_is_refused_confirmed_and_listed_with_its_file(
    gallery, cnn_models, index, clip, enrol, samples, monkeypatch
):
    monkeypatch.setattr(suggestions, "UNLIKELY", -1e9)
    enrol()
    Enroller(cnn_models, gallery).enrol_files("Grace", samples / "people/Grace Hopper/1.jpg")
    index(gallery, clip)
    enroller = Enroller(cnn_models, gallery)
    asker = suggestions.Suggestions(enroller)

    def offered(name):
        return [key for key, _ in asker.likely(name)]

    (stranger,) = offered("Grace")
    assert offered("ORL 8") == []  # the two are on screen together

    lesson = asker.answer("Grace", [stranger], same=False).lesson
    assert offered("Grace") == [] and gallery.person("Grace").corrections == 0
    enroller.undo(lesson)
    (stranger,) = offered("Grace")

    effects = gallery.decisions.effects(asker.answer("Grace", [stranger], same=True).lesson)
    (named,) = gallery.sightings.recorded(person="Grace")
    assert (effects.sightings, effects.shown_sightings) == (1, [named.id])
    assert effects.file.endswith("door.mp4")
