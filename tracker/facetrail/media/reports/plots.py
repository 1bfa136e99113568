"""Matplotlib figures in the reports' style, drawn without a screen."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from facetrail.media.reports.page import data_uri

# From Okabe and Ito's palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#30363d")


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
