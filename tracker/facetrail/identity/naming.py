"""Names one pipeline's tracks over time, by asking the recogniser thread about good views."""

from collections.abc import Iterable, Sequence

from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.results import FaceState, TrackedFace
from facetrail.detection.base import Detector
from facetrail.detection.cuts import Cut
from facetrail.identity.identities import Identities, Identity, Subject
from facetrail.identity.looks import HOPEFUL, Absent, Look
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.whereabouts import Whereabouts
from facetrail.recognition.identifier import Verdict
from facetrail.recognition.quality import GOOD_QUALITY, MIN_QUALITY, promise, view_quality
from facetrail.tracking.track import Track, TrackState

LOOKS_PER_FRAME = 4  # a crowd that arrives at once is named over several frames
ENOUGH_LOOKS = 3  # to know a face again, where there is nobody to tell it from
ID_WAIT = 0.1  # s that a new face may stay unshown while it is asked whether it had an id before
NAMELESS_PAUSE = 0.8  # s between looks after a break, where only an id and no name is at stake
EXACT_SIZE, NATIVE_GRAIN = 48, 1.1  # landmarks found at this many px, or unshrunk, can align a face
WORTH, PATIENCE = 0.35, 2.5  # a view of less quality is put off while a face is this many s old
RESEMBLANCE = 0.6  # correlation; one face seldom falls below it, though two in hard light may pass
OVERLAP_IOU = 0.15  # boxes that overlap less, or differ much in size, do not swap their faces


class Namer:
    """Live, it takes answers as they come.

    Otherwise it takes each one a frame after it asked, or at once where a box or a name would be
    missing from this frame without it.
    """

    def __init__(self, recogniser: Recogniser, *, live: bool) -> None:
        self._recogniser = recogniser
        self._live = live
        self._identities = Identities()
        self._subjects: dict[Track, Subject] = {}

    def update(
        self,
        frame: Frame,
        tracks: Sequence[Track],
        detector: Detector,
        cut: Cut | None,
        *,
        hurried: bool,
    ) -> tuple[TrackedFace, ...]:
        self._take_answers(frame, self._subjects.values())
        visible = self._follow(frame, tracks)
        if cut is Cut.SHOT:
            self._identities.forget_places(self._subjects.values())
        if not visible:
            return ()
        if not frame.damaged:
            self._ask(frame, visible, detector, hurried=hurried)
        if not self._live:
            self._take_answers(frame, [s for s in visible.values() if s.awaits_id or s.awaits_name])
        return self._report(frame, visible)

    def _take_answers(self, frame: Frame, subjects: Iterable[Subject]) -> None:
        for subject in subjects:
            if subject.pending and (not self._live or subject.pending.done()):
                answer, subject.pending = subject.pending.result(), None
                subject.awaits_id = subject.awaits_name = False
                self._identities.apply(subject, answer, list(self._subjects.values()), frame.time)

    def _follow(self, frame: Frame, tracks: Sequence[Track]) -> dict[Track, Subject]:
        """Keep a subject for each confirmed track, and doubt those that may have changed faces."""
        for track, subject in self._subjects.items():
            was_visible, subject.visible = subject.visible, track.state is TrackState.VISIBLE
            last = subject.identity.whereabouts
            if was_visible and not subject.visible and last and last.is_leaving(frame.bounds):
                subject.identity.whereabouts = None  # the next face at that edge is someone else
        for track in [track for track in self._subjects if track not in tracks]:
            self._identities.release(self._subjects.pop(track).identity)
        self._identities.forget_old(frame.time)
        shown = [track for track in tracks if track.state is TrackState.VISIBLE]
        for track in shown:
            if track not in self._subjects:
                self._subjects[track] = Subject(
                    Identity(frame.time, frame.time), track.breaks, (track.box, frame.time)
                )
        for track in shown:
            subject = self._subjects[track]
            was_overlapping = subject.overlapping
            subject.overlapping = track.overlap > OVERLAP_IOU
            broken, subject.breaks = track.breaks != subject.breaks, track.breaks
            changed = subject.heeds_change(frame.time) and _changed(track, subject)
            named = subject.verdict.name or subject.identity.name
            parted = was_overlapping and not subject.overlapping
            if broken or parted or changed:
                subject.attention.reopen(0.0 if named else NAMELESS_PAUSE)
                # Poor views of a nameless face could neither confirm nor refute anything.
                if subject.verdict.name or subject.identity.record.quality >= GOOD_QUALITY:
                    subject.arrival = track.box, frame.time
                    subject.doubt()
            if broken:
                subject.awaits_name |= subject.verdict.name is not None
                subject.verdict = Verdict()
        return {track: self._subjects[track] for track in shown}

    def _ask(
        self, frame: Frame, visible: dict[Track, Subject], detector: Detector, *, hurried: bool
    ) -> None:
        due = []
        for track, subject in visible.items():
            if subject.pending:
                continue
            if (
                subject.generation != self._recogniser.generation
                and subject.record.evidence.embeddings
            ):
                subject.attention.reopen(0.0)
                self._submit(frame, track, subject, None)
                continue
            if not track.detection and subject.attention.pause:
                continue
            verdict = subject.verdict
            # With nobody enrolled there is no score, and only rejoining and search need views.
            nobody = verdict.score is None and subject.record.evidence.looks >= ENOUGH_LOOKS
            settled = bool(verdict.name or verdict.stranger or nobody) and not (
                subject.in_doubt or subject.familiar
            )
            urgency = subject.attention.urgency(
                frame.time, track.last_detection, verdict, settled=settled, hurried=hurried
            )
            if urgency:
                due.append((urgency, track, subject))
        due.sort(key=lambda entry: -entry[0])
        for _, track, subject in due[:LOOKS_PER_FRAME]:
            self._look(frame, track, subject, detector)
        for track, subject in visible.items():
            if track.detection and not (subject.pending or subject.record.ranked_views):
                subject.keep(FaceView.of(frame, track.detection), 0.0)  # a sighting needs a picture

    def _look(self, frame: Frame, track: Track, subject: Subject, detector: Detector) -> None:
        face, may_wait = track.detection, self._can_wait(subject, frame)
        exact = face and face.grain <= max(NATIVE_GRAIN, face.box.size / EXACT_SIZE)
        if not exact and not (face and may_wait and promise(face) < WORTH):
            face = detector.examine(frame, track.box)
        if face:
            view = FaceView.of(frame, face)
            quality = view_quality(view)
            if may_wait and quality < WORTH:
                subject.keep(view, quality)
            elif quality >= MIN_QUALITY and not self._submit(frame, track, subject, view):
                return  # the recogniser is busy, so the look stays due
        # The first look at a changed face may fall halfway through a dissolve.
        subject.alarms = subject.alarms + 1 if _changed(track, subject) else 0
        if subject.alarms % 2 == 0:
            subject.patch = track.patch
        subject.attention.looked(frame.time, track.last_detection)

    def _can_wait(self, subject: Subject, frame: Frame) -> bool:
        """A poor view seldom names anyone, so a better one is awaited unless an id is at stake."""
        young = frame.time - subject.identity.first_seen < PATIENCE
        if not young or subject.in_doubt or subject.verdict.name:
            return False
        return not any(other.odds >= HOPEFUL for other in self._absent(subject, frame))

    def _absent(self, subject: Subject, frame: Frame) -> tuple[Absent, ...]:
        candidates = self._identities.candidates(subject, list(self._subjects.values()))
        return tuple(
            Absent(
                other.id,
                other.name,
                other.record,
                self._identities.odds(other, subject, frame.bounds),
            )
            for other in candidates
            if other.id
        )

    def _submit(self, frame: Frame, track: Track, subject: Subject, view: FaceView | None) -> bool:
        look = Look(
            view,
            frame.time,
            subject.record,
            subject.verdict.name,
            subject.identity.record if subject.in_doubt else None,
            self._absent(subject, frame),
        )
        generation = self._recogniser.generation
        subject.pending = self._recogniser.submit(look, wait=not self._live)
        if subject.pending:
            subject.generation = generation
            # A poor view can rejoin only with the help of its place.
            good = promise(track.last_detection) >= GOOD_QUALITY
            likely = any(good or other.odds for other in look.absent)
            subject.awaits_id = likely and subject.identity.id is None
        return subject.pending is not None

    def _report(self, frame: Frame, visible: dict[Track, Subject]) -> tuple[TrackedFace, ...]:
        surest: dict[str | None, Subject] = {}
        for subject in sorted(visible.values(), key=lambda subject: subject.verdict.chance):
            surest.setdefault(subject.verdict.name, subject)
        faces = []
        for track, subject in visible.items():
            identity, verdict = subject.identity, subject.verdict
            waiting = subject.awaits_id and subject.pending
            if waiting and frame.time - identity.first_seen < ID_WAIT:
                continue
            last = Whereabouts(track.last_detection.box, track.course, track.detected_at)
            faces.append(
                TrackedFace(
                    self._identities.show(identity, last),
                    track.box,
                    FaceState.DETECTED if track.detection else FaceState.FOLLOWED,
                    verdict.name if surest[verdict.name] is subject else None,
                    verdict.score,
                    verdict.stranger,
                    tuple(view for _, view in subject.record.ranked_views),
                    track.predicted,
                    track.patch.points if track.patch else None,
                    identity.former_ids,
                    subject.in_doubt,
                )
            )
        return tuple(sorted(faces, key=lambda face: face.id))


def _changed(track: Track, subject: Subject) -> bool:
    """Whether a named face no longer resembles its last look. A dissolve causes no break."""
    if not (track.detection and track.patch and subject.patch and subject.verdict.name):
        return False
    return subject.patch.likeness(track.patch) < RESEMBLANCE
