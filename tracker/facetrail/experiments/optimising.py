"""The training loop that the embedders and the landmark network share."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from facetrail.experiments.progress import ShowProgress


def optimise(
    parameters: Iterable[nn.Parameter],
    next_loss: Callable[[], Tensor],
    steps: int,
    progress: ShowProgress,
    *,
    rate: float,
    decay: float,
) -> None:
    """Lower `next_loss`, which draws a new batch each time, by AdamW with a triangular rate."""
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    warm_up = max(1, steps // 10)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / max(1, steps - warm_up))
    )
    for _ in progress(range(steps), "Training"):
        optimiser.zero_grad()
        torch.autograd.backward(next_loss())
        optimiser.step()
        schedule.step()


def fast_arithmetic() -> torch.autocast:
    """bfloat16 on processors that have it, where it halves the time. Elsewhere it is slower."""
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
