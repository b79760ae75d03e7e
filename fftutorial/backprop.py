"""The baseline: the same hidden layers and an output layer, trained by backpropagation."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from .checks import Data, as_training_set
from .classifier import Classifier, chunk_rows, map_chunks
from .device import choose_device, seeded
from .layers import Learner
from .loop import Stage, run_stages
from .settings import Recipe


class Perceptron(Learner):
    """Linear maps with activations between them, all learning from one loss at the top."""

    def __init__(self, sizes: list[int], recipe: Recipe) -> None:
        super().__init__(recipe)
        self.maps = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        """Return float32 logits, computed in the precision of `x`."""
        for depth, layer in enumerate(self.maps):
            assert isinstance(layer, nn.Linear)
            x = self.recipe.activation(x) if depth else x
            x = linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
        return x.float()

    def fit(self, x: Tensor, y: Tensor, smoothing: float, progress: bool) -> dict[str, Tensor]:
        """Minimise the cross-entropy on rows that are already on the device."""

        def measure(x: Tensor, y: Tensor) -> list[dict[str, Tensor]]:
            return [{"loss": cross_entropy(self(x), y, label_smoothing=smoothing)}]

        stage = Stage("cross-entropy", [self], [x, y.to(x.device)], measure)
        return run_stages([stage], self.recipe, progress)


class BackpropNetwork(Classifier):
    """An ordinary multilayer perceptron with the recipe's hidden widths."""

    def __init__(self, n_features: int, n_classes: int, recipe: Recipe) -> None:
        super().__init__(n_features, n_classes, recipe)
        self.perceptron = Perceptron([n_features, *recipe.widths, n_classes], recipe)

    def encode(self, x: Tensor) -> Tensor:
        """Standardise raw rows, in the working precision."""
        return self.standardize(x).to(self.dtype)

    def forward(self, x: Tensor) -> Tensor:
        """Return logits: (rows, classes)."""
        return self.perceptron(self.encode(x))


# Chosen on the validation split, at the default recipe's widths, epochs and batch size.
BACKPROP = Recipe(learning_rate=0.002, weight_decay=0.3)


def train_backprop(
    x: Data,
    y: Data,
    recipe: Recipe = BACKPROP,
    *,
    label_smoothing: float = 0.1,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> BackpropNetwork:
    """Train the baseline, with the same loop, dropout and precision as `train`.

    The recipe's settings for normalisation, goodness, loss, labels and negatives do not apply.
    """
    x, y, n_classes = as_training_set(x, y)
    device = choose_device(device)
    with seeded(seed, device):
        network = BackpropNetwork(x.shape[1], n_classes, recipe).to(device)
        network.calibrate(x)
        inputs = map_chunks(network.encode, x, chunk_rows(device, x.shape[1]))
        network.history = network.perceptron.fit(inputs, y, label_smoothing, progress)
    return network
