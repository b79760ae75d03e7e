"""Goodness: one number that says how strongly a layer responds (chapter 2; paper, section 2).

A goodness function maps activity of shape (..., units) to float32 of shape (...).
"""

from typing import Any

import torch
from torch import Tensor


def sum_square(activity: Tensor) -> Tensor:
    """The paper's goodness: the sum of the squared activities."""
    return _SumSquare.apply(activity)  # activity.float().square().sum(-1)


def mean_square(activity: Tensor) -> Tensor:
    """The mean squared activity, so that one threshold suits layers of any width."""
    return sum_square(activity) / activity.shape[-1]


class _SumSquare(torch.autograd.Function):
    """The sum of squares and its slope (equation 3), each in one pass over memory."""

    @staticmethod
    def forward(ctx: Any, activity: Tensor) -> Tensor:
        ctx.save_for_backward(activity)
        wide = torch.promote_types(activity.dtype, torch.float32)
        return torch.linalg.vector_norm(activity, dim=-1, dtype=wide).square_()

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> Tensor:
        (activity,) = ctx.saved_tensors
        return activity * (2 * slope).to(activity.dtype).unsqueeze(-1)
