"""What `blur` hides and changes, on its decoded output, beside `deface`."""

import contextlib
import functools
import os
import re
import subprocess
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path

import cv2
import numpy as np

from common import Table, data_folder, run_part, scratch_folder
from facetrail import Gallery, Timeline, VideoFile, load_models, timeline
from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo, Picture, cut
from facetrail.detection.factory import make_detector
from facetrail.evaluation.truth import Truth, read_truth
from facetrail.library.enroller import Enroller
from facetrail.media.photos import read_photo
from facetrail.media.tables import read_table
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template
from facetrail.redaction import (
    Choice,
    DetectedFaces,
    LiveCovers,
    PhotoRedactor,
    Redaction,
    Style,
    matte,
    survey,
    write_video,
)
from facetrail.redaction.painting import covered_pixels
from facetrail_models.arrays import Image
from peers import prepare_deface
from scene_scores import Scene, all_scenes

GREY = 110  # the solid fill
HIDDEN = 0.95  # of a true box's pixels must have the solid fill's colour
CODING_NOISE, CHANGE = 6, 12  # grey levels by which coding may miss a colour, and that are a change
TURNS = {"upright": None, "sideways": "transpose=1", "upside down": "hflip,vflip"}
DEFACE_STEP = 8  # frames
FOLDS = 4  # of the views; each is tried against one other
EDITED = "couch", "dancefilm", "nanny", "sitcom", "village"
TONED = "campaign", "village"  # between them they have all tones of skin
LIVE = "hallway", "doorbell", "labwebcam", "tradeshow", "golf", "campaign", "sofa", "chokepoint"
VIEW_STEP = 10  # frames between the views that are tried

Row = Sequence[object]


class Bench:
    def __init__(self, scratch: Path, data: Path) -> None:
        self.scratch, self.data, self.models = scratch, data, load_models(data / "models")
        self.detected = functools.cache(self._detect)

    def clip(self, name: str, turn: str = "upright") -> tuple[Path, Truth]:
        folder = next(self.data.glob(f"*/{name}"))
        path, truth = folder / "video.mp4", read_truth(folder / "gt.txt")
        if (filters := TURNS[turn]) is None:
            return path, truth
        with VideoFile(path) as video:
            _, _, width, height = next(iter(video)).bounds

        def move(box: Box) -> Box:
            if turn == "sideways":
                return Box(height - box.bottom, box.left, box.height, box.width)
            return Box(width - box.right, height - box.bottom, *box[2:])

        turned = self.scratch / f"{name} {turn}.mp4"
        if not turned.exists():
            _filter(path, filters, turned)
        rows = truth.frames.items()
        return turned, Truth({n: [replace(b, box=move(b.box)) for b in row] for n, row in rows})

    def write(self, path: Path, style: Style, redaction: Redaction | None = None) -> Path:
        out = self.scratch / f"{path.parent.name} {path.stem} {style}.mp4"
        with VideoFile(path) as video:
            write_video(out, video, redaction or Redaction(self.detected(path)), style)
        return out

    def ours(self, name: str, turn: str = "upright") -> Iterator[float]:
        """The share of the true faces that are hidden, and the changed area over theirs.

        The area is the solid fill's and then, for an upright clip, the default style's.
        """
        path, truth = self.clip(name, turn)
        solid = self.write(path, Style.SOLID)
        yield _share(_hidden(solid, truth, _is_grey), HIDDEN)
        yield _changed(path, solid, truth)
        if turn == "upright":
            yield _changed(path, self.write(path, Style.BLUR), truth)

    def deface(self, name: str, turn: str = "upright") -> tuple[float, float]:
        """It judges each frame alone, so a sample of them serves.

        Its solid covers are rectangles, which hide more than its usual ellipses.
        """
        (path, truth), step = self.clip(name, turn), DEFACE_STEP
        sample, out = self.scratch / "sample.mp4", self.scratch / "deface.mp4"
        _filter(path, f"framestep={step}", sample)
        truth = Truth({n // step + 1: row for n, row in truth.frames.items() if n % step == 1})
        _run(*prepare_deface(), sample, "-o", out, "--replacewith", "solid")
        return _share(_hidden(out, truth, _is_black), HIDDEN), _changed(sample, out, truth)

    @functools.cached_property
    def cast(self) -> tuple[Timeline, Identifier]:
        path, _ = self.clip("sofa")
        with Gallery(self.scratch / "sofa") as gallery:
            Enroller(self.models, gallery).enrol_folder(path.with_name("people"))
            return self._people(path, gallery)

    def keep(self, ids: Sequence[int] = range(1, 7)) -> Iterator[tuple[str, int, float, float]]:
        """For each of `sofa`'s people: their boxes, the share left visible, and others' hidden."""
        path, truth = self.clip("sofa")
        for id in ids:
            yield f"cast-{id}", *self._kept(path, truth, self.cast, f"cast-{id}", id)

    def leads(self) -> Iterator[tuple[str, int, float, float]]:
        """As `keep`, for the two who are seen most in each of some edited scenes."""
        for scene in (Scene(self.data / "scenes" / name) for name in EDITED):
            with Gallery(self.scratch / scene.name) as gallery:
                Enroller(self.models, gallery).enrol_folder(scene.folder / "people")
                cast = self._people(scene.video, gallery)
            for id, _ in scene.boxes.most_common(2):
                name = scene.truth.names[id]
                yield f"{scene.name}, {name}", *self._kept(scene.video, scene.truth, cast, name, id)

    def _people(self, path: Path, gallery: Gallery) -> tuple[Timeline, Identifier]:
        """As `blur` finds them when it is given names."""
        skim = Choice(frozenset(["anyone"])).skim
        return timeline(path, self.models, gallery, skim=skim), Identifier(self.models, gallery)

    def _kept(
        self, path: Path, truth: Truth, cast: tuple[Timeline, Identifier], name: str, id: int
    ) -> tuple[int, float, float]:
        redaction = Redaction(self.detected(path), *cast, Choice(frozenset([name])))
        others = _hidden(self.write(path, Style.SOLID, redaction), truth, _is_grey)
        own = others.pop(id)
        return len(own), 1 - _share({id: own}, 0.5), _share(others, HIDDEN)

    def live(self, name: str, step: int = 1) -> tuple[float, float, list[float]]:
        """As from a camera, of which every `step`th frame is taken.

        The share of true faces that are hidden, the covered area over theirs, and for each time
        that a person appears, the seconds until they are first hidden.
        """
        (path, truth), live = self.clip(name), LiveCovers(self.models)
        hidden, covered, area, since, waits = [], 0, 0, {}, {}
        with VideoFile(path) as video:
            for frame in chain(islice(video, 0, None, step), [None]):
                for due, covers in live.update(frame) if frame else live.flush():
                    mask = cv2.inRange(matte(due.bounds[2:], covers, Style.SOLID), 1, 1)
                    faces = [t for t in truth.frames.get(due.number, ()) if t.counts]
                    since = {t.id: since.get(t.id, due.time) for t in faces}
                    covered, area = (
                        covered + cv2.countNonZero(mask),
                        area + sum(t.box.area for t in faces),
                    )
                    for true in faces:
                        hidden.append(_mean(mask, true.box) >= HIDDEN)
                        key = true.id, since[true.id]
                        if not waits.get(key, (0, False))[1]:
                            more = 0 if hidden[-1] else step / video.rate
                            waits[key] = due.time - key[1] + more, hidden[-1]
        return float(np.mean(hidden)), covered / area, [wait for wait, _ in waits.values()]

    def tones(self, name: str) -> dict[int, float]:
        """For each person, by how much the default cover changes their box's mean grey level."""
        (path, truth), changes = self.clip(name), defaultdict(list)
        with VideoFile(path) as before, VideoFile(self.write(path, Style.BLUR)) as after:
            for bare, covered in zip(before, after, strict=True):
                for true in (t for t in truth.frames.get(bare.number, ()) if t.counts):
                    greys = (
                        cv2.cvtColor(each.bgr(bare.snap(true.box)), cv2.COLOR_BGR2GRAY).mean()
                        for each in (covered, bare)
                    )
                    changes[true.id].append(np.subtract(*greys))
        return {id: float(np.mean(each)) for id, each in changes.items()}

    def names(self, scenes: Sequence[Scene]) -> dict[str, Counter]:
        """Each scene's people are enrolled from clear photos, and their faces tried in the output.

        The attacker knows each bare face's landmarks, and also pools all views of each person.
        """
        detector, counts = make_detector(self.models), defaultdict(Counter)
        for scene in scenes:
            with Gallery(self.scratch / f"names {scene.name}") as gallery:
                Enroller(self.models, gallery).enrol_folder(scene.folder / "people", threads=1)
                judge, pooled = Identifier(self.models, gallery), {}
            out = self.write(scene.video, Style.BLUR)
            with VideoFile(scene.video) as before, VideoFile(out) as after:
                for frames in islice(zip(before, after, strict=True), 0, None, VIEW_STEP):
                    for true in scene.truth.frames.get(frames[0].number, ()):
                        name = true.counts and scene.truth.names.get(true.id)
                        if not (name and (face := detector.examine(frames[0], true.box, 0))):
                            continue
                        for kind, frame in zip(("bare", "covered"), frames, strict=True):
                            one = Template.of(judge.embed(FaceView.of(frame, face)))
                            _tally(counts[f"{kind} views"], judge, one, name)
                            known = pooled.get((kind, name))
                            pooled[kind, name] = known.merged(one) if known else one
            for (kind, name), template in pooled.items():
                _tally(counts[f"{kind}, pooled by person"], judge, template, name)
        return counts

    def names_in_photos(self, people: int = 500, most: int = 10) -> dict[str, Counter]:
        """Some of LFW's people are enrolled from one photo, and tried in up to `most` others."""
        detector, redactor = make_detector(self.models), PhotoRedactor(self.models)
        files, counts = self._lfw(people), defaultdict(Counter)
        with Gallery(self.scratch / "lfw") as gallery:
            enroller = Enroller(self.models, gallery)
            for name, (first, *_) in files.items():
                photo = read_photo(first)  # others may stand around the one in the middle
                enroller.enrol_photos(
                    name, {"": Photo(photo.bgr(photo.snap(photo.bounds.grown(0.6))))}
                )
            judge, enrolled = Identifier(self.models, gallery), {p.name for p in gallery.people()}
        for name in files.keys() & enrolled:
            for photo in map(read_photo, files[name][1 : most + 1]):
                if face := detector.examine(photo, photo.bounds.grown(0.45), 0):
                    covered = Photo(covered_pixels(photo.pixels, redactor.covers(photo)))
                    for kind, shown in ("bare", photo), ("covered", covered):
                        view = Template.of(judge.embed(FaceView.of(shown, face)))
                        _tally(counts[f"{kind} photos"], judge, view, name)
        return counts

    def _lfw(self, people: int) -> dict[str, list[bytes]]:
        """The photos of the first so many who have `FOLDS` or more."""
        with zipfile.ZipFile(self.data / "faces/lfw.zip") as archive:
            files = defaultdict(list)
            for name in sorted(archive.namelist()):
                files[Path(name).parent.name.replace("_", " ")] += [name] * name.endswith(".webp")
            chosen = [who for who in files if len(files[who]) >= FOLDS][:people]
            return {who: list(map(archive.read, files[who])) for who in chosen}

    def recognition(self) -> Iterator[Row]:
        """An attacker who knows where `chokepoint`'s faces are tries views 0.4 s apart."""
        (path, truth), detector = self.clip("chokepoint"), make_detector(self.models)
        with VideoFile(path) as video:
            places = {
                frame.number: [(t.id, detector.examine(frame, t.box, 0)) for t in true]
                for frame in video
                if frame.number % 6 == 0 and (true := truth.frames.get(frame.number))
            }

        def views(style: Style | None) -> Iterator[tuple[int, object, FaceView]]:
            with VideoFile(self.write(path, style) if style else path) as video:
                for frame in video:
                    for who, face in places.get(frame.number, ()):
                        if face:
                            yield frame.number // 6 % FOLDS, who, FaceView.of(frame, face)

        return self._attacks(views)

    def recognition_in_photos(self, people: int = 100) -> Iterator[Row]:
        """The same with one known photo of each of some of LFW's people, and one to try."""
        detector, redactor, faces = make_detector(self.models), PhotoRedactor(self.models), []
        for who, files in self._lfw(people).items():
            for fold, photo in enumerate(map(read_photo, files[:FOLDS])):
                if face := detector.examine(photo, photo.bounds.grown(0.45), 0):
                    faces.append((fold, who, photo, face, redactor.covers(photo)))

        def views(style: Style | None) -> Iterator[tuple[int, object, FaceView]]:
            for fold, who, photo, face, covers in faces:
                shown = Photo(covered_pixels(photo.pixels, covers, style)) if style else photo
                yield fold, who, FaceView.of(shown, face)

        return self._attacks(views)

    def _attacks(self, views: Callable[[Style | None], Iterator[tuple]]) -> Iterator[Row]:
        """The share of views whose closest known one is of the right person.

        The known views are clear ones, and then ones that were covered in the same style.
        """
        judge, clear = Identifier(self.models), []
        for style in None, *Style:
            folds, people, faces = zip(*views(style), strict=True)
            embeddings = list(map(judge.embed, faces))
            clear = clear or embeddings
            known = (np.subtract.outer(folds, folds) % FOLDS) == FOLDS // 2
            closest = (
                np.where(known, judge.similarities(embeddings, each), -np.inf).argmax(axis=1)
                for each in (clear, embeddings)
            )
            yield style or "no cover", *(np.mean(np.take(people, c) == people) for c in closest)

    def wider(self, *, deface: bool) -> list[float]:
        """The share of the faces of 12, 20 and 40 px and up of which the middle is hidden."""
        folder, truth = self.scratch / "wider", defaultdict(list)
        with zipfile.ZipFile(self.data / "faces/wider.zip") as archive:
            archive.extractall(self.scratch)
        columns = "file", "left", "top", "width", "height", "invalid"
        for row in read_table(folder / "boxes.csv", columns):
            if not row.number("invalid"):
                truth[folder / row.text("file")].append(Box(*map(row.number, columns[1:5])))
        for path in list(truth):  # as PNG, or JPEG's ringing would spoil small solid covers
            cv2.imwrite(str(path.with_suffix(".png")), read_photo(path).pixels)
            truth[path.with_suffix(".png")] = truth.pop(path)
        if deface:
            _run(*prepare_deface(), *truth, "--replacewith", "solid")
        redactor, faces = PhotoRedactor(self.models), []
        for path, boxes in truth.items():
            out = path.with_stem(f"{path.stem}_anonymized")
            if not deface:
                redactor.write(path, out, Style.SOLID)
            mask = (_is_black if deface else _is_grey)(read_photo(out))
            faces += [(box.size, _mean(mask, box.grown(0.7)) >= 0.8) for box in boxes if box.area]
        return [np.mean([hidden for size, hidden in faces if size >= n]) for n in (12, 20, 40)]

    def _detect(self, path: Path) -> DetectedFaces:
        with VideoFile(path) as video:
            return survey(video, self.models, embed=True, threads=1)


def _tally(counts: Counter, judge: Identifier, face: Template, name: str) -> None:
    given = judge.identify(face).name
    counts.update(tried=1, right=given == name, wrong=given not in (None, name))


def _is_grey(picture: Picture) -> Image:
    return cv2.inRange(picture.grey(), GREY - CODING_NOISE, GREY + CODING_NOISE)


def _is_black(picture: Picture) -> Image:
    return cv2.inRange(picture.grey(), 0, (16 if isinstance(picture, Frame) else 0) + CODING_NOISE)


def _mean(mask: Image, box: Box) -> float:
    part = cut(mask, Box(*map(round, box.intersection(Box(0, 0, *mask.shape[::-1])))), None)
    return part.mean() / 255 if part.size else 1.0


def _hidden(path: Path, truth: Truth, is_cover: Callable[[Picture], Image]) -> dict[int, list]:
    shares = defaultdict(list)
    with VideoFile(path) as video:
        for frame in video:
            mask = is_cover(frame)
            for true in truth.frames.get(frame.number, ()):
                if true.counts:
                    shares[true.id].append(_mean(mask, true.box))
    return shares


def _share(shares: dict[int, list], least: float) -> float:
    return np.mean([share >= least for each in shares.values() for share in each])


def _changed(source: Path, out: Path, truth: Truth) -> float:
    """Holes in the changed area, where a cover happens to match the picture, count as changed."""
    changed = faces = 0
    with VideoFile(source) as before, VideoFile(out) as after:
        for one, other in zip(before, after, strict=False):
            difference = cv2.absdiff(one.luma, other.grey(size=one.luma.shape[::-1]))
            mask = cv2.morphologyEx(cv2.inRange(difference, CHANGE, 255), cv2.MORPH_OPEN, None)
            outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            changed += cv2.countNonZero(cv2.drawContours(mask, outlines, -1, 255, cv2.FILLED))
            mask[...] = 0
            for true in truth.frames.get(one.number, ()):
                if true.counts:
                    cut(mask, true.box.intersection(one.bounds), None)[...] = 1
            faces += cv2.countNonZero(mask)
    return changed / faces


def _filter(source: Path, filters: str, out: Path) -> None:
    """Without the sound, which may start first: FFmpeg would fill that time with frames."""
    quality = "-crf", 12, "-preset", "ultrafast"
    given = "-i", source, "-an", "-vf", f"setpts=PTS-STARTPTS,{filters}"
    _run("ffmpeg", "-nostdin", "-v", "error", "-y", *given, *quality, out)


def _run(*command: object) -> None:
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=quiet)


@contextlib.contextmanager
def _bench() -> Iterator[Bench]:
    with scratch_folder() as scratch:
        os.environ["FACETRAIL_HOME"] = str(scratch / "home")
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        yield Bench(scratch, data_folder())


def hidden(turned: bool = False, deface: bool = False) -> Table:
    """The faces that a solid cover hides, and the area that it changes over theirs."""
    yield "Clip", "Faces hidden", "Area changed"
    with _bench() as bench:
        for turn, name in product(TURNS if turned else ["upright"], ("sofa", "chokepoint")):
            share, area = islice((bench.deface if deface else bench.ours)(name, turn), 2)
            yield f"`{name}`" + f", {turn}" * turned, f"{share:.1%}", f"{area:.1f}×"


def tones() -> Table:
    """By how many grey levels the default cover changes each person's face."""
    yield "Scene", "People", "Mean change", "Largest"
    with _bench() as bench:
        for name in TONED:
            changes = np.abs([*bench.tones(name).values()])
            yield f"`{name}`", len(changes), f"{changes.mean():.1f}", f"{changes.max():.1f}"


def names(only: str = "") -> Table:
    """How often covered faces are named from clear photos."""
    yield "Faces", "Tried", "Named rightly", "Named wrongly"
    with _bench() as bench:
        scenes = [scene for scene in all_scenes() if re.search(only, scene.name)]
        for title, counts in ("Scenes", bench.names(scenes)), ("LFW", bench.names_in_photos()):
            for kind, n in counts.items():
                yield f"{title}: {kind}", n["tried"], n["right"], n["wrong"]


def recognition() -> Table:
    """How often the closest known face is the right one, in each style."""
    yield "Faces", "Known faces are bare", "Known faces are covered"
    with _bench() as bench:
        for title, rows in (
            ("`chokepoint`", bench.recognition()),
            ("LFW", bench.recognition_in_photos()),
        ):
            for style, *shares in rows:
                yield f"{title}: {style}", *(f"{share:.1%}" for share in shares)


def keep(sofa: bool = False) -> Table:
    """`--keep` for each lead of five scenes, or for each person of `sofa`."""
    yield "Kept", "Their faces", "Left visible", "Others' hidden"
    with _bench() as bench:
        for name, boxes, visible, others in bench.keep() if sofa else bench.leads():
            yield name, boxes, f"{visible:.1%}", f"{others:.1%}"


def live(step: int = 1) -> Table:
    """Hiding on a camera. A processor that cannot keep up takes every `step`th frame."""
    yield "Clip", "Faces hidden", "Area covered", "Entrances", "Covered late", "Latest, s"
    with _bench() as bench:
        for name in LIVE:
            share, area, waits = bench.live(name, step)
            late = len(waits), np.count_nonzero(waits), f"{max(waits):.2f}"
            yield f"`{name}`", f"{share:.1%}", f"{area:.1f}×", *late


def wider(deface: bool = False) -> Table:
    """The faces of WIDER's photos that are hidden, by their least size."""
    yield "12 px", "20 px", "40 px"
    with _bench() as bench:
        yield [f"{share:.1%}" for share in bench.wider(deface=deface)]


if __name__ == "__main__":
    run_part(__doc__, hidden, tones, names, recognition, keep, live, wider)
