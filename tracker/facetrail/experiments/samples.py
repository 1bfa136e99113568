"""The photos of a study or of a training run: who is in each, and under what condition."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.experiments.choices import Experiment, Half
from facetrail.media.folders import people_in
from facetrail.media.tables import Row, read_table
from facetrail_models.arrays import Floats

log = logging.getLogger(__name__)

GALLERY = "gallery"
NAMED_IN_A_MESSAGE = 10

_GALLERY_WORDS = (GALLERY, "neutral")
_LISTED_EXPERIMENTS = (Experiment.ILLUMINATION, Experiment.POSE, Experiment.OCCLUSION)
_YALE_NAME = re.compile(r"A([-+]\d{3})E([-+]\d{2})$", re.IGNORECASE)
_YALE_SUBSETS = (12, 25, 52, 77)  # degrees between lamp and camera at which subsets 1 to 4 end
_POINTING_NAME = re.compile(r"person(?:ne)?\d\d(\d)\d\d\+0[-+](\d+)$")


@dataclass(frozen=True)
class FaceSample:
    path: Path
    person: str
    condition: str = ""
    """`GALLERY`, the name of a group of probes, or empty for an ordinary probe."""
    experiment: Experiment | None = None
    """The experiment that the condition belongs to."""


@dataclass(frozen=True)
class Subset:
    """The part of a set to use."""

    half: Half | None = None
    people: int | None = None
    """The first so many."""
    photos: int | None = None
    """At most so many of each person, evenly spaced. Gallery photos are always kept."""


def read_samples(source: Path, subset: Subset, fewest_photos: int) -> list[FaceSample]:
    """From a folder with a subfolder per person, or a table of path, person and condition."""
    groups: dict[str, list[FaceSample]] = defaultdict(list)
    for sample in _from_table(source) if source.is_file() else _from_folder(source):
        groups[sample.person].append(sample)
    names = sorted(groups)
    if subset.half:
        names = names[subset.half == Half.ODD :: 2]
    usable = with_enough([s for name in names for s in groups[name]], source, fewest_photos)
    names = list(dict.fromkeys(sample.person for sample in usable))[: subset.people]
    return [sample for name in names for sample in _thinned(groups[name], subset.photos)]


def with_enough(
    samples: Sequence[FaceSample], source: Path, fewest_photos: int
) -> list[FaceSample]:
    """Leave out, by name, the people with too few photos. Two people must remain."""
    counts = Counter(sample.person for sample in samples)
    if few := [name for name, count in counts.items() if count < fewest_photos]:
        log.warning("Left out %s: one photo cannot be both learnt and tested", listed(few))
    kept = [name for name, count in counts.items() if count >= fewest_photos]
    if len(kept) < 2:
        found = f"only one usable person, {kept[0]}" if kept else "no usable person"
        layout = ", each in a subfolder" if source.is_dir() else ""
        raise InputError(f"{source} has {found}; it needs two or more{layout}")
    return [sample for sample in samples if counts[sample.person] >= fewest_photos]


def person_numbers(samples: Sequence[FaceSample]) -> Floats:
    """Each sample's person, counted from 0."""
    return np.unique([sample.person for sample in samples], return_inverse=True)[1]


def listed(names: Sequence[object]) -> str:
    more = len(names) - NAMED_IN_A_MESSAGE
    return ", ".join(map(str, names[:NAMED_IN_A_MESSAGE])) + f" and {more} more" * (more > 0)


def _thinned(samples: list[FaceSample], most: int | None) -> list[FaceSample]:
    probes = [sample for sample in samples if sample.condition != GALLERY]
    if most is None or len(probes) <= most:
        return samples
    kept = {probes[index * len(probes) // most] for index in range(most)}
    return [sample for sample in samples if sample in kept or sample.condition == GALLERY]


def _from_folder(folder: Path) -> list[FaceSample]:
    return [_by_name(path, name) for name, paths in people_in(folder).items() for path in paths]


def _by_name(path: Path, person: str) -> FaceSample:
    """Extended Yale B and Pointing'04 say the condition in the file's name."""
    if lamp := _YALE_NAME.search(path.stem):
        azimuth, elevation = (math.radians(int(angle)) for angle in lamp.groups())
        angle = round(math.degrees(math.acos(math.cos(azimuth) * math.cos(elevation))), 3)
        subset = 1 + sum(angle > end for end in _YALE_SUBSETS)
        if subset == 1:
            return FaceSample(path, person, GALLERY)
        return FaceSample(path, person, f"subset {subset}", Experiment.ILLUMINATION)
    if pose := _POINTING_NAME.match(path.stem):
        series, yaw = map(int, pose.groups())
        if (series, yaw) == (1, 0):
            return FaceSample(path, person, GALLERY)
        return FaceSample(path, person, f"{yaw}°", Experiment.POSE)
    return FaceSample(path, person)


def _from_table(table: Path) -> list[FaceSample]:
    samples: dict[Path, FaceSample] = {}
    people: dict[str, str] = {}
    conditions = dict.fromkeys(_GALLERY_WORDS, GALLERY)
    aliases = {"file": "path", "photo": "path", "name": "person", "subject": "person"}
    for row in read_table(table, ("path", "person", "condition"), ("experiment",), aliases=aliases):
        path = table.parent / Path(row.text("path").replace("\\", "/")).expanduser()
        if not path.is_file():
            raise row.error(f"there is no file {path}")
        person, condition = (
            " ".join(t.split()) for t in (row.text("person"), row.cells["condition"])
        )
        person = people.setdefault(name_key(person), person)
        condition = conditions.setdefault(normalize("NFKC", condition).casefold(), condition)
        is_group = condition not in ("", GALLERY)
        sample = FaceSample(path, person, condition, _experiment(row) if is_group else None)
        if samples.setdefault(path.resolve(), sample) != sample:
            raise row.error(f"{path} is already listed, with another person or condition")
    if not samples:
        raise InputError(f"{table} lists no photos")
    return list(samples.values())


def _experiment(row: Row) -> Experiment:
    word = row.cells["experiment"].casefold()
    if word and word not in _LISTED_EXPERIMENTS:
        raise row.error(f"experiment is {', '.join(_LISTED_EXPERIMENTS)} or empty, not {word!r}")
    return Experiment(word or Experiment.CONDITIONS)
