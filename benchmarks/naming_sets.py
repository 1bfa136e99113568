"""The face sets, as the naming benchmark and the fit of the scores need them: embedded once."""

import csv
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import facetrail
from common import cache_folder, unpacked, video_of
from facetrail.core.faces import Detection, FaceView, GalleryEntry
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.evaluation.truth import read_truth
from facetrail.experiments.face_sets import digest, subject, view_of
from facetrail.experiments.workbench import Cache
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY
from facetrail_models.cache import source_of
from facetrail_models.sets import ModelSet

MOST_PHOTOS = 8  # of a person, so that a few politicians do not decide the figures
ENROLLED_FROM = 3
STRIDE = 5  # frames between views of a clip
FITTED, UNSEEN, EVERYONE = slice(0, None, 2), slice(1, None, 2), slice(None)
"""Places among a set's sorted people. Only the first half is trained or fitted on."""

People = dict[str, list[Embedding | None]]
"""Each person's photos; None for one in which no face was found."""
Change = Callable[[FaceView, np.random.Generator], FaceView]


def unchanged(view: FaceView, _: np.random.Generator) -> FaceView:
    return view


def dark_glasses(view: FaceView, random: np.random.Generator) -> FaceView:
    """Drawn otherwise than the cohort's: oblong lenses, which follow the tilt of the head."""
    left, right = view.face.landmarks[:2]
    across, crop, shade = right - left, view.crop.copy(), [random.uniform(0, 30)] * 3
    lens = np.array([(-4, -3), (4, -3), (4, 2), (2.5, 3.5), (-2.5, 3.5), (-4, 2)]) / 10
    bridge = np.array([(-6, -2), (16, -2), (16, -1), (-6, -1)]) / 10
    for shape, origin in (lens, left), (lens, right), (bridge, left):
        points = origin + shape @ (across, across[::-1] * (-1, 1))
        cv2.fillPoly(crop, [np.rint(points).astype(np.int32)], shade, cv2.LINE_AA)
    return FaceView(crop, view.face)


def colourless(view: FaceView, _: np.random.Generator) -> FaceView:
    grey = cv2.cvtColor(view.crop, cv2.COLOR_BGR2GRAY)
    return FaceView(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), view.face)


def far_away(view: FaceView, random: np.random.Generator) -> FaceView:
    """18 to 60 px, blurred, dim, noisy and compressed, with landmarks that are a little off."""
    size = 18 * (60 / 18) ** random.random()
    zoom, face = size / view.face.box.size, view.face
    soft = cv2.GaussianBlur(view.crop, (0, 0), random.uniform(0.2, 0.8) / zoom)
    small = cv2.resize(soft, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    small = np.clip(small * random.uniform(0.5, 1) + random.normal(0, 2, small.shape), 0, 255)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 85))]
    crop = cv2.imdecode(cv2.imencode(".jpg", small.astype(np.uint8), quality)[1], cv2.IMREAD_COLOR)
    points = face.landmarks * zoom + random.normal(0, 0.02 * size, (5, 2))
    return FaceView(crop, Detection(Box(*(side * zoom for side in face.box)), face.score, points))


@dataclass(frozen=True, eq=False)
class Bench:
    models: ModelSet

    @cached_property
    def cache(self) -> Cache:
        """A new one whenever the code that finds or embeds a face has changed."""
        root = Path(facetrail.__file__).parent
        code = [source_of(root / part) for part in ("core", "detection", "recognition")]
        return Cache(cache_folder() / "embedded" / digest(code))

    @cached_property
    def identifier(self) -> Identifier:
        return Identifier(self.models)

    @cached_property
    def unseen(self) -> People:
        """The half of LFW that nothing was trained or fitted on."""
        return self.people(unpacked("lfw")[UNSEEN], MOST_PHOTOS)

    def groups(self, half: slice) -> Iterator[tuple[str, People]]:
        """Groups within which strangers look alike. Nobody in them is part of the cohort.

        FG-NET and the profiles are not halved: half would hold too few look-alikes to fit on.
        """
        if half != UNSEEN:
            profiles = self.chosen("pointing04", lambda path: path.stem[-2:] in ("75", "90"))
            yield from self._ages()
            yield "Pointing'04, full profiles", profiles
        yield from self._fairface(half)
        yield "MFR2, masked", _part(self.chosen("mfr2", lambda path: "masked" in path.stem), half)
        yield "LFW, in drawn dark glasses", self.press(half, dark_glasses)
        for name, label in ("yaleb", "Yale B"), ("pie", "PIE"):
            chance, folders = random.Random(0), unpacked(name)
            paths = [p for f in folders for p in chance.sample(sorted(f.iterdir()), MOST_PHOTOS)]
            yield label, _part(_by_person(paths, self.embed(paths, cropped=True)), half)

    def press(self, half: slice, change: Change = unchanged, count: int = 80) -> People:
        """The first people of a half of LFW who have five photos. `EVERYONE` gives the unseen."""
        folders = unpacked("lfw")[FITTED if half == FITTED else UNSEEN]
        return self.people([f for f in folders if len(list(f.iterdir())) >= 5][:count], 5, change)

    def takes(self, change: Change = unchanged) -> dict[str, list[list[Embedding]]]:
        """Each person's clips, as embeddings of the largest face in the first frames."""
        detector, people = make_detector(self.models), defaultdict(list)
        for path in (path for f in unpacked("takes") for path in sorted(f.iterdir())):

            def compute(path: Path = path) -> dict[str, np.ndarray]:
                rows, chance = [], np.random.default_rng(list(path.parent.name.encode()))
                with facetrail.VideoFile(path) as video:
                    for frame in islice(video, 0, MOST_PHOTOS * STRIDE, STRIDE):
                        if face := subject(frame, detector):
                            view = change(FaceView.of(frame, face), chance)
                            rows.append(self.identifier.embed(view).values)
                return {"rows": np.array(rows)}

            key = "take", self.identifier.tag, path.parts[-2:], change.__name__
            rows = self.cache.arrays(key, compute)["rows"]
            people[path.parent.name].append(list(map(Embedding, rows)))
        return people

    def people(
        self, folders: Sequence[Path], most: int | None = None, change: Change = unchanged
    ) -> People:
        paths = [path for folder in folders for path in sorted(folder.iterdir())[:most]]
        return _by_person(paths, self.embed(paths, change))

    def chosen(self, name: str, wanted: Callable[[Path], bool]) -> People:
        """Everyone in a set, with those of their photos that are wanted, if any."""
        people = self.people(folders := unpacked(name))
        paths = {folder.name: sorted(folder.iterdir()) for folder in folders}
        return {
            person: [
                photo for photo, path in zip(photos, paths[person], strict=True) if wanted(path)
            ]
            for person, photos in people.items()
        }

    def embed(
        self, paths: Sequence[Path], change: Change = unchanged, *, cropped: bool = False
    ) -> list[Embedding | None]:
        def compute() -> dict[str, np.ndarray]:
            rows = np.zeros((len(paths), self.identifier.embedder.length), np.float32)
            faces = [None] * len(paths) if cropped else self._faces(paths)
            chance = np.random.default_rng(0)
            for row, path, face in zip(rows, paths, faces, strict=True):
                if face or cropped:
                    view = change(view_of(read_photo(path), face), chance)
                    row[:] = self.identifier.embed(view).values
            return {"rows": rows}

        key = "embedded", self.identifier.tag, [path.parts[-2:] for path in paths], change.__name__
        rows = self.cache.arrays(key, compute)["rows"]
        return [Embedding(row) if row.any() else None for row in rows]

    def gallery(self, people: People, most: int | None = ENROLLED_FROM) -> GalleryCopy:
        """In memory, with each person's first photos."""
        entries = {}
        for person, (name, photos) in enumerate(people.items()):
            for photo in filter(None, photos[:most]):
                entries[GalleryEntry(len(entries) + 1, person, name, False)] = photo.to_bytes()
        return GalleryCopy(1, self.identifier.tag, entries)

    def tracks(self, start: int) -> People:
        """Each person of `chokepoint`, in every fifth frame from this one."""

        def compute() -> dict[str, np.ndarray]:
            truth = read_truth(video_of("chokepoint").with_name("gt.txt"))
            detector, rows = make_detector(self.models), defaultdict(list)
            with facetrail.VideoFile(video_of("chokepoint")) as video:
                for frame in islice(video, start, None, STRIDE):
                    for box in truth.frames.get(frame.number, ()):
                        face = detector.examine(frame, box.box)
                        if face and face.box.iou(box.box) > 0.5:
                            embedding = self.identifier.embed(FaceView.of(frame, face))
                            if embedding.quality >= MIN_QUALITY:
                                rows[box.id].append(embedding.values)
            return {str(id): np.array(rows[id]) for id in sorted(rows)}

        tracks = self.cache.arrays(("tracks", self.identifier.tag, start), compute)
        return {name: list(map(Embedding, rows)) for name, rows in tracks.items()}

    def _ages(self) -> Iterator[tuple[str, People]]:
        ages = {"0 to 4": range(5), "5 to 12": range(5, 13), "18 and over": range(18, 100)}
        for label, band in ages.items():
            chosen = self.chosen("fgnet", lambda path, band=band: int(path.stem[4:6]) in band)
            yield f"FG-NET, {label}", _part(chosen, EVERYONE)

    def _fairface(self, half: slice) -> Iterator[tuple[str, People]]:
        """Every second face of each age band and sex; the cohort is made of the others."""
        unpacked("fairface")
        cells, groups = defaultdict(list), defaultdict(dict)
        with (cache_folder() / "fairface" / "labels.csv").open() as file:
            for name, band, sex in sorted(list(csv.reader(file))[1:]):
                cells[band, sex.lower()].append(cache_folder() / "fairface" / name)
        for cell, paths in sorted(cells.items(), key=lambda item: _age(item[0][0])):
            faces = list(zip(paths[1::2], self.embed(paths[1::2]), strict=True))[half]
            for label in cell:
                groups[f"FairFace, {label}"] |= {path.name: [face] for path, face in faces}
        return iter(sorted(groups.items(), key=lambda item: item[0].endswith("male")))

    def _faces(self, paths: Sequence[Path]) -> list[Detection | None]:
        def detect() -> dict[str, np.ndarray]:
            detector, rows = make_detector(self.models), np.zeros((len(paths), 15))
            for row, path in zip(rows, paths, strict=True):
                if face := subject(read_photo(path), detector):
                    row[:] = *face.box, face.score, *face.landmarks.ravel()
            return {"rows": rows}

        key = "faces", [path.parts[-2:] for path in paths], self.models.yunet is None
        return [
            Detection(Box(*row[:4].tolist()), row[4], row[5:].reshape(5, 2)) if row[4] else None
            for row in self.cache.arrays(key, detect)["rows"]
        ]


def _by_person(paths: Sequence[Path], embeddings: Sequence[Embedding | None]) -> People:
    people: People = {}
    for path, embedding in zip(paths, embeddings, strict=True):
        people.setdefault(path.parent.name, []).append(embedding)
    return people


def _part(people: People, places: slice) -> People:
    return {name: photos for name, photos in list(people.items())[places] if any(photos)}


def _age(band: str) -> int:
    return int(band.rstrip("+").partition("-")[0])
