"""How a sighting's place and time are written for people."""

from datetime import datetime
from pathlib import PurePath

from facetrail.core.times import clock_time
from facetrail.storage.sightings import Sighting


def span(sighting: Sighting) -> tuple[str, str]:
    """Its start and end: into a recording, or by the local clock."""
    if sighting.recording_id is not None:
        return clock_time(sighting.started), clock_time(sighting.ended)
    start, end = (datetime.fromtimestamp(time) for time in (sighting.started, sighting.ended))
    return f"{start:%Y-%m-%d %H:%M:%S}", f"{end:%H:%M:%S}"


def short_source(sighting: Sighting) -> str:
    """A camera's name, or a file's with its folder, since recorders give many files one name."""
    if sighting.recording_id is None:
        return sighting.source
    return "/".join(PurePath(sighting.source).parts[-2:])
