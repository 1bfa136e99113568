"""Which probes meet the gallery, and after what treatment, in each experiment."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from facetrail.core.errors import InputError
from facetrail.experiments.choices import Experiment
from facetrail.experiments.face_sets import FaceSet
from facetrail.experiments.robustness.treatments import Light, Occlusion, Treatment
from facetrail.experiments.samples import GALLERY, FaceSample, listed

EYE_NOISE = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
CROPS = {"tight": 0.75, "usual": 1.0, "whole head": 1.4}  # sides, as shares of the usual crop's
MAX_CONDITIONS = 100
MILD = ("subset 2", "0°", "15°")
"""The conditions that stand in for ordinary probes in Extended Yale B and Pointing'04."""

_LACKS = {
    Experiment.ILLUMINATION: "Extended Yale B's file names, or a table with such conditions",
    Experiment.POSE: "Pointing'04's file names, or a table with such conditions",
    Experiment.OCCLUSION: "probes without a condition, or a table with occluded ones",
    Experiment.MISALIGNMENT: "probes without a condition, in photos that are not cropped",
    Experiment.CROP: "probes without a condition, in photos that are not cropped",
    Experiment.CONDITIONS: "a table with conditions that belong to no experiment",
}


@dataclass(frozen=True)
class Case:
    experiment: Experiment
    condition: str
    probes: Sequence[int]
    """Sample numbers."""
    of_probes: Treatment = field(default_factory=Treatment)
    of_gallery: Treatment = field(default_factory=Treatment)
    variant: str = "default"
    synthetic: bool = False


def gallery_of(faces: FaceSet) -> list[int]:
    """The samples marked as the gallery or, in a set without conditions, each person's first."""
    samples = faces.samples
    if not any(sample.condition for sample in samples):
        firsts = {sample.person: number for number, sample in reversed(list(enumerate(samples)))}
        return sorted(firsts.values())
    gallery = [number for number, sample in enumerate(samples) if sample.condition == GALLERY]
    if absent := {s.person for s in samples} - {samples[number].person for number in gallery}:
        raise InputError(
            f"{faces.source} has no gallery photo of {listed(sorted(absent))}; everyone needs one "
            f"whose condition is '{GALLERY}'"
        )
    return gallery


def plan(faces: FaceSet, gallery: Collection[int], wanted: Collection[Experiment]) -> list[Case]:
    """The cases of the `wanted` experiments or, if there are none, of all that the set allows."""
    in_gallery = set(gallery)
    probes = {number: s for number, s in enumerate(faces.samples) if number not in in_gallery}
    cases = list(_recorded(probes))
    ordinary = [number for number, sample in probes.items() if not sample.condition]
    ordinary = ordinary or [number for number, s in probes.items() if s.condition in MILD]
    if ordinary and not any(case.experiment == Experiment.OCCLUSION for case in cases):
        cases += _occlusion(ordinary)
    if ordinary and not faces.cropped:
        cases += [*_misalignment(ordinary), *_crops(ordinary)]
    for experiment in wanted:
        if not any(case.experiment == experiment for case in cases):
            raise InputError(f"{experiment} needs {_LACKS[experiment]}; {faces.source} has none")
    if not cases:
        raise InputError(f"{faces.source} has only gallery photos, and nothing to test")
    return [case for case in cases if not wanted or case.experiment in wanted]


def _recorded(probes: dict[int, FaceSample]) -> Iterator[Case]:
    """The conditions that the photos were taken in."""
    groups = defaultdict(list)
    for number, sample in probes.items():
        if sample.experiment:
            groups[sample.experiment, sample.condition].append(number)
    if len(groups) > MAX_CONDITIONS:
        raise InputError(f"{len(groups)} conditions are past the limit of {MAX_CONDITIONS}")
    for experiment, condition in sorted(groups, key=lambda key: (key[0], _in_order(key[1]))):
        variants = {"default": Treatment()}
        if experiment in (Experiment.ILLUMINATION, Experiment.CONDITIONS):
            variants = {light.value: Treatment(light) for light in Light}
        elif experiment == Experiment.POSE:
            variants = {"eye centres": Treatment(), "five points": Treatment(eyes_only=False)}
        for variant, both in variants.items():
            yield Case(experiment, condition, groups[experiment, condition], both, both, variant)


def _occlusion(probes: list[int]) -> Iterator[Case]:
    yield Case(Experiment.OCCLUSION, "none", probes)
    for cover in Occlusion:
        yield Case(
            Experiment.OCCLUSION, cover.value, probes, Treatment(cover=cover), synthetic=True
        )


def _misalignment(probes: list[int]) -> Iterator[Case]:
    for noise in EYE_NOISE:
        yield Case(Experiment.MISALIGNMENT, f"{noise:.0%}", probes, Treatment(eye_noise=noise))


def _crops(probes: list[int]) -> Iterator[Case]:
    for name, zoom in CROPS.items():
        yield Case(Experiment.CROP, name, probes, Treatment(zoom=zoom), Treatment(zoom=zoom))


def _in_order(condition: str) -> list[str | float]:
    """So that 9° comes before 15°, and -45° before both."""
    parts = re.split(r"((?:(?<!\w)-)?\d+(?:\.\d+)?)", condition.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
