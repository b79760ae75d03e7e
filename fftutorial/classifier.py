"""What the Forward-Forward network and its backprop baseline have in common."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from .checks import Data, as_features, as_labels
from .device import choose_dtype, seeded
from .settings import Recipe


def chunk_rows(device: torch.device, values_per_row: int) -> int:
    """How many rows to work on at once: what fits a CPU's cache, or keeps a GPU busy."""
    return max(1, (2**21 if device.type == "cpu" else 2**24) // values_per_row)


def map_chunks(function: Callable[[Tensor], Tensor], x: Tensor, rows: int) -> Tensor:
    """Apply `function` to `rows` rows at a time, with no graph and one output buffer."""
    with torch.no_grad():
        first = function(x[:rows])
        output = first.new_empty(len(x), *first.shape[1:])
        output[:rows] = first
        for start in range(rows, len(x), rows):
            output[start : start + rows] = function(x[start : start + rows])
    return output


class Classifier(nn.Module):
    """Standardises rows as the training set was, and predicts the class with the top score.

    Attributes:
        history: After training, a tensor of shape (learners, epochs) for each name: "loss",
            and for Forward-Forward the mean "positive" and "negative" goodness.
    """

    mean: Tensor
    deviation: Tensor
    maximum: Tensor

    def __init__(self, n_features: int, n_classes: int, recipe: Recipe) -> None:
        super().__init__()
        self.n_features, self.n_classes, self._recipe = n_features, n_classes, recipe
        self.history: dict[str, Tensor] = {}
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("deviation", torch.ones(()))
        self.register_buffer("maximum", torch.tensor(torch.inf))

    @property
    def recipe(self) -> Recipe:
        """The settings. They are read-only, because each layer holds them too; see `but`."""
        return self._recipe

    def but(self, **changes: Any) -> Self:
        """Return a copy with the same weights, and some of the recipe's settings changed."""
        with seeded(0, torch.device("cpu")):  # spare the caller's random numbers
            copy = type(self)(self.n_features, self.n_classes, self.recipe.but(**changes))
        copy.load_state_dict(self.state_dict())
        copy.history = self.history
        return copy.to(self.device)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.mean.device

    @property
    def dtype(self) -> torch.dtype:
        """The precision of the matrix products on this device."""
        return choose_dtype(self.device, self.recipe.precision)

    def calibrate(self, x: Tensor) -> None:
        """Measure the mean and deviation of the training rows, once and for all."""
        chunks = x.split(chunk_rows(x.device, self.n_features))
        mean = torch.stack([chunk.float().sum(0) for chunk in chunks]).sum(0) / len(x)
        if self.recipe.centre == "global":
            mean = mean.mean()
        lengths = [torch.linalg.vector_norm(chunk.float() - mean, dim=1) for chunk in chunks]
        deviation = torch.linalg.vector_norm(torch.cat(lengths)) / x.numel() ** 0.5
        if not 0 < deviation < torch.inf:
            raise ValueError("x cannot be standardised: its values are constant, or too large")
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)
        self.maximum.copy_(torch.stack([chunk.float().max() for chunk in chunks]).max())

    def standardize(self, x: Tensor) -> Tensor:
        """Centre and scale raw rows, as float32 on this network's device."""
        return (x.to(self.device, torch.float32) - self.mean).div_(self.deviation)

    def map_rows(self, function: Callable[[Tensor], Tensor], x: Data) -> Tensor:
        """Check the caller's rows, apply `function` in chunks, and answer on their device."""
        x = as_features(x)
        if x.shape[1] != self.n_features:
            raise ValueError(f"x has {x.shape[1]} features; the network takes {self.n_features}")
        if x.dtype == torch.uint8 and self.maximum <= 1 and x.max() > 1:
            raise ValueError("x holds bytes, but training values were at most 1: divide x by 255")
        rows = chunk_rows(self.device, self.n_classes * max(self.recipe.widths))
        return map_chunks(function, x, rows).to(x.device)

    def predict(self, x: Data) -> Tensor:
        """Return a label for each row."""
        return self.map_rows(lambda rows: self(rows).argmax(1), x)

    def error_rate(self, x: Data, y: Data) -> float:
        """Return the fraction of rows that `predict` gets wrong."""
        predicted = self.predict(x)
        y = as_labels(y, len(predicted), self.n_classes).to(predicted.device)
        return int((predicted != y).sum()) / len(y)
