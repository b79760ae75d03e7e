"""Normalisation: keep a row's direction, and hide its length (chapter 3; paper, section 2.1)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

EPSILON = 1e-4  # a silent layer stays silent, and does not become NaN


def _with_length(x: Tensor, length: float) -> Tensor:
    return x * (length / (torch.linalg.vector_norm(x, dim=-1, keepdim=True) + EPSILON))


def unit_length(x: Tensor) -> Tensor:
    """Scale each row to length 1."""
    return _with_length(x, 1.0)


def unit_rms(x: Tensor) -> Tensor:
    """Scale each row to a root mean square of 1, so that a typical entry is about 1."""
    return _with_length(x, math.sqrt(x.shape[-1]))


def unit_variance(x: Tensor) -> Tensor:
    """Give each row a mean of 0 and a deviation of 1, so that no shared offset drowns the rest."""
    return layer_norm(x, x.shape[-1:], eps=EPSILON**2)
