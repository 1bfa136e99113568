"""Points in time, as users type them and as events and history give them."""

import re
from datetime import UTC, date, datetime, timedelta

from facetrail.core.errors import InputError

DAY = 86_400.0  # s

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def iso_time(seconds: float) -> str:
    """Seconds since 1970 as ISO 8601 in UTC, to the millisecond."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(typed: str, *, end: bool = False) -> float:
    """Seconds since 1970. A time without a zone is local.

    A bare day, or a minute without seconds, stands for its start, or else for its `end`.
    """
    text = typed.strip().lower()
    if ago := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d|w)(?: ago)?", text):
        return datetime.now(UTC).timestamp() - float(ago[1]) * _UNITS[ago[2]]
    if day := re.match("|".join(_DAYS_AGO), text):
        text = str(date.today() - timedelta(_DAYS_AGO[day[0]])) + text[day.end() :]
    elif re.match(r"\d\d?:", text):
        text = f"{date.today()} {text}"
    # ISO 8601 wants dashes, and two digits for each month, day and hour.
    text = re.sub(
        r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text
    )
    text = re.sub(r"(?<=\d)(?:t|,? +)(\d\d?):", lambda m: f" {m[1]:0>2}:", text, count=1)
    try:
        moment = datetime.fromisoformat(text.upper())
        if end and len(text) <= len("2026-01-31"):
            return (moment + timedelta(days=1)).timestamp()
        return moment.timestamp() + 60 * bool(end and re.search(r" \d\d:\d\d(?![:\d])", text))
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(
            f"cannot read the time {typed[:40]!r}: write 2026-01-31, '2026-01-31 18:30', 18:30, "
            "today, yesterday, or how long ago, such as 30m, 2h or 7d"
        ) from error


def clock_time(seconds: float) -> str:
    """A time into a video, as a player shows it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
