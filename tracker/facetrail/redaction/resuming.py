"""Finds a kept person again when an edit cuts away and returns to the same camera set-up.

A face that is in profile for all of such a shot says too little to be named. But it is where the
person was, among the same hair, clothes and background.
"""

import numpy as np

from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.history.edits import hits
from facetrail.history.subjects import Subject
from facetrail.recognition.identifier import Identifier
from facetrail.redaction.covers import CELLS, Footage
from facetrail_models.arrays import Floats, Image

SAME_PLACE = 0.25  # IoU of a face's median boxes in the two shots
SAME_COLOURS = 0.21  # mean difference in ln; one in twenty strangers at one camera comes as close
FAVOURED = 1.5  # ln of the likelihood ratio that the face must add, by photos and video together
PROMPT = 0.3  # s after the cut by which the face is there: it has not walked in


def colours_around(frame: Frame, face: Box) -> Image:
    """The mean colours of a grid from above the head to the chest."""
    (x, y), side, fine = face.centre, face.height, 6
    region = frame.snap(Box(x - side, y - 0.9 * side, 2 * side, 2.9 * side))
    pixels = frame.bgr(region, (CELLS * fine, CELLS * fine))
    return np.asarray(pixels.reshape(CELLS, fine, CELLS, fine, 3).mean(axis=(1, 3)), np.uint8)


def colour_difference(colours: Floats, others: Floats) -> float:
    """The mean difference in ln of two grids of `colours_around`."""
    return float(abs(np.log((colours + 16) / (others + 16))).mean())  # darker levels are noise


def resumes(subject: Subject, kept: Subject, footage: Footage, identifier: Identifier) -> bool:
    """Whether a subject without a name is the kept one, in each of its shots."""
    face, theirs, start = subject.template, kept.template, subject.boxes["time"][0]
    after_cut = any((footage.cuts <= start) & (start <= footage.cuts + PROMPT))
    if subject.name or not (face and theirs and after_cut) or subject.meets(kept) is not None:
        return False
    verdict = identifier.identify(face)
    evidence = verdict.log_ratio + identifier.log_ratios([face], [theirs]).item()
    if verdict.closest != kept.name or evidence < FAVOURED:
        return False
    known, own = _by_shot(kept, footage), _by_shot(subject, footage)
    # From one shot straight to the next, another person in the same seat is just as likely.
    return bool(own) and all(
        any(abs(shot - other) > 1 and _alike(*own[shot], *known[other]) for other in known)
        for shot in own
    )


def _by_shot(subject: Subject, footage: Footage) -> dict[int, tuple[Box, Floats]]:
    """Its median box and colours in each shot."""
    looks = footage.surroundings[hits(subject.boxes, footage.surroundings)]
    shots, found = footage.cuts.searchsorted(looks["time"], "right"), {}
    for shot in set(shots.tolist()):
        own = looks[shots == shot]
        found[shot] = Box(*np.median(own["box"], axis=0)), np.median(own["colours"], axis=0)
    return found


def _alike(box: Box, colours: Floats, other_box: Box, others: Floats) -> bool:
    return box.iou(other_box) >= SAME_PLACE and colour_difference(colours, others) <= SAME_COLOURS
