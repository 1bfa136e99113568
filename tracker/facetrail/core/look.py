"""What a user can choose about the covers that hide faces."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from facetrail.core.errors import InputError

LEAST_SIZE, MOST_SIZE = 0.7, 3.0  # at the least, a rectangle is no larger than the face's box


class Style(StrEnum):
    BLUR = "blur"
    SOLID = "solid"
    MOSAIC = "mosaic"


class Shape(StrEnum):
    ELLIPSE = "ellipse"
    RECTANGLE = "rectangle"
    """The one around the ellipse."""


@dataclass(frozen=True)
class Look:
    style: Style = Style.BLUR
    size: float = 1.0
    """Times the usual width and height. Below 1, an ellipse leaves a face's outline visible."""
    shape: Shape = Shape.ELLIPSE
    colour: str = "#6e6e6e"
    """Of the solid style, as in CSS: `black`, `#1e90ff` or `rgb(30, 144, 255)`."""

    def __post_init__(self) -> None:
        for name, kind in ("style", Style), ("shape", Shape):
            if (value := getattr(self, name)) not in list(kind):
                raise InputError(f"a cover's {name} is {' or '.join(kind)}, not {value!r}")
        if not LEAST_SIZE <= self.size <= MOST_SIZE:
            raise InputError(f"a cover's size is {LEAST_SIZE:g} to {MOST_SIZE:g}, not {self.size}")
        if self.colour != Look.colour:
            _rgb(self.colour)

    @classmethod
    def of(cls, look: Self | Style) -> Self:
        """A style alone has the usual size, shape and colour."""
        return cls(look) if isinstance(look, str) else look

    @property
    def rgb(self) -> tuple[int, ...]:
        return _rgb(self.colour)


def _rgb(colour: str) -> tuple[int, ...]:
    from PIL import ImageColor  # it would slow the start of every command

    try:
        values = ImageColor.getrgb(colour.strip())
    except ValueError:
        values = None
    if values is None or max(values) > 255:
        raise InputError(f"{colour!r} is no colour; give one such as black or '#1e90ff'")
    if values[3:] not in ((), (255,)):
        raise InputError(f"a cover is opaque, and {colour!r} is not")
    return values[:3]
