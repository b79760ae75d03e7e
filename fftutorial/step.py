"""One step of Forward-Forward: the passes, the detach, the loss and the update.

A *pair* holds positive data and its negatives, with shape (2, rows, units). A whole step is

    goodness = map(recipe.goodness, climb(layers, pair))
    step(layers, (contrast(each, recipe)["loss"] for each in goodness))

and every network in the package is trained by some form of those two lines.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from torch import Tensor

from .settings import FFSettings, StackRecipe

Report = dict[str, Tensor]  # a layer's "loss", and any other means worth keeping


class Updatable(Protocol):
    def update(self, rate_factor: float | Tensor) -> None: ...


def direction(activity: Tensor, recipe: FFSettings | StackRecipe) -> Tensor:
    """The detach: a layer gets neither the length nor the gradient of the one below (chapter 3)."""
    return recipe.normalize(activity.detach())


def climb(layers: Iterable[Callable[[Tensor], Tensor]], pair: Tensor) -> Iterator[Tensor]:
    """The passes: both go up side by side (chapter 5)."""
    for layer in layers:
        pair = layer(pair)  # an `FFLayer` begins by taking the `direction` of its input
        yield pair


def contrast(
    goodness: Tensor, recipe: FFSettings | StackRecipe, weights: Tensor | None = None
) -> Report:
    """The loss: one layer should be loud on positives, and quiet on negatives (chapter 2).

    `goodness` is that of a pair: (2, rows). `weights` say how much each row counts in the means.
    """

    def average(values: Tensor) -> Tensor:
        return values.mean(-1) if weights is None else values @ weights

    losses = recipe.loss(*goodness)
    if losses.shape != goodness.shape[1:]:
        raise ValueError("the loss function must return one loss per pair, not their mean")
    positive, negative = average(goodness.detach())
    return {"loss": average(losses), "positive": positive, "negative": negative}


def step(layers: Iterable[Updatable], losses: Iterable[Tensor], rate: float | Tensor = 1.0) -> None:
    """The update: each layer moves down the slope of its own loss (chapter 5).

    The losses are made as they are asked for, so only one layer's graph is alive at a time.
    """
    for loss in losses:
        loss.backward()  # it stops at that layer's `direction`
    for layer in layers:
        layer.update(rate)
