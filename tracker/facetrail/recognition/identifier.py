"""Decides who a face is, or that it is nobody enrolled."""

import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.core.settings import MatcherKind, Settings
from facetrail.recognition.calibration import calibration_for
from facetrail.recognition.fusion import QUALITY, Embedding, FusedEmbedder, pool, stack
from facetrail.recognition.loading import PhotoSource, ReferenceLoader
from facetrail.recognition.matching import Classifier
from facetrail.recognition.quality import GOOD_QUALITY
from facetrail.recognition.references import References
from facetrail.recognition.scoring import Faces, MatchScorer, MatchScores
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

EMBEDDED_PER_REFRESH = 12  # photos; about 40 ms, so that faces in video are not held up
STRANGER_RATIO = math.log(1 / 3)  # a stranger's face speaks this strongly against even the closest


@dataclass(frozen=True)
class Verdict:
    name: str | None = None
    score: float | None = None
    """The fused similarity to the closest enrolled person. None if nobody is enrolled."""
    closest: str | None = None
    """Whom the face is most like, named or not."""
    false_match_rate: float = 1.0
    """How often a stranger matches someone this well. Of two claims to a name, the lower wins."""
    log_ratio: float = 0.0
    """The natural logarithm of the likelihood ratio: the closest person against a stranger."""
    stranger: bool = False
    """It is surely nobody enrolled. A near miss or a poor view is neither named nor a stranger."""
    ruled_out: tuple[str, ...] = ()
    """Close people whose counter-examples it is more like than their photos."""
    photo: int | None = None
    """The id of the closest person's closest photo, on which a name for the face rests."""


class Identifier:
    """Any thread may call it.

    Making one calibrates the embedder and embeds the gallery's photos, unless that was done for
    these models before.
    """

    def __init__(
        self, models: ModelSet, gallery: PhotoSource | None = None, settings: Settings | None = None
    ) -> None:
        self.embedder = FusedEmbedder(models)
        self.tag = self.embedder.tag
        self.scorer = MatchScorer(calibration_for(self.embedder))
        self.settings = settings or Settings()
        self._gate = models.embedder.spec.threshold or -math.inf
        self._classifier = functools.lru_cache(maxsize=len(MatcherKind))(self._fit)
        self._faces = WeakKeyDictionary[Template, Faces]()
        self._loading = threading.Lock()
        self._loader = None
        if gallery is not None:
            self._loader = ReferenceLoader(gallery, self.embedder, self.scorer)
        self._references = self._loader.load() if self._loader else None

    @property
    def enrolled(self) -> int:
        """How many people it can name."""
        return len(self._references.names) if self._references else 0

    def embed(self, view: FaceView) -> Embedding:
        return self.embedder.embed(view)

    def configure(self, settings: Settings) -> None:
        self.settings = settings

    def refresh(self, most: int | None = EMBEDDED_PER_REFRESH) -> bool:
        """Take in the gallery's changes, and say whether verdicts may now differ.

        Photos that came without a vector are embedded `most` at a time, so call it regularly.
        """
        with self._loading:
            fresh = self._loader.load(most) if self._loader else None
            self._references = fresh or self._references
        return fresh is not None

    def identify(self, face: Embedding | Template, settings: Settings | None = None) -> Verdict:
        """The verdict on one photo, or on the pooled views of one face.

        A template may be asked about again after each new view. It changes less and less, so those
        tries add up to the logarithm of their number, and the false-name rate holds over them all.
        """
        embedding, count = (face.embedding, face.count) if isinstance(face, Template) else (face, 1)
        references, settings = self._references, settings or self.settings
        good = embedding.quality >= GOOD_QUALITY
        if not references or not references.names:
            return Verdict(stranger=good)
        if isinstance(face, Template):
            probe = self._normalised(face)
        else:
            probe = self.scorer.faces(face.values[None])
        people, scores = references.match(probe)
        refused, stranger, ruled_out = None, good, tuple[str, ...]()
        for place in self._ranking(references, people, scores, embedding, settings.matcher):
            similarity, cnn, rate, ratio = (float(each[place]) for each in scores)
            name, rate = references.names[people[place]], rate * (1 + math.log(count))
            if references.ruled_out(embedding.values, int(people[place])):
                refused = refused or Verdict(None, similarity, name)
                scores.log_ratio[place], ruled_out = -np.inf, (*ruled_out, name)
                continue
            # A face without detail is like any dim or soft photo, and the rates do not hold for it.
            rate = rate if cnn >= self._gate and embedding.quality > 0 else 1.0
            photo = references.closest_photo(embedding.values, int(people[place]))
            if rate <= settings.false_name_rate:
                return Verdict(name, similarity, name, rate, ratio, False, ruled_out, photo)
            refused = refused or Verdict(None, similarity, name, min(rate, 1.0), ratio, photo=photo)
            break
        stranger &= bool(scores.log_ratio.max() <= STRANGER_RATIO)
        return replace(refused or Verdict(), stranger=stranger, ruled_out=ruled_out)

    def against(self, name: str | None, faces: Sequence[Template]) -> tuple[float, Floats]:
        """The quality of a person's pooled photos, and the z-score of each face against them."""
        photos = self._references.pooled(name) if self._references else None
        if photos is None:  # just forgotten
            return 0.0, np.empty(0)
        rows = self._rows([each.embedding for each in faces])
        return float(photos[QUALITY]), self.scorer.calibration.compare(rows, photos[None]).z[:, 0]

    def rivals(self, name: str, faces: Sequence[Embedding], count: int) -> list[Embedding]:
        """The pooled photos of the other enrolled people who are most like any of these faces."""
        references = self._references
        if not references or not references.names or not faces:
            return []
        return [*map(Embedding, references.nearest(stack(faces), count, name))]

    def log_ratios(self, a: Sequence[Template], b: Sequence[Template]) -> Floats:
        """For templates from one camera: ln of the likelihood ratio, one face against two.

        A row for each of `a`. It is near 0 where either is too poor to tell.
        """
        if not a or not b:
            return np.zeros((len(a), len(b)))
        return self.scorer.compare(self._stacked(a), self._stacked(b), one_camera=True).log_ratio

    def evidence(self, templates: Sequence[Template]) -> Floats:
        """`MatchScorer.evidence`, of one or more."""
        return self.scorer.evidence(self._stacked(templates))

    def false_match_rates(self, a: Sequence[Embedding], b: Sequence[Embedding]) -> Floats:
        """How often two different people look as alike as each of `a`, by rows, and each of `b`."""
        rows, columns = (self.scorer.faces(self._rows(side)) for side in (a, b))
        return self.scorer.compare(rows, columns).false_match_rate

    def likeness(self, a: Sequence[Embedding], b: Sequence[Embedding]) -> float:
        """The false-match rate of two sets of views, each of one face."""
        return float(self.false_match_rates([pool(a)], [pool(b)])[0, 0]) if a and b else 1.0

    def similarities(self, a: Sequence[Embedding], b: Sequence[Embedding]) -> Floats:
        """The fused similarity of each of `a`, by rows, to each of `b`."""
        return self.scorer.calibration.compare(self._rows(a), self._rows(b)).fused

    def _normalised(self, template: Template) -> Faces:
        """Naming and linking ask about a template many times, so its cohort scores are kept."""
        faces = self._faces.get(template)
        if faces is None:
            faces = self._faces[template] = self.scorer.faces(template.embedding.values[None])
        return faces

    def _stacked(self, templates: Sequence[Template]) -> Faces:
        return Faces(*map(np.concatenate, zip(*map(self._normalised, templates), strict=True)))

    def _rows(self, embeddings: Sequence[Embedding]) -> Floats:
        return stack(embeddings).reshape(-1, self.embedder.length)

    def _ranking(
        self,
        references: References,
        people: Floats,
        scores: MatchScores,
        face: Embedding,
        kind: MatcherKind,
    ) -> list[int]:
        """Places in `people`, the matcher's choice first."""
        # One photo may be enrolled under two names. Rounding errors must not choose between them.
        places: list[int] = np.lexsort((people, np.log(scores.false_match_rate).round(2))).tolist()
        if kind != MatcherKind.NEAREST and len(people) > 1:
            classifier = self._classifier(references, kind, tuple(sorted(people.tolist())))
            chosen = classifier.choose(face.values)
            places.sort(key=lambda place: people[place] != chosen)
        return places

    def _fit(
        self, references: References, kind: MatcherKind, people: tuple[int, ...]
    ) -> Classifier:
        photos, labels = references.labelled_photos(np.array(people))
        return Classifier(kind, photos, labels, self.scorer.calibration.weights[0, 0])
