"""Fits the numbers in `core/pose.py` on Pointing'04, and checks yaw on people left out of the fit.

    python scripts/fit_pose.py MODELS POINTING04

Its heads are all level, so it shows where a level head has its nose, and no more of pitch. The
nose's depth follows from how far it moves aside as the head turns.
"""

import re
import sys
from pathlib import Path

import numpy as np

import facetrail
from facetrail.core.pose import proportions_of
from facetrail_models.arrays import Floats

FITTED = 60  # degrees; beyond it the far eye is hidden, and landmarks hardly change


def gain(values: Floats, targets: Floats) -> float:
    """Through zero, since a mirror image must have the opposite yaw."""
    return float(values @ targets / (values @ values))


def main() -> None:
    models, folder = sys.argv[1:]
    photos, rows = facetrail.PhotoIdentifier(facetrail.load_models(models)), []
    paths = sorted(Path(folder).glob("*/*.jpg"))
    for path in paths:
        # The names count yaw towards the picture's left.
        person, yaw = re.fullmatch(r"person(\d\d)\d+\+0([+-]\d+)", path.stem).groups()
        for face in photos.identify(path)[:1]:
            turn, nose = proportions_of(face.details.face)
            rows.append((int(person), -int(yaw), turn, nose.real, nose.imag, *face.pose[:2]))
    people, yaws, turns, aside, down, shipped, pitches = np.array(rows).T
    fitted, profiles = abs(yaws) <= FITTED, abs(yaws) == 90
    rise, level = np.polyfit(-(aside[fitted] ** 2), down[fitted], 1)
    depth = gain(np.sin(np.radians(yaws[fitted])), aside[fitted])
    print(f"{len(rows)} faces in {len(paths)} photos")
    print(f"YAW_GAIN = {gain(turns[fitted], yaws[fitted]):.2f}")
    print(f"NOSE_LEVEL, NOSE_RISE, NOSE_DEPTH = {level:.2f}, {rise:.2f}, {depth:.2f}")

    others = (fitted & (people != person) for person in people)
    held_out = turns * [gain(turns[rest], yaws[rest]) for rest in others]
    for label, found in ("Each person left out", held_out), ("As shipped", shipped):
        sideways = (found * np.sign(yaws))[profiles]
        print(
            f"{label}: yaw is off by {abs(found - yaws)[fitted].mean():.1f}° within ±{FITTED}°; "
            f"profiles read {sideways.min():.0f}° to {sideways.max():.0f}°"
        )
    print(
        f"Level heads read a pitch of {pitches[fitted].mean():.1f}° ± {pitches[fitted].std():.1f}°"
    )


if __name__ == "__main__":
    main()
