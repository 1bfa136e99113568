"""Trains an embedder on aligned faces, with a cosine-margin loss (CosFace, Wang et al. 2018)."""

import itertools
import math
import pickle
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_curve
from torch import Tensor, nn
from torch.nn import functional

from facetrail.core.errors import InputError, OutputError
from facetrail.experiments.discriminant import fit_layer
from facetrail.experiments.progress import ShowProgress
from facetrail.experiments.variations import Variations, as_input
from facetrail.media.outputs import replacing
from facetrail_models.arrays import Floats, Image
from facetrail_models.networks.catalogue import Recipe, TrainingStage

CHECKPOINT_FILE = "checkpoint.pt"

SHARPNESS = 24.0  # multiplies cosines into logits
MARGIN = 0.2  # cosine by which the right person must lead
WEIGHT_DECAY = 0.05
BLENDED = 0.35  # share of samples that are made of two people, and count as a third
LONE_PHOTO = 0.5  # how often a person's only photo is drawn: it teaches its pose as their face
REPORTS = 10  # at most, in each stage
SAVE_EVERY = 120.0  # s, and at each report

MOST_PHOTOS = 15  # of a person, in a fit or a test
FITTED_FACES = 3000  # that a last layer is fitted on; a smaller set is filled up with variations
TESTED_FACES = 1000
# The strongest discriminants are shared by look-alikes. Damping them matches 3% more of the
# held-out pairs at a false-match rate of 0.001.
EVENNESS = 0.15


class Optimiser:
    """AdamW, at a rate that rises to `rate` in a tenth of the steps and then falls to nothing."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], steps: int, *, rate: float, decay: float
    ) -> None:
        self.adam = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
        self._steps, self._rate = steps, rate

    def lower(self, loss: Tensor, step: int) -> None:
        warm_up = max(1, self._steps // 10)
        share = min((step + 1) / warm_up, (self._steps - step) / max(1, self._steps - warm_up))
        self.adam.param_groups[0]["lr"] = self._rate * share
        self.adam.zero_grad()
        torch.autograd.backward(loss)
        self.adam.step()


def fast_arithmetic() -> torch.autocast:
    """bfloat16 on processors that have it, where it halves the time. Elsewhere it is slower."""
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


class Checkpoint:
    """A run's state on disk, so that the same command goes on after an interruption.

    `key` names all that the run depends on. With `replace`, another run's state is dropped.
    """

    def __init__(self, path: Path, key: str, *, replace: bool = False) -> None:
        self._path, self._key, self._replace = path, key, replace

    def load(self) -> dict[str, Any]:
        """What was last saved, or nothing."""
        try:
            state = torch.load(self._path, map_location="cpu", weights_only=True)
        except FileNotFoundError:
            return {}
        except (OSError, EOFError, LookupError, ValueError, RuntimeError, pickle.UnpicklingError):
            problem = "cannot be read"
        else:
            if isinstance(state, dict) and state.get("key") == self._key:
                return state
            problem = "is of a run with other photos or options"
        if self._replace:
            return {}
        raise InputError(f"{self._path} {problem}; pass --replace to start afresh")

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self._path) as scratch:
            try:
                torch.save(state | {"key": self._key}, scratch)
            except RuntimeError as error:
                raise OutputError(f"cannot write {self._path}; is the disk full?") from error


@dataclass(frozen=True)
class TrainingOptions:
    """How to train."""

    epochs: int
    seed: int
    device: torch.device
    progress: ShowProgress
    report: Callable[[str], None]


class Trainer:
    """`people` numbers the owners of the training crops from 0, in order.

    No gradient comes from the crops that are `held_out`. Each step seeds its own chance, so a run
    that is resumed ends with the same weights as one that was never interrupted.
    """

    def __init__(
        self, recipe: Recipe, crops: Image, people: Floats, held_out: Floats, run: TrainingOptions
    ) -> None:
        self._recipe, self._crops, self._people, self._run = recipe, crops, people, run
        self._held_out, self._vary = held_out, Variations(recipe.spec, run.seed)
        self._photos = np.bincount(people)[people]
        self._early = np.arange(len(people)) - np.searchsorted(people, people) < MOST_PHOTOS
        # A person with 500 photos must not fill the batches, nor count as little as one with 2.
        weights = np.where(self._photos == 1, LONE_PHOTO, self._photos**-0.4) * ~held_out
        self._shares = list(itertools.accumulate(weights.tolist()))

    def train(self, network: nn.Module, checkpoint: Checkpoint) -> nn.Module:
        saved, run = checkpoint.load(), self._run
        torch.manual_seed(run.seed)
        shape = int(self._people.max()) + 1, self._recipe.dimensions
        centres = nn.Parameter(0.05 * torch.randn(shape).to(run.device))
        for number, stage in enumerate(self._recipe.stages):
            self._seed(number)
            network = stage.prepare(network).to(run.device)
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if not saved and not number and self._recipe.fitted_first:
                self._start_fitted(network, centres)
            if number >= saved.get("stage", 0):
                resumed = saved if number == saved.get("stage") else {}
                centred = self._train_stage(network, centres, stage, resumed, checkpoint)
        if not self._recipe.fitted_last:
            return centred.cpu().eval()
        network = self._recipe.finish(network.eval()).to(run.device)
        self._fit(network, np.ones_like(self._held_out), EVENNESS)
        return network.cpu()

    def _train_stage(
        self,
        network: nn.Module,
        centres: nn.Parameter,
        stage: TrainingStage,
        saved: dict[str, Any],
        checkpoint: Checkpoint,
    ) -> nn.Module:
        run, stages, batch = self._run, self._recipe.stages, self._recipe.batch
        number, epochs = stages.index(stage), run.epochs * stage.share
        steps = math.ceil(epochs * np.count_nonzero(~self._held_out) / batch)
        # Features that share a large mean leave all cosines near 1, and nothing to learn.
        centred = nn.Sequential(network, nn.BatchNorm1d(centres.shape[1], affine=False))
        learnt = nn.ParameterDict({"centres": centres})
        state = nn.ModuleList([centred.to(run.device), learnt]).train()
        optimiser = Optimiser(state.parameters(), steps, rate=stage.rate, decay=WEIGHT_DECAY)
        if saved:
            state.load_state_dict(saved["weights"])
            optimiser.adam.load_state_dict(saved["optimiser"])
            run.report(f"Resuming at step {saved['step']} of {steps}.")
        before = run.epochs * sum(earlier.share for earlier in stages[:number])
        every, saved_at = math.ceil(steps / min(REPORTS, math.ceil(epochs))), time.monotonic()
        losses: list[Tensor] = []
        for step in run.progress(range(saved.get("step", 0), steps), "Training"):
            self._seed(number, step)
            loss = self._loss(centred, centres)
            optimiser.lower(loss, step)
            losses.append(loss.detach())
            due = (step + 1) % every == 0 or step + 1 == steps
            if due or time.monotonic() > saved_at + SAVE_EVERY:
                weights, adam = state.state_dict(), optimiser.adam.state_dict()
                checkpoint.save(
                    {"stage": number, "step": step + 1, "weights": weights, "optimiser": adam}
                )
                saved_at = time.monotonic()
            if due:
                epoch, mean = before + epochs * (step + 1) / steps, torch.stack(losses).mean()
                run.report(f"Epoch {epoch:.1f}: loss {mean:.2f}{self._tested(centred)}")
                state.train()
                losses.clear()
        return centred

    def _seed(self, *place: object) -> None:
        self._vary.random.seed(f"{self._run.seed} {place}")
        torch.manual_seed(self._vary.random.getrandbits(63))

    def _loss(self, network: nn.Module, centres: Tensor) -> Tensor:
        chance, crops, device = self._vary.random, self._crops, self._run.device
        pairs = []
        for _ in range(self._recipe.batch):
            first, second = chance.choices(range(len(crops)), cum_weights=self._shares, k=2)
            pairs.append((first, second if chance.random() < BLENDED else first))
        faces = (crops[a] if a == b else self._vary.blend(crops[a], crops[b]) for a, b in pairs)
        with fast_arithmetic():
            outputs = network(self._batch(map(self._vary.varied, faces)))
        vectors, centres = functional.normalize(outputs.float()), functional.normalize(centres)
        owners = torch.from_numpy(self._people[np.array(pairs)]).long().to(device)
        own = (vectors * functional.normalize(centres[owners].sum(1))).sum(1, keepdim=True)
        others = (vectors @ centres.T).scatter(1, owners, -1.0)
        return -torch.log_softmax(SHARPNESS * torch.cat([own - MARGIN, others], 1), 1)[:, 0].mean()

    def _batch(self, faces: Iterable[Image]) -> Tensor:
        values = as_input(np.stack(list(faces)), self._recipe.spec)
        return torch.from_numpy(values).to(self._run.device)

    @torch.no_grad()
    def _outputs(self, network: nn.Module, faces: list[Image], doing: str) -> Tensor:
        size = self._recipe.batch
        starts = self._run.progress(range(0, len(faces), size), doing)
        return torch.cat([network(self._batch(faces[at : at + size])).cpu() for at in starts])

    def _plain(self, chosen: Floats) -> list[Image]:
        return [self._vary.plain(self._crops[index]) for index in chosen]

    def _start_fitted(self, network: nn.Module, centres: Tensor) -> None:
        """Fit the last layer and the centres, so that the first steps do not undo good features."""
        self._seed("start")
        known = np.flatnonzero(~self._held_out & self._early)
        some = self._vary.random.choices(known.tolist(), k=min(len(known), FITTED_FACES // 3))
        varied = [self._vary.varied(self._crops[index]) for index in some]
        self._outputs(network.train(), varied, "Measuring features")  # for batch normalisation
        self._fit(network.eval(), ~self._held_out)
        vectors = functional.normalize(self._outputs(network, self._plain(known), "Placing people"))
        owners = torch.from_numpy(self._people[known]).long()
        sums = torch.randn(centres.shape).mul(1e-3).index_add(0, owners, vectors)
        centres.detach().copy_(functional.normalize(sums) / 2)

    def _fit(self, network: nn.Module, allowed: Floats, evenness: float = 0.0) -> None:
        self._seed("fit")
        plain = np.flatnonzero(allowed & self._early)
        plain = plain[np.argsort(self._photos[plain] == 1, kind="stable")][:FITTED_FACES]
        varied = np.resize(plain, min(FITTED_FACES - len(plain), 4 * len(plain)))
        faces = self._plain(plain) + [self._vary.varied(self._crops[index]) for index in varied]
        layer, network.fc1 = network.fc1, nn.Identity()
        assert isinstance(layer, nn.Linear)
        inputs = self._outputs(network, faces, "Fitting the last layer")
        fit_layer(layer, inputs, self._people[np.concatenate([plain, varied])], evenness)
        network.fc1 = layer

    def _tested(self, network: nn.Module) -> str:
        chosen = np.flatnonzero(self._held_out & self._early)[:TESTED_FACES]
        if not len(chosen):
            return ""
        vectors = self._outputs(network.eval(), self._plain(chosen), "Testing")
        return f", held-out pairs {pair_accuracy(vectors, self._people[chosen]):.1%}"


def pair_accuracy(vectors: Tensor, people: Floats) -> float:
    """Over all pairs, at the best threshold, with pairs of one person and of two counting alike."""
    units, pairs = functional.normalize(vectors).numpy(), np.triu_indices(len(people), 1)
    false, true, _ = roc_curve((people[:, None] == people)[pairs], (units @ units.T)[pairs])
    return float((1 + true - false).max() / 2)
