"""Input dropout, read from a tape (chapter 8)."""

import torch
from torch import Tensor
from torch.nn.functional import dropout

STARTS = 2**16


class InputDropout:
    """Hides a share of each batch's values.

    On a CPU a fresh mask costs more than a layer's matrix product, so one long mask is drawn,
    and each batch reads it from a random starting point.
    """

    def __init__(self, rate: float, sample: Tensor) -> None:
        if rate and not sample.is_floating_point():
            raise ValueError("dropout would corrupt whole-numbered input; set input_dropout=0.0")
        self.rate, self.tape = rate, torch.empty(0)
        if rate and sample.is_cpu:
            self.tape = (torch.rand(sample.numel() + STARTS) >= rate).to(sample.dtype) / (1 - rate)

    def __call__(self, x: Tensor) -> Tensor:
        if x.numel() + STARTS > len(self.tape):
            return dropout(x, self.rate) if self.rate else x
        start = int(torch.randint(STARTS, ()))
        return x * self.tape[start : start + x.numel()].view(x.shape)
