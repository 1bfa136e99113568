"""`facetrail enroll`"""

import contextlib
import functools
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facetrail.cli import options
from facetrail.cli.console import progress_bar
from facetrail.core.errors import InputError
from facetrail.core.settings import Settings
from facetrail.core.wording import counted
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.library.enroller import Enroller
    from facetrail.library.enrolment.report import Note, Report

log = logging.getLogger(__name__)


def enroll(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="A folder with a subfolder or a photo per person, named after them. With --name: "
            "photos, videos or folders of that person."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="Whom the files show.")] = None,
    not_name: Annotated[
        str | None,
        typer.Option("--not", metavar="NAME", help="Correct a mistake: this face is not NAME."),
    ] = None,
    frame: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use only this frame of a video.")
    ] = None,
    box: options.BoxText = None,
    models: options.Models = None,
    detector: options.Detector = None,
    threads: options.Cores = None,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Add people from photos or video, or correct a wrong name."""
    from facetrail.core.names import clean_name, name_key
    from facetrail.library.enroller import Enroller
    from facetrail.library.enrolment.picking import picture_in
    from facetrail.library.gallery import Gallery

    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    name = None if name is None else clean_name(name)

    def open_enroller(gallery: Gallery) -> Enroller:
        return Enroller(options.open_models(models, device=device), gallery, Settings(detector))

    if frame is None and box is None and not_name is None:
        people = _files_by_person(paths, name)
        with Gallery() as gallery:
            _enrol_people(open_enroller(gallery), people, threads)
        return

    if len(paths) > 1 or paths[0].is_dir():
        raise InputError("--frame, --box and --not take one photo or video")
    if name is None and not_name is None:
        raise InputError("say whose face it is with --name")
    if name and not_name is not None and name_key(name) == name_key(not_name):
        raise InputError("--name and --not give the same person")
    marked = None if box is None else options.parse_box(box)
    picture = picture_in(paths[0], frame)
    label = str(paths[0]) if frame is None else f"frame {frame} of {paths[0]}"
    with Gallery() as gallery:
        wrong = None if not_name is None else gallery.enrolled(not_name).name
        enroller = open_enroller(gallery)
        if wrong:
            view = enroller.selector.picked(picture, marked, label)
            if name:
                report = enroller.correct_to(wrong, name, [view], label)
            else:
                report = enroller.correct(wrong, view)
        elif name and marked:
            report = enroller.enrol_face(name, picture, marked, label)
        elif name:
            report = enroller.enrol_photos(name, {label: picture})
    if wrong:
        print(f"{wrong}: correction stored")
    if not _tell(report) and name:
        raise typer.Exit(1)


def _files_by_person(paths: list[Path], name: str | None) -> dict[str, list[Path]]:
    from facetrail.library.enrolment.folders import is_source, sources_by_person
    from facetrail.library.enrolment.selection import check_file_count
    from facetrail.media.folders import find_files

    people: dict[str, list[Path]] = {}
    if name:
        people[name] = find_files(paths, is_source)
        if not people[name]:
            raise InputError(f"there are no photos in {', '.join(map(str, paths))}")
    for folder in () if name else paths:
        if not folder.is_dir():
            raise InputError(f"say whom {folder} shows with --name")
        try:
            found = sources_by_person(folder)
        except InputError as error:
            raise InputError(f"{error}; for one person, add --name") from error
        for person, files in found.items():
            people.setdefault(person, []).extend(files)
    for person, files in people.items():
        check_file_count(person, files)
    return people


def _enrol_people(enroller: "Enroller", people: dict[str, list[Path]], threads: int | None) -> None:
    """Each person is told once stored, so an interrupted run has said what it has done."""
    failed = False
    with progress_bar() as bar:
        task = bar.add_task("Enrolling", total=sum(map(len, people.values())))
        reports = enroller.enrol_people(people, functools.partial(bar.advance, task), threads)
        with contextlib.closing(reports):
            for report in reports:
                bar.stop()
                failed |= not _tell(report)
                bar.start()
    if failed:
        raise typer.Exit(1)


def _tell(report: "Report") -> bool:
    for note in report.notes:
        log.warning("%s: %s%s", "Skipped" if note.skipped else "Note", note.text, _hint(note))
    if report.enrolled:
        parts = [f"{counted(len(report.added), 'photo')} added"]
        if report.known:
            parts.append(f"{report.known} already there")
        if report.named_sightings:
            parts.append(f"{counted(report.named_sightings, 'earlier sighting')} named")
        print(f"{report.name}: {', '.join(parts)}", flush=True)
    return report.enrolled


def _hint(note: "Note") -> str:
    from facetrail.library.enrolment.picking import choices
    from facetrail.library.enrolment.report import Reason

    advice = "Pick one" if note.reason == Reason.SEVERAL_FACES else "If it is right, enrol it"
    return f". {advice} with {choices(note.choices)}" if note.choices else ""
