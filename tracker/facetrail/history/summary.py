"""Who was seen when, over a whole replay."""

from dataclasses import dataclass, field

from facetrail.core.results import FrameResult

SHORT_GAP = 1.0  # s; an absence shorter than this does not split a span


@dataclass
class Presence:
    """One person, or one face that was never named."""

    name: str | None
    id: int
    """Of the first track."""
    spans: list[tuple[float, float]] = field(default_factory=list)
    """Start and end, in seconds."""

    def extend(self, start: float, end: float) -> None:
        if self.spans and start - self.spans[-1][1] < SHORT_GAP:
            start, last_end = self.spans.pop()
            end = max(end, last_end)
        self.spans.append((start, end))


class Summary:
    def __init__(self) -> None:
        self._presences: dict[tuple[int, str | None], Presence] = {}
        self._rejoined: dict[int, int] = {}

    def add(self, result: FrameResult) -> None:
        for face in result.faces:
            self._rejoined.update(dict.fromkeys(face.former_ids, face.id))
            key = face.id, face.name
            presence = self._presences.setdefault(key, Presence(face.name, face.id))
            presence.extend(result.frame.time, result.frame.time)

    def presences(self) -> list[Presence]:
        """People first, then unknown faces, each in the order in which they appeared.

        A track that only ever had one name counts for that person from its first frame.
        """
        names: dict[int, set[str]] = {}
        for track, name in self._presences:
            names.setdefault(self._rejoined.get(track, track), set()).update([name] if name else [])
        spans = sorted(
            (span, self._rejoined.get(part.id, part.id), part.name or "")
            for part in self._presences.values()
            for span in part.spans
        )
        merged: dict[str | int, Presence] = {}
        for span, track, given in spans:
            name = given or (min(names[track]) if len(names[track]) == 1 else None)
            merged.setdefault(name or track, Presence(name, track)).extend(*span)
        return sorted(merged.values(), key=lambda presence: presence.name is None)
