"""Edit lists: each time on screen as a clip of its source, one after the other on one track.

OpenTimelineIO writes its own format and the EDL. Its FCPXML adapter takes 29.97 frames a second
for 29 and fails on a name with an apostrophe, so that format is written here.
"""

import importlib.util
import itertools
import logging
import re
from collections.abc import Collection, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from facetrail.core.errors import OutputError
from facetrail.media.files import VideoFile, open_container
from facetrail.media.outputs import check_suffix
from facetrail.media.timecode import STANDARD_RATES, Timecode
from facetrail.timelines.reels import Reel

log = logging.getLogger(__name__)

_LIBRARIES = {
    ".otio": ["opentimelineio"],
    ".edl": ["opentimelineio", "otio_cmx3600_adapter"],
    ".fcpxml": [],
}
EDIT_SUFFIXES = tuple(_LIBRARIES)
MOST_EVENTS, REEL_LENGTH, TITLE_LENGTH = 999, 8, 70  # of CMX 3600; the last two in characters
_GENERATED = "AX", "BL", "BLK", "BLACK", "BARS"  # reels that an EDL does not take for footage
# What would end a line of an EDL, or is not allowed in XML.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def check_edit_list(path: Path, timecodes: Collection[Timecode]) -> None:
    """Refuse a list that cannot be written of videos with these timecodes."""
    check_suffix(path, EDIT_SUFFIXES)
    suffix = path.suffix.lower()
    if not all(map(importlib.util.find_spec, _LIBRARIES[suffix])):
        raise OutputError(f"{suffix} needs the edit extra: pip install 'facetrail[edit]'")
    kinds = sorted({(each.rate, each.drop_frame) for each in timecodes})
    if suffix == ".edl" and (len(kinds) > 1 or any(r not in STANDARD_RATES for r, _ in kinds)):
        rates = " and ".join(f"{float(rate):.5g}{' drop-frame' * drop}" for rate, drop in kinds)
        raise OutputError(
            f"cannot write {path}: an EDL has one standard frame rate, and the footage has "
            f"{rates}; use .otio or .fcpxml"
        )


def edit_list(reels: Sequence[Reel], path: Path) -> str:
    """In the format that the path's suffix asks for, and with its stem for a title."""
    check_edit_list(path, [reel.timecode for reel in reels])
    write = {".otio": _otio, ".edl": _edl, ".fcpxml": _fcpxml}[path.suffix.lower()]
    return write(reels, _plain(path.stem))


def _otio(reels: Sequence[Reel], title: str) -> str:
    import opentimelineio as otio

    timeline = _timeline(reels, [float(reel.timecode.rate) for reel in reels])
    timeline.name = title
    return f"{otio.adapters.write_to_string(timeline, 'otio_json')}\n"


def _edl(reels: Sequence[Reel], title: str) -> str:
    import opentimelineio as otio

    # The adapter drops labels at any rate that can, and does not say whether it has.
    timecode = reels[0].timecode
    rate = float(timecode.rate if timecode.drop_frame else timecode.base)
    mode = "DROP FRAME" if timecode.drop_frame else "NON-DROP FRAME"
    timeline = _timeline(reels, [rate] * len(reels))
    if (count := len(timeline.tracks[0])) > MOST_EVENTS:
        log.warning("The EDL has %d events, and some programs read only %d.", count, MOST_EVENTS)
    events = otio.adapters.write_to_string(timeline, "cmx_3600", rate=rate) if count else ""
    return f"TITLE: {title[:TITLE_LENGTH]}\nFCM: {mode}\n\n{events}"


def _timeline(reels: Sequence[Reel], rates: Sequence[float]) -> Any:
    from opentimelineio import opentime, schema

    def time_range(counts: range, rate: float) -> Any:
        return opentime.TimeRange(
            *(opentime.RationalTime(n, rate) for n in (counts.start, len(counts)))
        )

    track = schema.Track("Faces")
    for reel, rate, name in zip(reels, rates, _reel_names(reels), strict=True):
        url, whole = reel.path.resolve().as_uri(), time_range(reel.counts, rate)
        for each in reel.screen_times():
            media = schema.ExternalReference(url, whole)
            media.name = _plain(reel.path.name)
            about = {"cmx_3600": {"reel": name}, "facetrail": {"id": each.subject.id}}
            label = _plain(each.subject.label)
            track.append(schema.Clip(label, media, time_range(each.counts, rate), about))
    return schema.Timeline(tracks=[track], global_start_time=opentime.RationalTime(0, rates[0]))


def _reel_names(reels: Sequence[Reel]) -> list[str]:
    """The start of each file's name, with a number where that does not tell it from another."""
    names: dict[str, None] = {}
    for reel in reels:
        stem = re.sub("[^A-Z0-9_]", "", reel.path.stem.upper())[:REEL_LENGTH] or "REEL"
        numbered = (f"{stem[: REEL_LENGTH - len(str(n))]}{n}" for n in itertools.count(2))
        tries = itertools.chain([stem], numbered)
        names[next(name for name in tries if name not in names and name not in _GENERATED)] = None
    return list(names)


def _fcpxml(reels: Sequence[Reel], title: str) -> str:
    """Version 1.8. The sequence has the first video's size and rate."""
    add, own = ElementTree.SubElement, reels[0].timecode
    root = ElementTree.Element("fcpxml", version="1.8")
    resources = add(root, "resources")
    project = add(add(add(root, "library"), "event", name=title), "project", name=title)
    sequence = add(project, "sequence", format="f1", tcStart="0s", tcFormat=_mode(own))
    spine, offset = add(sequence, "spine"), 0
    for number, reel in enumerate(reels, 1):
        rate = reel.timecode.rate
        _describe(resources, reel, number)
        for each in reel.screen_times():
            # A clip starts on a frame of its source, and lasts whole frames of the sequence.
            length = max(int(len(each.counts) * own.rate / rate), 1)
            clip = add(
                spine,
                "asset-clip",
                ref=f"a{number}",
                name=_plain(each.subject.label),
                offset=_seconds(offset, own.rate),
                start=_seconds(each.counts.start, rate),
                duration=_seconds(length, own.rate),
                format=f"f{number}",
                tcFormat=_mode(reel.timecode),
            )
            if rate != own.rate:
                add(clip, "conform-rate", scaleEnabled="0")  # or 24 would be sped up to 25
            offset += length
    sequence.set("duration", _seconds(offset, own.rate))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n{text}\n'


def _describe(resources: ElementTree.Element, reel: Reel, number: int) -> None:
    with VideoFile(reel.path) as video, open_container(reel.path) as container:
        frame, rate = next(iter(video)), reel.timecode.rate
        channels = [each.channels for each in container.streams.audio if each.codec_context]
    form = {"frameDuration": _seconds(1, rate), "width": frame.width, "height": frame.height}
    asset = {
        "name": _plain(reel.path.stem),
        "src": reel.path.resolve().as_uri(),
        "start": _seconds(reel.counts.start, rate),
        "duration": _seconds(len(reel.counts), rate),
        "hasVideo": 1,
        "format": f"f{number}",
    }
    if channels:
        asset |= {"hasAudio": 1, "audioSources": len(channels), "audioChannels": sum(channels)}
    for tag, values in ("format", form), ("asset", asset):
        attributes = {"id": f"{tag[0]}{number}"} | {k: str(v) for k, v in values.items()}
        ElementTree.SubElement(resources, tag, attributes)


def _seconds(frames: int, rate: Fraction) -> str:
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"


def _mode(timecode: Timecode) -> str:
    return "DF" if timecode.drop_frame else "NDF"


def _plain(text: str) -> str:
    return _NOT_TEXT.sub(" ", text)
