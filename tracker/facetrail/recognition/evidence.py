"""What has been seen of one track."""

from dataclasses import dataclass

from facetrail.recognition.fusion import Embedding

MAX_VIEWS = 10  # more views add almost nothing to their mean
KEPT_LATEST = 3  # views that stay however poor they are, since they show when a track has turned
HALF_LIFE = 10.0  # s; after this long a view counts half, so that new views can overrule old ones


@dataclass(frozen=True)
class Evidence:
    """A track's best and latest views, oldest first, whether or not they match anybody."""

    embeddings: tuple[Embedding, ...] = ()
    times: tuple[float, ...] = ()
    looks: int = 0
    """How many views there have been, those that were dropped included."""

    def plus(self, embedding: Embedding, time: float) -> "Evidence":
        embeddings, times = [*self.embeddings, embedding], [*self.times, time]
        if len(embeddings) > MAX_VIEWS:
            older = Evidence(tuple(embeddings), tuple(times)).weights()[:-KEPT_LATEST]
            weakest = older.index(min(older))
            del embeddings[weakest], times[weakest]
        return Evidence(tuple(embeddings), tuple(times), self.looks + 1)

    def weights(self) -> list[float]:
        """What each view counts for, by its quality and its age."""
        latest = max(self.times, default=0.0)
        return [
            (embedding.quality**2 + 1e-4) * 0.5 ** ((latest - time) / HALF_LIFE)
            for embedding, time in zip(self.embeddings, self.times, strict=True)
        ]
