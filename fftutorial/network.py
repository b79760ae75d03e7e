"""A stack of Forward-Forward layers, and prediction by trying every label."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .checks import Data
from .classifier import Classifier
from .labels import append_label, label_code, overwrite_label
from .layers import FFLayer, LabelLayer
from .settings import Recipe


class FFNetwork(Classifier):
    """Layers that each judge whether a row and a label belong together.

    Attributes:
        first: The `LabelLayer`, which reads the features and the label.
        later: The `FFLayer` objects above it.
        history: Each layer's mean "loss", and "positive" and "negative" goodness, in training.
            Each has shape (layers, epochs).
    """

    def __init__(self, n_features: int, n_classes: int, recipe: Recipe) -> None:
        super().__init__(n_features, n_classes, recipe)
        overwritten = n_classes if recipe.label_position == "overwrite" else 0
        if overwritten >= n_features:
            raise ValueError(
                f"a label for {n_classes} classes would overwrite all {n_features} features; "
                "use label_position='append'"
            )
        self.first = LabelLayer(n_features - overwritten, n_classes, recipe.widths[0], recipe)
        self.later = nn.ModuleList(FFLayer(*shape, recipe) for shape in pairwise(recipe.widths))

    @property
    def layers(self) -> list:
        """All the layers, from the input up."""
        return [self.first, *self.later]

    def encode(self, x: Tensor, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
        """Normalise raw rows together with a label; return the features and the label's strength.

        Every label adds the same length to a row, so any one of them gives the right divisor.
        """
        x, n, recipe = self.standardize(x), self.n_classes, self.recipe
        value = recipe.label_value or self.n_features**0.5 / 2.8
        code = label_code(x.new_zeros(len(x)), n, smoothing)
        if recipe.label_position == "overwrite":
            row = recipe.normalize(overwrite_label(x, code, value))
            label, features = row[:, :n], row[:, n:]
        else:
            row = recipe.normalize(append_label(x, code, value))
            features, label = row[:, :-n], row[:, -n:]
        return features.to(self.dtype), label.sum(1, keepdim=True).to(self.dtype)

    def climb(self, activity: Tensor) -> Iterator[Tensor]:
        """Yield the first layer's `activity`, then that of each layer above, as it is asked for."""
        yield activity
        for layer in self.later:
            activity = layer(activity)
            yield activity

    def _goodness(self, x: Tensor, layers: Sequence[int]) -> Tensor:
        features, strength = self.encode(x)
        activities = self.climb(self.first.try_every_label(self.first.drive(features), strength))
        # Layers above the highest one wanted are never computed.
        goodness = [self.recipe.goodness(next(activities)).T for _ in range(max(layers) + 1)]
        return torch.stack([goodness[layer] for layer in layers], dim=-1)

    def choose_layers(self, layers: Sequence[int] | None) -> Sequence[int]:
        """Check a choice of layers, which count from 0. None means all of them."""
        every = range(len(self.recipe.widths))
        if layers is not None and not (len(layers) and set(layers) <= set(every)):
            raise ValueError(f"layers must be some of {list(every)}, not {layers}")
        return every if layers is None else layers

    def forward(self, x: Tensor) -> Tensor:
        """Return each label's goodness, summed over the layers: (rows, classes)."""
        return self._goodness(x, self.choose_layers(None)).sum(-1)

    def goodness(self, x: Data) -> Tensor:
        """Return the goodness for every row, label and layer: (rows, classes, layers)."""
        return self.map_rows(lambda rows: self._goodness(rows, self.choose_layers(None)), x)

    def predict(self, x: Data, layers: Sequence[int] | None = None) -> Tensor:
        """Return the label with the most goodness in `layers` (from 0; by default all)."""
        chosen = self.choose_layers(layers)
        return self.map_rows(lambda rows: self._goodness(rows, chosen).sum(-1).argmax(1), x)
