"""Makes a model folder: from a folder of people, from published weights, or from both."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.picture import Photo
from facetrail.detection.merging import SURE_SCORE
from facetrail.detection.viola_jones import ViolaJones
from facetrail.experiments.choices import TrainingDevice
from facetrail.experiments.face_sets import FaceSet, subject, view_of
from facetrail.experiments.progress import ShowProgress
from facetrail.experiments.samples import FaceSample, listed, person_numbers, with_enough
from facetrail.experiments.training import Checkpoint, Trainer, TrainingOptions
from facetrail.experiments.variations import training_crop
from facetrail.media.outputs import replacing
from facetrail_models import hub
from facetrail_models.arrays import Image
from facetrail_models.embedder import Embedder, EmbedderSpec
from facetrail_models.networks.catalogue import Recipe
from facetrail_models.networks.export import export_onnx

log = logging.getLogger(__name__)

MAX_CROP_BYTES = 8 * 10**9  # training holds every crop in memory
HELD_OUT = 8  # one person in so many, where training is validated
PORTRAIT_FACE = 0.25  # of a photo's shorter side


@dataclass(frozen=True, eq=False)
class TrainingFaces:
    crops: Image
    samples: list[FaceSample]


def new_network(recipe: Recipe, weights: Path | None, seed: int) -> nn.Module:
    if weights and not recipe.load:
        raise InputError("--weights needs a --network whose weights are published")
    torch.manual_seed(seed)
    network = recipe.build()
    if recipe.load and (path := weights or (recipe.start and hub.fetch(recipe.start))):
        recipe.load(network, path)
    return network


def torch_device(device: TrainingDevice) -> torch.device:
    if not torch.get_device_module(device.value).is_available():
        raise InputError(
            f"PyTorch finds no {device} device: install its build for your GPU, as pytorch.org "
            "says, or leave out --device"
        )
    return torch.device(device.value)


def cut_faces(faces: FaceSet, spec: EmbedderSpec, progress: ShowProgress) -> TrainingFaces:
    """The crops that Viola-Jones and the landmark network give, as they will in use."""
    detector = ViolaJones()
    crops: dict[FaceSample, Image] = {}
    for sample, photo in zip(faces.samples, faces.photos(progress, "Finding faces"), strict=True):
        face = None if faces.cropped else _portrait(photo, detector) or subject(photo, detector)
        if face or faces.cropped:
            crops[sample] = training_crop(view_of(photo, face), spec)
            if (most := MAX_CROP_BYTES // crops[sample].nbytes) < len(faces.samples):
                raise InputError(
                    f"{faces.source} has {len(faces.samples)} photos, and this network can train "
                    f"on {most}; choose fewer with --people or --photos"
                )
    if missed := [sample.path for sample in faces.samples if sample not in crops]:
        log.warning("No face was found in %s", listed(missed))
    kept = with_enough(list(crops), faces.source, 1)
    return TrainingFaces(np.stack([crops[sample] for sample in kept]), kept)


def _portrait(photo: Photo, detector: ViolaJones) -> Detection | None:
    """A large face in the middle, which takes a tenth of the time of a full search to find."""
    smallest = PORTRAIT_FACE * min(photo.width, photo.height)
    for found in detector.detect(photo, [photo.bounds], smallest):
        face = detector.examine(photo, found.box)
        if face and face.score >= SURE_SCORE and face.box.contains(*photo.bounds.centre):
            return face
    return None


def trained(
    network: nn.Module,
    recipe: Recipe,
    faces: TrainingFaces,
    run: TrainingOptions,
    checkpoint: Path,
    *,
    validate: bool,
    replace: bool,
) -> nn.Module:
    people = person_numbers(faces.samples)
    held_out = (people % HELD_OUT == 1) & validate
    counts = np.unique(people[held_out], return_counts=True)[1]
    if validate and (len(counts) < 2 or counts.max() < 2):
        raise InputError(
            f"--validate holds out one person in {HELD_OUT}, and needs two such people, one of "
            "them with two photos"
        )
    options = people.tolist(), validate, run.epochs, run.seed, recipe.spec
    key = hashlib.sha256(ascii(options).encode())
    for values in faces.crops, *(tensor.numpy() for tensor in network.state_dict().values()):
        key.update(np.ascontiguousarray(values).data)
    trainer = Trainer(recipe, faces.crops, people, held_out, run)
    return trainer.train(network, Checkpoint(checkpoint, key.hexdigest(), replace=replace))


def write_folder(network: nn.Module, recipe: Recipe, folder: Path) -> None:
    spec = recipe.spec
    shape = 1, 1 if spec.colour == "grey" else 3, spec.size, spec.size
    with replacing(folder / "models.toml") as table, replacing(folder / "embedder.onnx") as file:
        export_onnx(network, shape, file, bits=recipe.bits)
        Embedder(file, spec)  # refuses a network that training has ruined
        table.write_text(spec.to_toml(), encoding="utf-8")
