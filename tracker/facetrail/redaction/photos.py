"""Hides the faces in photos, and writes them with nothing but their pixels and colour profile."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from facetrail.core.faces import Detection, FaceView
from facetrail.core.look import Look, Style
from facetrail.core.picture import Photo
from facetrail.detection.cnn import LEAST_FACE
from facetrail.detection.detector import TURNS
from facetrail.detection.merging import same_face, surest_first
from facetrail.detection.thorough import detect_all, thorough_detector, turns_in
from facetrail.media.outputs import check_suffix, replacing
from facetrail.media.photos import opened_photo, read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.loading import PhotoSource
from facetrail.recognition.template import Template
from facetrail.redaction.choice import Choice
from facetrail.redaction.covers import Cover
from facetrail.redaction.painting import covered_pixels
from facetrail_models.sets import ModelSet

FORMATS = {
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif"], "JPEG"),
    **dict.fromkeys([".heic", ".heif"], "HEIF"),
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **{f".{name}": name.upper() for name in ("png", "webp", "avif", "bmp")},
}
QUALITY = 95  # of the lossy formats; one more generation at this does not show
OPTIONS: dict[str, dict[str, int]] = {
    **{kind: {"quality": QUALITY} for kind in ("HEIF", "WEBP", "AVIF")},
    "JPEG": {"quality": QUALITY, "subsampling": 0},  # colour at full size
}
CLEAR = "PNG", "WEBP", "AVIF", "HEIF", "TIFF"  # the formats that keep transparency
FAINT = 64  # of 255; a face that is less opaque may go unfound, so such pixels get one colour
MOST_ZOOM = 2.0  # a small photo is searched enlarged, since YuNet is weak on faces under 20 px
MOST_PIXELS = 12e6  # at the network's input, which then takes about a gigabyte
SIZES, NEEDED = (24, 64), (0.2, 0.55)  # px, and the score needed: a real small face scores less
SECOND_SCORE = 0.5  # in a closer look, which a face that falls short of that still gets


class PhotoRedactor:
    """Make one for any number of photos. Without a `choice`, every face is hidden."""

    def __init__(
        self,
        models: ModelSet,
        gallery: PhotoSource | None = None,
        choice: Choice | None = None,
        min_face: float | None = None,
    ) -> None:
        self._detector = thorough_detector(models, min(NEEDED))
        self._made_of = models, gallery, choice, min_face
        self._choice, self._min_face = choice or Choice(), min_face
        self._choice.check_for_photos()
        self._identifier = Identifier(models, gallery) if choice else None

    def __reduce__(self) -> tuple[object, ...]:
        """With a `GalleryCopy`, it can be sent to workers."""
        return PhotoRedactor, self._made_of

    def covers(self, photo: Photo) -> list[Cover]:
        detector = self._detector
        zoom = min(MOST_ZOOM, (MOST_PIXELS / photo.bounds.area) ** 0.5)
        size = self._min_face or LEAST_FACE / zoom
        found = list(detect_all(detector, photo, size, 0, step=2))
        for turn in TURNS[1:]:
            if turns_in(detector, photo, 2 * size, found, turn):
                found += detect_all(detector, photo, size, turn, step=2)
        # The careful search adds tilted faces, and one that fills the photo.
        found += detector.find_all(photo)
        faces: list[Detection] = []
        for face in surest_first(found):
            if not any(_is_part(face, other) for other in faces) and self._is_face(photo, face):
                faces.append(face)
        if identifier := self._identifier:
            templates = [self._template(photo, face, identifier) for face in faces]
            shown = self._choice.shown_in_photo(templates, identifier)
            faces = [face for face, stays in zip(faces, shown, strict=True) if not stays]
        return [self._cover(photo, face) for face in faces]

    def write(self, source: Path, out: Path, style: Look | Style = Style.BLUR) -> None:
        content = self.encoded((source, out), style)
        with replacing(out) as scratch:
            scratch.write_bytes(content)

    def encoded(self, files: tuple[Path, Path], style: Look | Style) -> bytes:
        """The covered photo of the first file, in the format that the second's name asks for."""
        source, out = files
        check_suffix(out, FORMATS)
        photo = read_photo(source)
        covers = self.covers(photo)
        kind, pixels = FORMATS[out.suffix.lower()], photo.pixels
        with opened_photo(source) as original:
            rgb = original.mode in ("RGB", "RGBA", "P")
            profile = original.info.get("icc_profile") if rgb else None
            if original.has_transparency_data and (rgb or original.mode == "LA") and kind in CLEAR:
                pixels = cv2.cvtColor(np.array(original.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
                # A cut-out can hold the whole photo where nobody looks, the detector included.
                faint = pixels[..., 3] < FAINT
                weights = pixels[faint, 3].astype(np.float32)
                pixels[faint, :3] = weights @ pixels[faint, :3] / max(weights.sum(), 1)
        pixels = covered_pixels(pixels, covers, style)
        pixels[..., :3] = pixels[..., 2::-1]
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, kind, icc_profile=profile, **OPTIONS.get(kind, {}))
        return file.getvalue()

    def _is_face(self, photo: Photo, face: Detection) -> bool:
        if face.score >= np.interp(face.box.size, SIZES, NEEDED):
            return True
        close = self._detector.close_look(photo, face.box, face.roll)
        return close is not None and close.score >= SECOND_SCORE

    def _cover(self, photo: Photo, face: Detection) -> Cover:
        roll = self._detector.measure_roll(photo, face.box, face.roll)
        return Cover.over(face.box, face.roll if roll is None else roll)

    def _template(self, photo: Photo, face: Detection, identifier: Identifier) -> Template | None:
        close = self._detector.examine(photo, face.box, face.roll)
        return Template.of(identifier.embed(FaceView.of(photo, close))) if close else None


def _is_part(face: Detection, other: Detection) -> bool:
    """A large face is no part of a surer small one that lies within it."""
    return same_face(face.box, other.box) and face.box.area < 3 * other.box.area
