"""Prediction in one pass: a neutral label, and a linear map on the activities (section 3.3)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..data.checks import Data, as_labels
from ..engine.device import seeded
from ..network import FFNetwork
from ..normalization import unit_rms
from ..settings import Recipe
from .backprop import Perceptron


class Readout(nn.Module):
    """A trained network, and one linear map that reads the label off the chosen layers."""

    def __init__(self, network: FFNetwork, layers: Sequence[int] | None, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.layers = network, network.choose_layers(layers)
        width = sum(network.recipe.widths[layer] for layer in self.layers)
        self.linear = Perceptron([width, network.n_classes], recipe).to(network.device)

    @torch.no_grad()
    def activities(self, x: Tensor) -> Tensor:
        """The chosen layers' normalised activities under the neutral label, side by side."""
        first, n_classes = self.network.first, self.network.n_classes
        features, strength = self.network.encode(x, smoothing=1.0)
        neutral = (strength / n_classes).expand(1, -1, n_classes)
        activities = list(self.network.climb(first(first.drive(features), neutral)[0]))
        return torch.cat([unit_rms(activities[layer]) for layer in self.layers], dim=1)

    def forward(self, x: Tensor) -> Tensor:
        """Return logits: (rows, classes)."""
        return self.linear(self.activities(x))

    def predict(self, x: Data) -> Tensor:
        """Return a label for each row, from one pass through the network."""
        return self.network.map_rows(lambda rows: self(rows).argmax(1), x)


def train_readout(
    network: FFNetwork,
    x: Data,
    y: Data,
    *,
    layers: Sequence[int] | None = None,
    epochs: int = 10,
    seed: int = 0,
    progress: bool = True,
) -> Readout:
    """Fit a linear readout on `layers` (from 0; by default all). The network does not change."""
    if not isinstance(network, FFNetwork):
        raise TypeError(f"train_readout takes an FFNetwork, not a {type(network).__name__}")
    with seeded(seed, network.device):
        readout = Readout(network, layers, Recipe(epochs=epochs, input_dropout=0.0))
        activities = network.map_rows(readout.activities, x).to(network.device)
        labels = as_labels(y, len(activities), network.n_classes)
        readout.linear.fit([activities, labels.to(network.device)], None, 0.0, progress)
    return readout
