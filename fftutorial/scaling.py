"""Centring and scaling rows, by amounts measured once on the training set."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from .data.checks import Rows
from .engine.chunks import chunk_rows, map_chunks

UNUSABLE = "x cannot be standardised: its values are constant, or too large"


def _chunks(x: Rows) -> Iterator[Tensor]:
    size = chunk_rows(x.device, x.shape[1])
    return (x[start : start + size] for start in range(0, len(x), size))


def shared_scale(x: Rows, one_mean: bool) -> dict[str, Tensor]:
    """Each feature's mean, or one for all; and one deviation for all, as suits pixels."""
    sums = []
    for chunk in _chunks(x):
        sums.append(chunk.float().sum(0))
        if len(sums) == 256:  # or wide sparse rows would leave as much behind as dense ones
            sums = [torch.stack(sums).sum(0)]
    mean = torch.stack(sums).sum(0) / len(x)
    mean = mean.mean() if one_mean else mean
    size = chunk_rows(x.device, x.shape[1])
    lengths = map_chunks(lambda rows: vector_norm(rows.float() - mean, dim=1), x, size)
    deviation = vector_norm(lengths) / (len(x) * x.shape[1]) ** 0.5
    if not 0 < deviation < torch.inf:
        raise ValueError(UNUSABLE)
    return {"mean": mean, "deviation": deviation}


def feature_scales(x: Rows) -> dict[str, Tensor]:
    """Each feature's own mean and deviation, as suits columns in different units."""
    mean, filled, variance = torch.zeros(3, x.shape[1], dtype=torch.float64)
    for chunk in _chunks(x):
        mean += chunk.cpu().sum(0, dtype=torch.float64) / len(x)
        filled += chunk.cpu().count_nonzero(0) / len(x)
    for chunk in _chunks(x):
        variance += (chunk.cpu().double() - mean).square_().sum(0) / len(x)
    varies = variance > (1e-14 * mean) ** 2
    if not varies.any():
        raise ValueError(UNUSABLE)
    # A column that is mostly zero is scaled by the size of its other entries. Its plain deviation
    # is tiny, and dividing by that would make a rare word drown out the rest.
    size = (variance / filled).sqrt()
    size = size.where(varies, size[varies].max()) * (filled * varies).mean().sqrt()
    # A date is too far from zero for float32, so a coarse offset is taken off before the mean.
    return {"offset": mean.float(), "mean": mean - mean.float(), "deviation": size}


class Standardizer(nn.Module):
    """Holds the training set's mean and deviation, and applies them."""

    mean: Tensor
    deviation: Tensor
    maximum: Tensor
    offset: Tensor

    def __init__(self, n_features: int, each_feature: bool) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("deviation", torch.ones(n_features if each_feature else ()))
        self.register_buffer("maximum", torch.tensor(torch.inf))
        if each_feature:
            self.register_buffer("offset", torch.zeros(n_features))

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.mean.device

    @property
    def is_calibrated(self) -> bool:
        """Whether a training set has been measured."""
        return bool(self.maximum < torch.inf)

    def adopt_scale(self, x: Rows, scale: dict[str, Tensor]) -> None:
        """Keep a `scale` that was measured on `x`."""
        for name, value in scale.items():
            self.get_buffer(name).copy_(value)
        self.maximum.copy_(torch.stack([chunk.float().max() for chunk in _chunks(x)]).max())

    def standardize(self, x: Tensor) -> Tensor:
        """Centre and scale raw rows, on this network's device and in its weights' type."""
        if self.deviation.ndim:
            x = x - self.offset.to(x.device)
        return (x.to(self.mean) - self.mean).div_(self.deviation)
