"""A face that the user has pointed at, and what can be said of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from facetrail.core.geometry import Box
from facetrail.core.results import TrackedFace
from facetrail.library.enrolment.report import Report
from facetrail.timelines.subjects import Subject
from facetrail.timelines.timeline import Timeline
from facetrail_models.arrays import Image
from facetrail_ui.core.camera import CameraFeed
from facetrail_ui.core.cast import subject_at
from facetrail_ui.core.feed import Feed
from facetrail_ui.core.pixels import portrait
from facetrail_ui.core.playback import FileFeed
from facetrail_ui.core.roster import Views
from facetrail_ui.core.seen import ROUNDING, Seen
from facetrail_ui.core.session import Session
from facetrail_ui.core.wording import clock, screen_time

Act = Callable[[], object]


@dataclass(frozen=True)
class CardTarget:
    name: str | None
    picture: Callable[[], Image | None]
    give: Callable[[str], object]
    """Gives the face a name, or confirms the one that it has."""
    deny: Act
    """Takes its name away."""
    detail: str = ""
    closest: str | None = None
    """Whom a face without a name is most like."""
    confirmed: bool = False
    """The name was given by hand."""
    hide: Act | None = None
    """Says that it is no face."""
    split: Act | None = None
    """Says that it is someone else from this frame on."""
    appearance: "CardTarget | None" = None
    """The same, for only the unbroken time on screen around this frame."""


def face_target(
    session: Session, feed: Feed, moment: float, face: TrackedFace
) -> CardTarget | None:
    """Of a face in the frame at this time. None until it has a view to enrol."""
    if isinstance(feed, FileFeed) and (timeline := feed.cast.timeline):
        subject = subject_at(timeline, moment, face.box)
        if subject:
            return _subject_target(session, feed, timeline, subject, moment)
    if not face.views:
        return None
    picture = portrait(face.views[0])
    if isinstance(feed, FileFeed):
        also = _later(feed, moment, face.box)
        return _views_target(session, face.name, lambda: picture, lambda: face.views, also)
    assert isinstance(feed, CameraFeed)
    number = feed.seen.number_of(face.id)
    rows = [r for r in feed.seen.rows() if r.here and r.key == (face.name or number)]
    also = _attached(feed, [*map(_latest_visit, rows)])
    target = _views_target(session, face.name, lambda: picture, lambda: face.views, also)
    return replace(target, closest=rows[0].closest if rows else None)


def seen_target(session: Session, feed: Feed, rows: Seen | Sequence[Seen]) -> CardTarget:
    """Of some rows in the list of who was seen. Several need a camera, or a whole timeline."""
    seen, *others = rows = [rows] if isinstance(rows, Seen) else rows
    picture = partial(session.roster.thumbnails.of_packed, seen.pictures)
    if others or (feed.live and not seen.name):
        give = session.labelling.namer(feed, rows)
        detail = f"One name for {len(rows)} faces." if others else ""
        return CardTarget(None, picture, give, lambda: None, detail, seen.closest)
    if isinstance(feed, CameraFeed):
        also = _attached(feed, [_latest_visit(seen)])
        return _views_target(session, seen.name, picture, seen.views, also)
    assert isinstance(feed, FileFeed) and feed.cast.shown
    subject = feed.cast.shown.subject(seen.number)
    if timeline := feed.cast.timeline:
        return replace(
            _subject_target(session, feed, timeline, subject, feed.position), appearance=None
        )
    middle = subject.boxes[len(subject.boxes) // 2]
    later = _later(feed, float(middle["time"]), Box(*middle["box"].tolist()))
    return _views_target(session, seen.name, picture, seen.views, later)


def _latest_visit(seen: Seen) -> Seen:
    """A wrong name on a person's face now says nothing of their earlier visits."""
    return replace(seen, visits=seen.visits[-1:]) if seen.name else seen


def _attached(feed: CameraFeed, rows: Sequence[Seen]) -> Callable[[Report], object]:
    def attach(report: Report) -> None:
        if report.lesson:
            feed.seen.attach(rows, report.lesson, report.added)

    return attach


def _later(feed: FileFeed, moment: float, box: Box) -> Callable[[Report], object]:
    return partial(feed.cast.name_later, moment, box)


def _views_target(
    session: Session,
    name: str | None,
    picture: Callable[[], Image | None],
    views: Views,
    also: Callable[[Report], object],
) -> CardTarget:
    """What is said goes to the gallery, and `also` gets the decision."""
    roster = session.roster

    def give(typed: str) -> None:
        roster.teach(typed, views, instead_of=name, then=also)

    def deny() -> None:
        assert name
        roster.correct(name, views, also)

    return CardTarget(name, picture, give, deny)


def _subject_target(
    session: Session, feed: FileFeed, timeline: Timeline, subject: Subject, moment: float
) -> CardTarget:
    """What is said becomes an edit of the timeline."""
    edit, id, name = partial(feed.cast.edit, timeline), subject.id, subject.name
    label, boxes = name or f"Unknown {id}", subject.boxes
    at = int(boxes["time"].searchsorted(moment - ROUNDING))
    frame = int(boxes["number"][min(at, len(boxes) - 1)])

    def target(only: int | None) -> CardTarget:
        where = "here" if only else "in this video"

        def named(typed: str, timeline: Timeline) -> Timeline:
            return timeline.appearance_named(id, only, typed) if only else timeline.named(id, typed)

        def act(change: Callable[[Timeline], Timeline], outcome: str) -> Act:
            return partial(edit, change, outcome)

        return CardTarget(
            name,
            partial(session.roster.thumbnails.of_packed, [p.packed for p in subject.portraits[:1]]),
            lambda typed: edit(partial(named, typed), f"This face is {typed.strip()}."),
            act(lambda t: t.not_this_person(id, only), f"This face is not {label} {where}."),
            screen_time(subject.spans),
            next((row.closest for row in feed.cast.rows() if row.number == id), None),
            subject.by_hand,
            act(lambda t: t.not_a_face(id, only), f"That box is no longer shown {where}."),
            act(lambda t: t.split(id, frame), f"Split {label} at {clock(moment)}.")
            if 0 < at < len(boxes) and not only
            else None,
        )

    part = target(frame) if len(subject.spans) > 1 and at < len(boxes) else None
    return replace(target(None), appearance=part)
