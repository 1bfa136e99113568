"""Decides who a face is, or that it is nobody enrolled."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.core.settings import MatcherKind, Settings
from facetrail.recognition.calibration import calibration_for
from facetrail.recognition.chances import TRACK_CHANCES, Crowd, nearness, tail
from facetrail.recognition.evidence import MAX_VIEWS, Evidence
from facetrail.recognition.fusion import QUALITY, Embedding, FusedEmbedder, pool, stack
from facetrail.recognition.loading import PhotoSource, ReferenceLoader
from facetrail.recognition.matching import Classifier
from facetrail.recognition.quality import GOOD_QUALITY
from facetrail.recognition.references import Matches, References
from facetrail.recognition.template import Template
from facetrail_models.arrays import Floats
from facetrail_models.sets import ModelSet

EMBEDDED_PER_REFRESH = 12  # photos; about 40 ms, so that tracks' looks are not held up
LIKENESS_MARGIN = 0.75  # spreads; most cameras make strangers more alike than ORL's does
MONOCHROME_CHANCES = 4.0  # a precaution, since nothing was calibrated in infrared
HOLD = 100.0  # times the rate; a name that was given stays until its chance is worse than this
SAME_FACE = 3.6  # spreads; even on one camera, only about one stranger in a hundred exceeds it
RESEMBLES = 0.75  # spreads; a poor view that is less like the person may show someone else already
NEAR_MISS = 0.02  # a face within this chance gets a full set of looks before it is a stranger
STRANGER_CHANCE = 0.25  # a face that strangers equal this often is not even close to anyone
FIRST_SEEN, FULLY_SEEN = 1.2, 4.0  # summed quality that makes a stranger of such a face, and of any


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

    @property
    def chance(self) -> float:
        return self.false_match_rate


class Identifier:
    """Any thread may call it.

    Making one calibrates the embedder and describes the gallery's photos, unless that was done
    for these models before.
    """

    def __init__(
        self, models: ModelSet, gallery: PhotoSource | None = None, settings: Settings | None = None
    ) -> None:
        self.embedder = FusedEmbedder(models)
        self.tag = self.embedder.tag
        self._gate = models.embedder.spec.threshold
        self._calibration = calibration_for(self.embedder)
        self.settings = settings or Settings()
        self._classifier = functools.lru_cache(maxsize=1)(self._fit)
        self._loading = threading.Lock()
        self._loader = None
        if gallery is not None:
            self._loader = ReferenceLoader(gallery, self.embedder, self._calibration)
        self._references = self._loader.load() if self._loader else None

    def embed(self, view: FaceView) -> Embedding:
        return self.embedder.embed(view)

    def configure(self, settings: Settings) -> None:
        self.settings = settings

    def refresh(self) -> bool:
        """Take in the gallery's changes, and say whether verdicts may now differ.

        Photos that came without a vector are described a few at a time, so call it regularly.
        """
        with self._loading:
            fresh = self._loader.load(EMBEDDED_PER_REFRESH) if self._loader else None
            self._references = fresh or self._references
        return fresh is not None

    def identify(self, face: Embedding | Template, settings: Settings | None = None) -> Verdict:
        """The verdict on one photo, or on the pooled views of one face."""
        template = face if isinstance(face, Template) else Template.of(face)
        verdict, references = Verdict(), self._references
        if references and references.names:
            verdict = self._decide(references, template.embedding, 1.0, None, False, settings)
        rate = verdict.false_match_rate
        seen = template.embedding.quality >= GOOD_QUALITY
        ratio = float(np.log(NEAR_MISS / max(rate, 1e-30))) if verdict.closest else 0.0
        return replace(verdict, log_ratio=ratio, stranger=seen and rate > STRANGER_CHANCE)

    def log_ratios(self, a: Sequence[Template], b: Sequence[Template]) -> Floats:
        """For templates from one camera: ln of the likelihood ratio, one face against two.

        A row for each of `a`. It is near 0 where either is too poor to tell.
        """
        rows, columns = (self._rows([each.embedding for each in side]) for side in (a, b))
        z = self._calibration.compare(rows, columns).excess - LIKENESS_MARGIN
        gap = self._calibration.separation * np.sqrt(rows[:, QUALITY, None] * columns[:, QUALITY])
        return np.asarray(gap / 4 * (z - gap / 2))

    def judge(self, evidence: Evidence, held: str | None = None) -> Verdict:
        """The verdict on a whole track. `held` is the name that it has now."""
        views, verdict, references = evidence.embeddings, Verdict(), self._references
        if views and references and references.names:
            verdict, views = self._follow(references, evidence, held)
        if verdict.name:
            return verdict
        seen = sum(view.quality for view in views if view.quality >= GOOD_QUALITY)
        needed = FIRST_SEEN if verdict.chance > STRANGER_CHANCE else FULLY_SEEN
        waiting = verdict.chance <= NEAR_MISS and evidence.looks < MAX_VIEWS
        return replace(verdict, stranger=seen >= needed and not waiting)

    def likeness(self, a: Sequence[Embedding], b: Sequence[Embedding]) -> float:
        """The chance that two different people look this alike, even on one camera."""
        return float(self.false_match_rates([pool(a)], [pool(b)])[0, 0]) if a and b else 1.0

    def false_match_rates(
        self, probes: Sequence[Embedding], references: Sequence[Embedding]
    ) -> Floats:
        """The `likeness` of each probe, by rows, to each reference."""
        excess = self._calibration.compare(self._rows(probes), self._rows(references)).excess
        return tail(excess - LIKENESS_MARGIN)

    def false_match_rates_by_setting(
        self, probes: Sequence[Embedding], references: Sequence[Embedding]
    ) -> Floats:
        """Like `chances`, but as strict as naming, which asks more of a pair from one camera."""
        a, b = self._rows(probes), self._rows(references)
        crowd = Crowd(self._calibration.separation)
        return crowd.chance(self._calibration.compare(a, b).excess, nearness(a, b))

    def similarities(self, probes: Sequence[Embedding], references: Sequence[Embedding]) -> Floats:
        """The fused similarity of each probe, by rows, to each reference."""
        return self._calibration.compare(self._rows(probes), self._rows(references)).fused

    def _rows(self, embeddings: Sequence[Embedding]) -> Floats:
        return stack(embeddings).reshape(-1, self.embedder.length)

    def _follow(
        self, references: References, evidence: Evidence, held: str | None
    ) -> tuple[Verdict, tuple[Embedding, ...]]:
        """A track's verdict, and the views that it rests on."""
        views, weights = evidence.embeddings, evidence.weights()
        decide = functools.partial(self._decide, references, held=held, track=True)
        # The views are judged as one, and a track that outlasts them pays for each new set.
        sets = max(1.0, evidence.looks / MAX_VIEWS)
        verdict = decide(pool(views, weights), sets)
        if verdict.name and (turn := self._turn(views, references, verdict.name)):
            views = views[turn:]
            verdict = decide(pool(views, weights[turn:]), sets, held=None)
        if not verdict.name and len(views) > 1 and views[-1].quality >= GOOD_QUALITY:
            # Someone may have stepped into better light. Over all looks these shares sum to 0.4.
            alone = decide(views[-1], (1 + evidence.looks) ** 2 / TRACK_CHANCES)
            verdict = alone if alone.name else verdict
        return verdict, views

    def _decide(
        self,
        references: References,
        face: Embedding,
        tries: float,
        held: str | None,
        track: bool,
        settings: Settings | None = None,
    ) -> Verdict:
        settings = settings or self.settings
        matches = references.match(face.values, track=track)
        tries *= MONOCHROME_CHANCES**face.monochrome
        closest = None
        for place in self._ranking(references, matches, face, settings.matcher):
            person, chance = int(matches.people[place]), float(matches.chance[place]) * tries
            name, score = references.names[person], float(matches.score[place])
            if references.ruled_out(face.values, person):
                closest = closest or Verdict(score=score, closest=name)
                continue
            limit = settings.false_name_rate * (HOLD if name == held else 1)
            if chance <= limit and (self._gate is None or matches.cnn[place] >= self._gate):
                return Verdict(name, score, name, chance)
            return closest or Verdict(None, score, name, min(chance, 1.0))
        return closest or Verdict()

    def _ranking(
        self, references: References, matches: Matches, face: Embedding, kind: MatcherKind
    ) -> list[int]:
        """Places in `matches`, the matcher's choice first."""
        places: list[int] = matches.chance.argsort().tolist()
        people = matches.people.tolist()
        if kind != MatcherKind.NEAREST and len(people) > 1:
            chosen = self._classifier(references, kind, tuple(sorted(people))).choose(face.values)
            places.sort(key=lambda place: people[place] != chosen)
        return places

    def _fit(
        self, references: References, kind: MatcherKind, people: tuple[int, ...]
    ) -> Classifier:
        photos, labels = references.labelled_photos(np.array(people))
        return Classifier(kind, photos, labels, self._calibration.texture_weight)

    def _turn(self, views: Sequence[Embedding], references: References, name: str) -> int:
        """The last good view that is like neither the person nor an earlier view, or 0."""
        if len(views) < 2:
            return 0
        rows = stack(views)
        known = np.concatenate([references.pooled[references.numbers[name], None], rows])
        excess = self._calibration.compare(rows, known).excess
        person, each_other, good = excess[:, 0], excess[:, 1:], rows[:, QUALITY] >= GOOD_QUALITY
        # A newcomer's poor first view is no turn, so it must not excuse their second.
        vouching = np.tri(len(rows), k=-1, dtype=bool) & (good | (person > RESEMBLES))
        # A weak embedder scores a new expression so low that the bar can only be set halfway.
        bar = min(SAME_FACE, self._calibration.separation / 2)
        supported = (person > bar) | (vouching & (each_other > SAME_FACE)).any(axis=1)
        (turns,) = np.nonzero(good & ~supported)
        return int(turns[-1]) if len(turns) else 0
