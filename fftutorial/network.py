"""A stack of Forward-Forward layers, and prediction by trying every label."""

from collections.abc import Iterator
from itertools import pairwise

from torch import Tensor, nn

from .classifier import GoodnessClassifier
from .data.checks import Rows
from .engine.stages import run_stages
from .labels import append_label, label_code, overwrite_label
from .layers import FFLayer, LabelLayer
from .settings import Recipe
from .teacher import Teacher


class FFNetwork(GoodnessClassifier[Recipe]):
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

    @property
    def label_value(self) -> float:
        """The label's size, before the row is normalised."""
        return self.recipe.label_value or self.n_features**0.5 / 2.8

    def encode(self, x: Tensor, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
        """Normalise raw rows together with a label; return the features and the label's strength.

        Every label adds the same length to a row, so any one of them gives the right divisor.
        """
        x, n, recipe = self.standardize(x), self.n_classes, self.recipe
        value = self.label_value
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

    def each_goodness(self, x: Tensor) -> Iterator[Tensor]:
        features, strength = self.encode(x)
        for activity in self.climb(
            self.first.try_every_label(self.first.drive(features), strength)
        ):
            yield self.recipe.goodness(activity).T

    def fit(self, x: Rows, y: Tensor, progress: bool) -> None:
        self.history = run_stages(Teacher(self, x, y).stages(), self.recipe, progress)
