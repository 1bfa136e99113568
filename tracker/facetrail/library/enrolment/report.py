"""What an enrolment did, and what it has to say about each source."""

from dataclasses import dataclass
from enum import StrEnum

from facetrail.core.geometry import Box
from facetrail.storage.photos import GalleryPhoto


class Reason(StrEnum):
    UNREADABLE = "unreadable"
    NO_FACE = "no_face"
    POOR_VIEW = "poor_view"
    SEVERAL_FACES = "several_faces"
    ODD_ONE_OUT = "odd_one_out"
    """It is unlike the person's other photos."""
    DIFFERENT_PEOPLE = "different_people"
    """The photos show several people, and none of them is in most."""
    UNLIKE = "unlike"
    """It was enrolled, but may show someone other than the person's other photos do."""
    LOOKS_LIKE = "looks_like"
    """It was enrolled, but someone else in the gallery has a face like it."""
    PARTLY_USED = "partly_used"
    IN_THE_WAY = "in_the_way"
    """A photo of the person matches the face that was said not to be theirs."""


@dataclass(frozen=True)
class Place:
    """Where a face is: in a photo, or in a frame of a video."""

    box: Box
    frame: int | None = None


@dataclass(frozen=True)
class Note:
    source: str
    reason: Reason
    text: str
    """One line, which names the source."""
    choices: tuple[Place, ...] = ()
    """The faces that the user may pick from, the most prominent first."""

    @property
    def skipped(self) -> bool:
        used = Reason.UNLIKE, Reason.LOOKS_LIKE, Reason.PARTLY_USED, Reason.IN_THE_WAY
        return self.reason not in used


@dataclass(frozen=True)
class Report:
    name: str
    """As the gallery spells it."""
    added: tuple[int, ...] = ()
    """The ids of the new photos."""
    known: int = 0
    """How many views repeated one that the person has."""
    notes: tuple[Note, ...] = ()
    named_sightings: int = 0
    """How many stored sightings of an unknown face turned out to be this person."""
    lesson: str | None = None
    """What `Enroller.undo` takes, where the user has pointed at a face."""
    obstacles: tuple[GalleryPhoto, ...] = ()
    """After a correction: the photo that may bring the wrong name back."""

    @property
    def enrolled(self) -> bool:
        """Whether any source gave a usable view."""
        return bool(self.added or self.known)
