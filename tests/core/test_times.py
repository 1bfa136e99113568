from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.core.times import iso_time, parse_time

MOMENTS = st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1))


@given(MOMENTS, st.sampled_from("-/."), st.sampled_from(["T", " ", "  ", ", "]), st.booleans())
def test_a_moment_reads_the_same_with_or_without_leading_zeros(moment, mark, gap, zeros):
    moment = moment.replace(second=0, microsecond=0, fold=0)
    month, day, hour = (f"{n:0{1 + zeros}}" for n in (moment.month, moment.day, moment.hour))
    typed = f"{moment.year}{mark}{month}{mark}{day}{gap}{hour}:{moment.minute:02}"
    assert parse_time(typed) == moment.timestamp()
    assert parse_time(typed, end=True) == moment.timestamp() + 60


@given(MOMENTS)
def test_what_an_event_gives_can_be_typed_back(moment):
    seconds = moment.replace(tzinfo=UTC, microsecond=0).timestamp()
    assert parse_time(iso_time(seconds)) == seconds


@pytest.mark.parametrize(("typed", "days"), [("9:05", 0), ("Today 9:05", 0), ("yesterday 9:05", 1)])
def test_a_time_of_day(typed, days):
    expected = datetime.combine(date.today() - timedelta(days), time(9, 5))
    assert parse_time(typed) == expected.timestamp()


@pytest.mark.parametrize(
    ("rest", "seconds"), [("Z", 60), ("+05:30", 60), (":00", 0), (":00+05:30", 0), (":00.000Z", 0)]
)
def test_a_period_ends_after_its_last_minute_unless_seconds_are_given(rest, seconds):
    typed = f"2026-03-02T07:24{rest}"
    assert parse_time(typed, end=True) - parse_time(typed) == seconds


@pytest.mark.parametrize("typed", ["9:05 pm", "2026-03-02 9:05 pm", "todays", "2026-13-01", "9:5"])
def test_what_could_be_misread_is_refused(typed):
    with pytest.raises(InputError, match="write 2026-01-31"):
        parse_time(typed)
