"""`facetrail identify` and `facetrail compare`"""

import contextlib
import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from facetrail.cli import options, process
from facetrail.cli.console import print_table, progress_bar
from facetrail.core.errors import InputError
from facetrail.core.settings import MatcherKind, Settings
from facetrail_models.devices import Device

log = logging.getLogger(__name__)


def identify(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders of photos.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line per photo.")] = False,
    landmarks: Annotated[
        bool, typer.Option("--landmarks", help="Add head pose, and to the JSON landmarks too.")
    ] = False,
    models: options.Models = None,
    detector: options.Detector = None,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    matcher: options.Matcher = MatcherKind.NEAREST,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Name the faces in photos."""
    with process.importing():
        from facetrail.core.workers import Workers
        from facetrail.detection.merging import MAX_FACES
        from facetrail.library.gallery import Gallery
        from facetrail.media.folders import find_files
        from facetrail.pipeline.photos import PhotoIdentifier

    settings = Settings(detector, false_name_rate=false_name_rate, matcher=matcher)
    photos = find_files(paths)
    if not photos:
        raise InputError(f"there are no photos in {', '.join(map(str, paths))}")
    rows, failed = [], False
    with Gallery() as gallery, contextlib.ExitStack() as stack:
        identifier = PhotoIdentifier(options.open_models(models, device=device), gallery, settings)
        errands = stack.enter_context(Workers(identifier.identify, threads)).jobs(photos)
        progress = stack.enter_context(progress_bar())
        shown_errands = progress.track(errands, len(photos), description="Identifying")
        for path, errand in zip(photos, errands if as_json else shown_errands, strict=True):
            try:
                faces = errand.result()
            except InputError as error:
                log.error("facetrail: %s", error)
                failed = True
                continue
            if len(faces) == MAX_FACES:
                log.warning("%s: only the %d surest faces are listed", path, MAX_FACES)
            if as_json:
                found = [face.to_json(landmarks=landmarks) for face in faces]
                print(json.dumps({"path": str(path), "faces": found}), flush=True)
                continue
            shown = typer.format_filename(path)
            for face in faces:
                score = "" if face.score is None else f"{face.score:.2f}"
                box = ",".join(str(round(value)) for value in face.box)
                pose = [str(round(angle)) for angle in face.pose]
                rows.append([shown, face.name or "unknown", score, box, *pose])
            if not faces:
                rows.append([shown, "no face", *[""] * 5])
    if rows:
        headings = ["Photo", "Who", "Score", "Box", *["Yaw", "Pitch", "Roll"] * landmarks]
        print_table(headings, [row[: len(headings)] for row in rows])
    if failed:
        raise typer.Exit(1)


def compare(
    a: Annotated[Path, typer.Argument(help="A photo of one face.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    box_a: options.BoxText = None,
    box_b: options.BoxText = None,
    models: options.Models = None,
    detector: options.Detector = None,
    false_name_rate: options.FalseNameRate = Settings.false_name_rate,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Say whether two photos show the same person."""
    with process.importing():
        from facetrail.pipeline.photos import PhotoIdentifier

    settings = Settings(detector, false_name_rate=false_name_rate)
    photos = PhotoIdentifier(options.open_models(models, threads, device), None, settings)
    faces = (
        photos.only_face(path, options.parse_box(box) if box else None, option)
        for path, box, option in [(a, box_a, "--box-a"), (b, box_b, "--box-b")]
    )
    found = photos.compare(*faces)
    if as_json:
        print(json.dumps(found.to_json()))
    else:
        answer = {True: "The same person", False: "Different people", None: "Cannot tell"}
        print(f"{answer[found.same]}: similarity {found.similarity:.2f}, ", end="")
        print(f"false-match rate {found.false_match_rate:.2g}")
