"""Looks for the stored sightings that a change of photos bears on, and has them judged again."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from facetrail.identity.naming import LEEWAY
from facetrail.library.gallery import Gallery
from facetrail.library.matching import (
    SHORTLIST,
    History,
    Scan,
    SightingMatch,
    embedded_photos,
    photos_of,
)
from facetrail.library.repository import TimelineRepository
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage import names

CLOSEST = 100  # sightings whose recordings are judged again even if a search would not find them


@dataclass
class Change:
    """What one transaction has left to do. No wrong name waits for that, only missing ones."""

    gained: dict[str, str | None] = field(default_factory=dict)
    """The people who may match more than before, each with the decision that this is owed to."""
    contested: set[str] = field(default_factory=set)
    """Those who have new counter-examples."""
    doubted: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By person: the sightings that rested on a photo which no longer counts."""
    lost: list[int] = field(default_factory=list)
    """The sightings that have lost their names."""


class Rematcher:
    """Any thread may call. A recording is judged by its timeline, if these models can."""

    def __init__(
        self, gallery: Gallery, timelines: TimelineRepository, history: History | None = None
    ) -> None:
        self._gallery, self._database, self._timelines = gallery, gallery.database, timelines
        self._history = history or History(gallery.database, timelines.embedder)

    def follow_up(self, change: Change) -> None:
        for name in change.contested:
            change.lost += self._rule_out(name)
        for name, sightings in change.doubted.items():
            self._match(name, self._history.embedded(self._without_timeline(sightings)))
        for name, decision in change.gained.items():
            self._spread(name, decision)
        self._timelines.refresh_stale()
        self._gallery.sightings.drop_strangers(change.lost)

    def unnamed(self, name: str) -> list[SightingMatch]:
        """The unknown sightings that a search for the person finds, and the recogniser accepts.

        It also knows who else is enrolled, and what the user has decided.
        """
        person, identify = self._gallery.enrolled(name), self._timelines.identifier().identify
        found = self._found(self._scan(person.name))
        with self._database.reading() as db:
            rulings = names.rulings(db, (match.id for match in found))
        return [
            match
            for match in found
            if rulings[match.id].resolve([person.id]) and not rulings[match.id].given
            if identify(match.embedding).name == person.name
        ]

    def _scan(self, name: str) -> Scan | None:
        photos = photos_of(self._gallery, name, self._timelines.embedder)
        return self._history.scan(photos) if photos else None

    def _found(self, scan: Scan | None) -> list[SightingMatch]:
        """What a search finds among the sightings that are recognised as nobody."""
        rate = self._timelines.settings.false_name_rate
        found = self._history.matches(scan, rate) if scan else []
        with self._database.reading() as db:
            recognised = names.recognised(db, (match.id for match in found))
        return [match for match in found if match.id not in recognised]

    def _spread(self, name: str, decision: str | None) -> None:
        person, timelines = self._gallery.person(name), self._timelines
        if not (person and person.photos and not self._history.is_empty):
            return
        scan = self._scan(name)
        faces = {match.id: match.embedding for match in self._found(scan)}
        closest = scan.closest(CLOSEST) if scan else []
        if recorded := timelines.recordings.analysed(closest, timelines.embedder.tag):
            timelines.recordings.judge_again(self._may_show(person.name, recorded))
        self._match(
            person.name, {key: faces[key] for key in self._without_timeline(faces)}, decision
        )

    def _may_show(self, name: str, recorded: Mapping[int, int]) -> set[int]:
        """The recordings in which one of these sightings comes near to having the name."""
        identify, found = self._timelines.identifier().identify, set[int]()
        near = self._timelines.settings.false_name_rate * LEEWAY
        for key, face in self._history.embeddings(recorded).items():
            if recorded[key] not in found:
                verdict = identify(face)
                if verdict.closest == name and verdict.false_match_rate < near:
                    found.add(recorded[key])
        return found

    def _match(
        self, name: str, faces: Mapping[int, Embedding], decision: str | None = None
    ) -> None:
        if faces:
            identify = self._timelines.identifier().identify
            verdicts = {key: identify(face) for key, face in faces.items()}
            matches = {
                key: names.PhotoMatch(verdict.photo, verdict.score)
                for key, verdict in verdicts.items()
                if verdict.name == name and verdict.photo
            }
            with self._database.writing() as db:
                names.recognise(db, matches, decision)

    def _rule_out(self, name: str) -> list[int]:
        """Take the name from the sightings that are more like a counter-example than any photo."""
        gallery, identifier, ruled_out = self._gallery, self._timelines.identifier(), {}
        if not (ids := gallery.sightings.recognised(name)):
            return []
        against = gallery.photo_ids(name, counter_examples=True)
        known = embedded_photos(gallery, [*against, *gallery.photo_ids(name)], identifier)
        for start in range(0, len(ids) * bool(known), SHORTLIST):
            if faces := self._history.embedded(ids[start : start + SHORTLIST]):
                best = identifier.similarities([*faces.values()], [*known.values()]).argmax(1)
                for key, photo in zip(faces, map([*known].__getitem__, best), strict=True):
                    if photo in against and identifier.identify(faces[key]).name != name:
                        ruled_out[key] = photo
        with self._database.writing() as db:
            names.rule_out(db, ruled_out)
            return names.derive(db, ruled_out)

    def _without_timeline(self, sightings: Collection[int]) -> list[int]:
        """The others' timelines are marked to be judged again."""
        marked = self._timelines.recordings.analysed(sightings, self._timelines.embedder.tag)
        self._timelines.recordings.judge_again(marked.values())
        return [key for key in sightings if key not in marked]


def judge_ended(gallery: Gallery, sighting: int, identifier: Identifier) -> None:
    """Embed a visit that has ended, which spares a later search the work.

    A photo that was enrolled while the face was out of sight may name it yet.
    """
    for face in History(gallery.database, identifier).embedded([sighting]).values():
        verdict = identifier.identify(face)
        with contextlib.suppress(LookupError), gallery.database.writing() as db:
            photo, seen = gallery.photo(verdict.photo or 0), gallery.sightings.get(sighting)
            if verdict.name and not seen.name and (photo.added or 0) > seen.started:
                match = names.PhotoMatch(photo.id, verdict.score)
                names.recognise(db, {sighting: match}, photo.decision_id)
