"""A timeline's parts as bytes. Their layout is part of the store's format."""

import itertools
import json
import zlib
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from facetrail.core.geometry import Box
from facetrail.identity.tracklets import Appearance, Position, Tracklet
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.template import Template
from facetrail.timelines.analysis import BOX, FRAME, Portrait, Rows, Trajectory
from facetrail.timelines.decisions import hits
from facetrail_models.arrays import Floats

_LENGTH = 4  # bytes
_PLACE_FIELDS = 5  # of a `Position` after its velocity; 0.3 stored one more


def pack_frames(frames: Rows) -> bytes:
    return zlib.compress(frames.tobytes(), 1)


def unpack_frames(packed: bytes) -> Rows:
    return np.frombuffer(zlib.decompress(packed), FRAME)


def unpack_boxes(packed: bytes) -> Rows:
    return np.frombuffer(packed, BOX)


def is_under(anchor: bytes | None, boxes: bytes | None) -> bool:
    """Whether a photo was cut from one of these boxes, by this analysis or another."""
    rows = unpack_boxes(boxes or b"")
    return bool(len(hits(unpack_boxes(anchor or b""), rows[rows["time"].argsort(kind="stable")])))


def pack_trajectory(trajectory: Trajectory) -> tuple[bytes, bytes]:
    """Where it was, and apart from that what it looked like, which `forget` erases."""
    tracklet, portraits = trajectory.tracklet, trajectory.portraits
    places = [
        [[*at.box], at.time, [at.velocity.real, at.velocity.imag], *astuple(at)[3:]]
        for at in (tracklet.first, tracklet.last)
    ]
    mean, pooled = b"", None
    if template := tracklet.appearance.template:
        mean, pooled = template.mean.astype("<f4").tobytes(), astuple(template)[1:]
    pictures = [[each.time, each.quality] for each in portraits]
    face = _joined([pooled, pictures], [mean, *(each.packed for each in portraits)])
    return (
        _joined([tracklet.number, tracklet.end, places], [trajectory.boxes.tobytes()]),
        face + _pack_looks(tracklet.appearance),
    )


def unpack_trajectory(track: bytes, face: bytes | None) -> Trajectory:
    (number, end, places), (boxes, _) = _split(track)
    (pooled, pictures), (mean, *packed, looks) = _split(face) if face else ((None, []), [b""] * 2)
    first, last = (
        Position(Box(*box), time, complex(*velocity), *rest[:_PLACE_FIELDS])
        for box, time, velocity, *rest in places
    )
    template = Template(np.frombuffer(mean, "<f4"), *pooled) if pooled else None
    portraits = (Portrait(at, q, data) for (at, q), data in zip(pictures, packed, strict=True))
    tracklet = Tracklet(number, first, last, end, Appearance(template, *_unpack_looks(looks)))
    return Trajectory(tracklet, unpack_boxes(boxes), tuple(portraits))


def _pack_looks(appearance: Appearance) -> bytes:
    context = () if appearance.context is None else appearance.context
    rows = context, *(each.mean for each in appearance.singles)
    return zlib.compress(_joined(None, [np.array(row, "<f2").tobytes() for row in rows]), 1)


def _unpack_looks(packed: bytes) -> tuple[tuple[Template, ...], Floats | None]:
    """The single embeddings and the context. What 0.3 stored has neither."""
    context, *singles, _ = _split(zlib.decompress(packed))[1] if packed else [b""] * 2
    templates = tuple(Template.of(Embedding.from_bytes(each)) for each in singles)
    return templates, np.frombuffer(context, "<f2") if context else None


def _joined(fields: object, blobs: Sequence[bytes]) -> bytes:
    """The length of a JSON header, the header with the blobs' lengths, and the blobs."""
    header = json.dumps([fields, [*map(len, blobs)]], default=np.generic.item).encode()
    return b"".join([len(header).to_bytes(_LENGTH), header, *blobs])


def _split(packed: bytes) -> tuple[Any, list[bytes]]:
    """The header, the blobs, and last whatever follows them."""
    start = _LENGTH + int.from_bytes(packed[:_LENGTH])
    fields, lengths = json.loads(packed[_LENGTH:start])
    ends = itertools.accumulate(lengths, initial=start)
    return fields, [packed[a:b] for a, b in itertools.pairwise([*ends, len(packed)])]
