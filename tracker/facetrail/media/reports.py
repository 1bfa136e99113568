"""Self-contained HTML reports: one page, with its plots and pictures inside it."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from facetrail.media.outputs import replacing
from facetrail_models.arrays import Image

JPEG_QUALITY = 82

# From Okabe and Ito's palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#30363d")


def write_report(path: Path, package: str, template: str, /, **values: object) -> None:
    """Fill a template of `package` that extends `base.html`, which needs a `title`. It escapes."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "facetrail.media")]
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


def percent(share: float, deviation: float | None = None) -> str:
    """As papers print a share, without the sign."""
    return f"{100 * share:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")


@contextlib.contextmanager
def plot(width: float = 7, height: float = 4) -> Iterator[Figure]:
    """A figure of this size in inches. Draw and save it inside the block."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update({
            "axes.axisbelow": True,
            "axes.edgecolor": "#aab2bb",
            "axes.grid": True,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlelocation": "left",
            "axes.titleweight": "bold",
            "font.size": 9,
            "grid.color": "#e7eaee",
            "legend.frameon": False,
            "svg.fonttype": "none",  # the browser draws the text, in any script
            "svg.hashsalt": "facetrail",  # the same plot gives the same bytes
            "text.parse_math": False,  # a $ in a user's label is a dollar sign
        })  # fmt: skip
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Figure((width, height), layout="constrained")


def keep_to_percent(axes: Axes) -> None:
    """End the vertical axis where shares end, with just room for a marker."""
    low, high = axes.get_ylim()
    room = 0.03 * (high - low)
    axes.set_ylim(max(low, -room), min(high, 100 + room))


def figure_uri(figure: Figure) -> str:
    """A figure, for the `src` of an `<img>`."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri("image/svg+xml", svg.getvalue())
