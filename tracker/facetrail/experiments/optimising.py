"""The optimiser that the embedders and the landmark network share."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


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
