import unicodedata

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.core.names import clean_name, name_key


@pytest.mark.parametrize(
    "typed",
    [" Zoë Kim\n", "Zoe\u0308 Kim", "Zoë\xa0 Kim", "\ufeffZoë Kim\u200b", "\u202aZoë Kim\u202c"],
)
def test_what_cannot_be_seen_makes_no_other_name(typed):
    assert clean_name(typed) == "Zoë Kim"


@pytest.mark.parametrize(
    "name", ["<b>Zoë & Co</b>", "=1+1", "a/b#c", "O'Neil; --", "김민준", "علی\u200cنقی", "x" * 100]
)
def test_any_text_is_kept_as_typed(name):
    assert clean_name(name) == name


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "empty"),
        (" \u200d ", "empty"),
        ("a\nb", "line break"),
        ("a\x1b[31m", "control character"),
        ("Zo\udceb", "not valid UTF-8"),
        ("x" * 101, "at most 100"),
    ],
)
def test_a_bad_name_is_refused_in_printable_words(typed, cause):
    with pytest.raises(InputError, match=cause) as caught:
        clean_name(typed)
    assert str(caught.value).isprintable()


def test_letter_case_is_one_person_and_other_letters_are_two():
    assert name_key("ZOË") == name_key("zoe\u0308")
    assert name_key("Zoe") != name_key("Zoë")
    assert name_key("Weiß") != name_key("Weiss")


@pytest.mark.parametrize(
    ("plain", "typed"),
    [
        *(("O'Neil", f"O{mark}Neil") for mark in "\u2018\u2019\u02bc\u02bb`\xb4\u2032\uff07"),
        *(("Anne-Marie", f"Anne{mark}Marie") for mark in [*"\u2010\u2011\u2013\u2212", " - "]),
        *(("Kim Lee", f"Kim{space}Lee") for space in "\xa0\u2009\u202f\u3000"),
        ('Al "Red" Lee', "Al \u201cRed\u201d Lee"),
        ("Kim", "\uff2b\uff49\uff4d"),
        ("ガク", "\uff76\uff9e\uff78"),
        ("Sofia", "So\ufb01a"),
        ("ipek", "İpek"),
        ("علینقی", "علی\u200cنقی"),
    ],
)
def test_other_forms_of_a_mark_or_letter_are_one_person(plain, typed):
    assert name_key(typed) == name_key(plain)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=20))
def test_cleaning_is_final_and_blind_to_unicode_form(typed):
    try:
        name = clean_name(typed)
    except InputError:
        reject()
    assert clean_name(name) == name == clean_name(unicodedata.normalize("NFD", typed))
    assert name_key(typed) == name_key(unicodedata.normalize("NFD", typed))
