"""`facetrail train`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from facetrail.cli import options, study_options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import InputError
from facetrail.experiments.choices import TrainingDevice
from facetrail.media.outputs import make_folder
from facetrail_models.networks import NetworkKind


def train(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="The model folder to write.")],
    folder: Annotated[
        Path | None, typer.Argument(help="A subfolder of photos for each person.")
    ] = None,
    network: Annotated[NetworkKind, typer.Option(help="What to train.")] = NetworkKind.FUSION_CNN,
    weights: Annotated[
        Path | None,
        typer.Option(help="Start from this file. With no FOLDER, only convert a .caffemodel."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Default: 30 to 120, by the network.")
    ] = None,
    half: study_options.HalfChoice = None,
    people: study_options.People = None,
    photos: study_options.Photos = None,
    cropped: study_options.Cropped = None,
    validate: Annotated[
        bool, typer.Option("--validate", help="Hold out one person in eight, and test on them.")
    ] = False,
    device: Annotated[
        TrainingDevice, typer.Option(help="Where to train: cuda and mps are GPUs.")
    ] = TrainingDevice.CPU,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a model, or another run, in --out.")
    ] = False,
    seed: study_options.Seed = 0,
    threads: study_options.Threads = options.DEFAULT_THREADS,
) -> None:
    """Train a CNN on a folder of people, and write a model folder for --models.

    After an interruption, the same command goes on from its last checkpoint.
    """
    if not folder and not weights:
        raise InputError("give a FOLDER of people to train on, or --weights to convert")
    if not replace and (out / "embedder.onnx").exists():
        raise InputError(f"{out} already has an embedder.onnx; pass --replace to overwrite it")
    study_options.start_torch("train", threads, "onnx", "onnxscript", "safetensors")
    from facetrail.experiments import model_folder
    from facetrail.experiments.face_sets import open_set
    from facetrail.experiments.progress import progress_in
    from facetrail.experiments.samples import Subset, read_samples
    from facetrail.experiments.training import CHECKPOINT_FILE, TrainingOptions
    from facetrail_models.networks.catalogue import FROM_NOTHING, RECIPES

    recipe = (RECIPES if weights else FROM_NOTHING)[network]
    target = model_folder.torch_device(device)
    if not folder and recipe.start:
        raise InputError(f"{network} is no embedder until it is trained: give a FOLDER of people")
    samples = read_samples(folder, Subset(half, people, photos), 1) if folder else []
    model = model_folder.new_network(recipe, weights, seed)
    make_folder(out)
    if folder:
        with progress_bar() as bar:
            progress = progress_in(bar)
            faces = open_set(folder, samples, cropped, 1, progress)
            cut = model_folder.cut_faces(faces, recipe.spec, progress)
            run = TrainingOptions(
                epochs or recipe.epochs, seed, target, progress, partial(print, flush=True)
            )
            model = model_folder.trained(
                model, recipe, cut, run, out / CHECKPOINT_FILE, validate=validate, replace=replace
            )
        owners = {sample.person for sample in cut.samples}
        print(f"Trained {network} on {len(cut.samples)} faces of {len(owners)} people.")
    model_folder.write_folder(model, recipe, out)
    if folder:
        (out / CHECKPOINT_FILE).unlink()
    print(f"Use it with --models {out}")
