"""Prediction by trying every label, and letting the layers vote (chapter 6)."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from .classifier import Classifier, R
from .data.checks import Data, Rows


class GoodnessClassifier(Classifier[R]):
    """A network in which every layer has a goodness for every label, and so can vote."""

    layers: Any

    def each_goodness(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each layer's goodness (rows, classes) for raw rows, as it is asked for."""
        raise NotImplementedError

    @property
    def voters(self) -> Sequence[int]:
        """The layers whose goodness is added up to predict."""
        return range(len(self.layers))

    def choose_layers(self, layers: Sequence[int] | None) -> Sequence[int]:
        """Check a choice of layers, which count from 0. None means the `voters`."""
        every = range(len(self.layers))
        if layers is not None and not (len(layers) and set(layers) <= set(every)):
            raise ValueError(f"layers must be some of {list(every)}, not {layers}")
        return self.voters if layers is None else layers

    def _goodness(self, x: Tensor, layers: Sequence[int]) -> Tensor:
        # Layers above the highest one wanted are never computed.
        goodness = list(islice(self.each_goodness(x), max(layers) + 1))
        return torch.stack([goodness[layer] for layer in layers], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        """Return each label's goodness, summed over the voting layers: (rows, classes)."""
        return self._goodness(x, self.voters).sum(-1)

    def verdicts(self, x: Tensor) -> Tensor:
        return self._goodness(x, self.voters).argmax(1)

    def goodness(self, x: Data | Rows) -> Tensor:
        """Return the goodness for every row, label and layer: (rows, classes, layers)."""
        return self.map_rows(lambda rows: self._goodness(rows, range(len(self.layers))), x)

    def predict(self, x: Data | Rows, layers: Sequence[int] | None = None) -> Tensor:
        """Return the label with the most goodness in `layers` (from 0; by default the voters)."""
        chosen = self.choose_layers(layers)
        return self.map_rows(lambda rows: self._goodness(rows, chosen).sum(-1).argmax(1), x)


def upper_layers(depth: int, count: int | None) -> range:
    """The layers that vote: the top `count`, or else the upper half."""
    return range(depth)[-(count or (depth + 1) // 2) :]
