"""Normalisation: keep a row's direction, and hide its length (paper, section 2.1)."""

import math

import torch
from torch import Tensor

EPSILON = 1e-4  # a silent layer stays silent, and does not become NaN


def _with_length(x: Tensor, length: float) -> Tensor:
    return x * (length / (torch.linalg.vector_norm(x, dim=-1, keepdim=True) + EPSILON))


def unit_length(x: Tensor) -> Tensor:
    """Scale each row to length 1."""
    return _with_length(x, 1.0)


def unit_rms(x: Tensor) -> Tensor:
    """Scale each row to a root mean square of 1, so that a typical entry is about 1."""
    return _with_length(x, math.sqrt(x.shape[-1]))
