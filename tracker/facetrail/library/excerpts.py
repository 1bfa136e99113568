"""Cuts a sighting out of its recording."""

import itertools
from pathlib import Path

from facetrail.core.errors import SourceError
from facetrail.media.files import VideoFile
from facetrail.media.fingerprints import packet_checksums
from facetrail.media.writer import VideoWriter
from facetrail.storage.recordings import Recording, Recordings
from facetrail.storage.sightings import Sighting

CONTEXT = 1.0  # s before and after
STEM_LENGTH = 40  # characters of the recording's name; any script then fits in a file name


def write_clip(sighting: Sighting, recordings: Recordings, folder: Path, threads: int = 1) -> Path:
    """Write the clip, with its sound, under a name that no other sighting's has."""
    source = Path(sighting.source)
    path = folder / f"{source.stem[:STEM_LENGTH]}-sighting-{sighting.id}.mp4"
    recording = recordings.get(sighting.recording_id or 0)
    with VideoFile(source, threads) as video:
        if recording is None or not _still_there(recording):
            raise SourceError(f"{source} has changed since it was indexed")
        end = sighting.ended + CONTEXT
        video.seek(sighting.started - CONTEXT)
        with VideoWriter(path, video, threads, excerpt=True) as writer:
            for frame in itertools.takewhile(lambda frame: frame.time <= end, video):
                writer.write_planes(frame, [frame.luma, *frame.chroma])
    return path


def _still_there(recording: Recording) -> bool:
    path, footage = recording.path, recording.footage
    if recording.is_in(path):
        return True
    return footage is not None and footage.begins(packet_checksums(path))
