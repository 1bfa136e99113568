"""Fills a template that extends `base.html`. Every value is escaped."""

import base64
from pathlib import Path

import cv2
import jinja2

from facetrail.media.outputs import replacing
from facetrail_models.arrays import Image

JPEG_QUALITY = 82


def write_report(path: Path, package: str, template: str, /, **values: object) -> None:
    """Render a template from the `templates` folder of `package`. The base needs a `title`."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "facetrail.media.reports")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def picture_uri(pixels: Image) -> str:
    """A grey or BGR picture, for the `src` of an `<img>`."""
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return data_uri("image/jpeg", jpeg.tobytes())


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
