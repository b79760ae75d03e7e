"""Forward-Forward written the obvious way: the yardstick for the package's answers and speed.

It shares no arithmetic with the package. Every label gets its own copy of the data and its own
pass, in float32, in one piece.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, softplus

from fftutorial import FFNetwork, unit_length


class PlainLayer(nn.Linear):
    """Normalise, weigh, rectify."""

    def __init__(self, weight: Tensor, bias: Tensor, length: float) -> None:
        super().__init__(weight.shape[1], weight.shape[0])
        self.load_state_dict({"weight": weight, "bias": bias})
        self.length = length

    def forward(self, x: Tensor) -> Tensor:
        divisor = (x.norm(dim=1, keepdim=True) + 1e-4) / self.length
        return super().forward(x / divisor).relu()

    def goodness(self, x: Tensor) -> Tensor:
        return self(x).square().mean(1)

    def classic_step(
        self, optimizer: torch.optim.Optimizer, positive: Tensor, negative: Tensor
    ) -> float:
        """One full-batch step on the threshold loss."""
        loss = softplus(
            torch.cat([2 - self.goodness(positive), self.goodness(negative) - 2])
        ).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()


def joined_weight(network: FFNetwork) -> Tensor:
    """The first layer's feature and label weights as one matrix, in the order of its input."""
    parts = [network.first.weight, network.first.label_weight.T]
    return torch.cat(parts if network.recipe.label_position == "append" else parts[::-1], dim=1)


class PlainNetwork:
    """A copy of a package network, for rows that are already standardised."""

    def __init__(self, network: FFNetwork) -> None:
        recipe = network.recipe
        self.n_classes, self.append = network.n_classes, recipe.label_position == "append"
        self.value = recipe.label_value or network.n_features**0.5 / 2.8
        weights = [joined_weight(network), *(layer.weight for layer in network.layers[1:])]
        to_unit_length = recipe.normalize is unit_length
        self.layers = [
            PlainLayer(weight, layer.bias, 1.0 if to_unit_length else weight.shape[1] ** 0.5)
            for weight, layer in zip(weights, network.layers, strict=True)
        ]

    def with_label(self, x: Tensor, labels: Tensor) -> Tensor:
        code = self.value * one_hot(labels, self.n_classes).float()
        return torch.cat([x, code] if self.append else [code, x[:, self.n_classes :]], dim=1)

    def train_classic(self, x: Tensor, labels: Tensor, wrong: Tensor, steps: int) -> Tensor:
        """Train layer after layer, and return the losses: (layers, steps)."""
        positive, negative = self.with_label(x, labels), self.with_label(x, wrong)
        losses = []
        for layer in self.layers:
            optimizer = torch.optim.Adam(layer.parameters(), lr=0.03)
            losses.append([layer.classic_step(optimizer, positive, negative) for _ in range(steps)])
            with torch.no_grad():
                positive, negative = layer(positive), layer(negative)
        return torch.tensor(losses)

    @torch.no_grad()
    def goodness(self, x: Tensor) -> Tensor:
        """One pass per label: (rows, classes, layers)."""
        goodness = torch.empty(len(x), self.n_classes, len(self.layers))
        for label in range(self.n_classes):
            activity = self.with_label(x, torch.full((len(x),), label))
            for depth, layer in enumerate(self.layers):
                activity = layer(activity)
                goodness[:, label, depth] = activity.square().mean(1)
        return goodness
