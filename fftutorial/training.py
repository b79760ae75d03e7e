"""Forward-Forward training: what each layer sees, and in which order the layers learn."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from .checks import Data, as_training_set
from .classifier import chunk_rows, map_chunks
from .device import choose_device, seeded
from .labels import label_code
from .loop import Report, Stage, run_stages
from .negatives import hard_rows, random_wrong_labels, shuffled_labels
from .network import FFNetwork
from .settings import DEFAULT, Recipe

MIN_ROWS_PER_EPOCH = 6000  # on less data, `focus` would add much noise to save little time


class Teacher:
    """Makes positive and negative data for a network, and measures each layer's loss on it.

    A *pair* is a layer's activity on both, with shape (2, rows, units). Row *weights* come from
    `hard_rows`, and are None when every row is used.
    """

    def __init__(self, network: FFNetwork, x: Tensor, y: Tensor) -> None:
        self.network, self.recipe = network, network.recipe
        self.focus = max(self.recipe.focus, MIN_ROWS_PER_EPOCH / len(x))
        self.chunk = chunk_rows(network.device, network.n_features)
        encoded = [network.encode(rows) for rows in x.split(self.chunk)]
        features, strength = (torch.cat(parts) for parts in zip(*encoded, strict=True))
        self.data = [features, strength, y.to(network.device)]
        if self.recipe.negatives == "shuffled":
            self.data.append(shuffled_labels(self.data[-1]))

    def stages(self) -> Iterator[Stage]:
        """Yield one stage for all the layers, or one for each once those below are trained."""
        layers, recipe = self.network.layers, self.recipe
        if not recipe.layer_by_layer:
            yield Stage("all layers", layers, self.data, self._measure_all)
            return
        for depth, layer in enumerate(layers):
            name = f"layer {depth + 1}"
            if depth > 0 and recipe.negatives == "shuffled" and not recipe.input_dropout:
                # Nothing below this layer will change again, so compute its input once.
                every_row = torch.arange(len(self.data[0]), device=self.network.device)
                fixed = map_chunks(partial(self._fixed_input_to, depth), every_row, self.chunk)
                yield Stage(name, [layer], [fixed], partial(self._measure_later, depth))
            else:
                yield Stage(name, [layer], self.data, partial(self._measure_one, depth))

    def _first_pair(
        self, features: Tensor, strength: Tensor, labels: Tensor, wrong: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        first, recipe, n_classes = self.network.first, self.recipe, self.network.n_classes
        drive, weights = first.drive(features), None
        if callable(recipe.negatives):
            goodness = self._first_goodness(drive, strength)
            both = torch.stack([labels, recipe.negatives(labels, goodness.T)])
            if self.focus < 1:
                positive, negative = goodness.gather(0, both)
                rows, weights = hard_rows(positive, negative, math.ceil(self.focus * len(labels)))
                both, strength = both[:, rows], strength[rows]
                drive = first.drive(features.index_select(0, rows))  # so its gradient is cheap too
        else:
            wrong = random_wrong_labels(labels, n_classes) if wrong is None else wrong
            both = torch.stack([labels, wrong])
        return first(drive, strength * label_code(both, n_classes).to(strength.dtype)), weights

    @torch.no_grad()
    def _first_goodness(self, drive: Tensor, strength: Tensor) -> Tensor:
        """The first layer's goodness for every label: (classes, rows)."""
        first = self.network.first
        rows = chunk_rows(drive.device, first.label_weight.numel())
        # There is no matrix product here, so float32 is no slower, and saves converting later.
        chunks = zip(drive.float().split(rows), strength.float().split(rows), strict=True)
        return torch.cat([self.recipe.goodness(first.try_every_label(*each)) for each in chunks], 1)

    @torch.no_grad()
    def _input_to(self, depth: int, *batch: Tensor) -> tuple[Tensor, Tensor | None]:
        """What the finished layers hand to layer `depth`, as (rows, 2, units), and the weights."""
        layers = self.network.layers
        pair, weights = self._first_pair(*batch)
        for layer in layers[1:depth]:
            pair = layer(pair)
        return layers[depth].direction(pair).transpose(0, 1).contiguous(), weights

    def _fixed_input_to(self, depth: int, rows: Tensor) -> Tensor:
        return self._input_to(depth, *(tensor[rows] for tensor in self.data))[0]

    def _measure_all(self, *batch: Tensor) -> Iterator[Report]:
        # One layer at a time, so each layer's graph is freed before the next is built.
        first, weights = self._first_pair(*batch)
        for pair in self.network.climb(first):
            yield self._report(self.recipe.goodness(pair), weights)

    def _measure_one(self, depth: int, *batch: Tensor) -> list[Report]:
        if depth == 0:
            return [next(self._measure_all(*batch))]
        return self._measure_later(depth, *self._input_to(depth, *batch))

    def _measure_later(
        self, depth: int, directions: Tensor, weights: Tensor | None = None
    ) -> list[Report]:
        activity = self.network.layers[depth].respond(directions)
        return [self._report(self.recipe.goodness(activity).T, weights)]

    def _report(self, goodness: Tensor, weights: Tensor | None) -> Report:
        def average(values: Tensor) -> Tensor:
            return values.mean(-1) if weights is None else values @ weights

        losses = self.recipe.loss(*goodness)
        if losses.shape != goodness.shape[1:]:
            raise ValueError("the loss function must return one loss per pair, not their mean")
        positive, negative = average(goodness.detach())
        return {"loss": average(losses), "positive": positive, "negative": negative}


def train(
    x: Data,
    y: Data,
    recipe: Recipe = DEFAULT,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> FFNetwork:
    """Train a new network by Forward-Forward.

    Args:
        x: Rows of numbers, or images, as a tensor or an array. All features are scaled by one
            shared factor, so first standardise columns that are in different units.
        y: A label for each row, counting from 0. There may be 2 to 1,000 classes.
        recipe: The settings.
        seed: Fixes every random choice. The caller's random state is left alone.
        device: By default the best one present.
        progress: Show a bar on standard error.

    Raises:
        ValueError: The data or the device is unusable.
        FloatingPointError: Training diverged.
    """
    x, y, n_classes = as_training_set(x, y)
    device = choose_device(device)
    with seeded(seed, device):
        network = FFNetwork(x.shape[1], n_classes, recipe).to(device)
        network.calibrate(x)
        network.history = run_stages(Teacher(network, x, y).stages(), recipe, progress)
    return network
