"""The baseline: the same hidden layers and an output layer, trained by backpropagation."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from ..classifier import Classifier
from ..data.checks import Rows
from ..engine.stages import Stage, run_stages
from ..layers import Learner
from ..settings import Recipe, Settings


class Perceptron(Learner):
    """Linear maps with activations between them, all learning from one loss at the top."""

    def __init__(self, sizes: list[int], recipe: Settings) -> None:
        super().__init__(recipe)
        self.maps = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        """Return float32 logits, computed in the precision of `x`."""
        for depth, layer in enumerate(self.maps):
            assert isinstance(layer, nn.Linear)
            x = self.recipe.activation(x) if depth else x
            x = linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
        return x.float()

    def fit(
        self, data: Sequence[Rows], prepare: Callable | None, smoothing: float, progress: bool
    ) -> dict[str, Tensor]:
        """Minimise the cross-entropy. `data` and `prepare` are as in a `Stage`."""

        def measure(x: Tensor, y: Tensor) -> list[dict[str, Tensor]]:
            return [{"loss": cross_entropy(self(x), y, label_smoothing=smoothing)}]

        stage = Stage("cross-entropy", [self], data, measure, prepare, torch.is_tensor(data[0]))
        return run_stages([stage], self.recipe, progress)


class BackpropNetwork(Classifier[Settings]):
    """An ordinary multilayer perceptron with the recipe's hidden widths."""

    label_smoothing = 0.1

    def __init__(self, n_features: int, n_classes: int, recipe: Settings) -> None:
        super().__init__(n_features, n_classes, recipe)
        self.perceptron = Perceptron([n_features, *recipe.widths, n_classes], recipe)

    def forward(self, x: Tensor) -> Tensor:
        """Return logits: (rows, classes)."""
        return self.perceptron(self.working(x))

    def fit(self, x: Rows, y: Tensor, progress: bool) -> None:
        data, prepare = self.training_rows(x, y, lambda rows: [self.working(rows)])
        self.history = self.perceptron.fit(data, prepare, self.label_smoothing, progress)


# Chosen on the validation split, at the default recipe's widths, epochs and batch size.
BACKPROP = Recipe(learning_rate=0.002, weight_decay=0.3)
