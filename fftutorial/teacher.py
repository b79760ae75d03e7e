"""What each layer of an `FFNetwork` learns from, and in which order the layers learn."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .classifier import chunk_rows, map_chunks
from .data.checks import Rows
from .engine.stages import Report, Stage, contrast
from .labels import label_code
from .negatives import hard_rows, random_wrong_labels, rows_in_focus, shuffled_labels

if TYPE_CHECKING:
    from .network import FFNetwork


class Teacher:
    """Makes positive and negative data for a network, and measures each layer's loss on it.

    A *pair* is a layer's activity on both, with shape (2, rows, units). Row *weights* come from
    `hard_rows`, and are None when every row is used.
    """

    def __init__(self, network: "FFNetwork", x: Rows, y: Tensor) -> None:
        self.network, self.recipe = network, network.recipe
        self.focus = rows_in_focus(self.recipe.focus, len(x))
        self.data, self.prepare = network.training_rows(x, y, network.encode)
        if self.recipe.negatives == "shuffled":
            self.data.append(shuffled_labels(y.to(network.device)))

    def stages(self) -> Iterator[Stage]:
        """Yield one stage for all the layers, or one for each once those below are trained."""
        network, recipe, data, prepare = self.network, self.recipe, self.data, self.prepare
        replay = network.replayable(data[0])
        if not recipe.layer_by_layer:
            yield Stage("all layers", network.layers, data, self._measure_all, prepare, replay)
            return
        unchanging = recipe.negatives == "shuffled" and not recipe.input_dropout and not prepare
        for depth, layer in enumerate(network.layers):
            name = f"layer {depth + 1}"
            if depth > 0 and unchanging:
                # Nothing below this layer will change again, so compute its input once.
                every_row = torch.arange(len(data[0]), device=network.device)
                chunk = chunk_rows(network.device, network.n_features)
                fixed = map_chunks(partial(self._fixed_input_to, depth), every_row, chunk)
                measure = partial(self._measure_later, depth)
                yield Stage(name, [layer], [fixed], measure, None, replay)
            else:
                measure = partial(self._measure_one, depth)
                yield Stage(name, [layer], data, measure, prepare, replay)

    def first_pair(
        self, features: Tensor, strength: Tensor, labels: Tensor, wrong: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Choose a batch's negatives; return the first layer's pair, and the row weights."""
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
        pair, weights = self.first_pair(*batch)
        for layer in layers[1:depth]:
            pair = layer(pair)
        return layers[depth].direction(pair).transpose(0, 1).contiguous(), weights

    def _fixed_input_to(self, depth: int, rows: Tensor) -> Tensor:
        return self._input_to(depth, *(tensor[rows] for tensor in self.data))[0]

    def _measure_all(self, *batch: Tensor) -> Iterator[Report]:
        # One layer at a time, so each layer's graph is freed before the next is built.
        first, weights = self.first_pair(*batch)
        for pair in self.network.climb(first):
            yield contrast(self.recipe.loss, self.recipe.goodness(pair), weights)

    def _measure_one(self, depth: int, *batch: Tensor) -> list[Report]:
        if depth == 0:
            return [next(self._measure_all(*batch))]
        return self._measure_later(depth, *self._input_to(depth, *batch))

    def _measure_later(
        self, depth: int, directions: Tensor, weights: Tensor | None = None
    ) -> list[Report]:
        activity = self.network.layers[depth].respond(directions)
        return [contrast(self.recipe.loss, self.recipe.goodness(activity).T, weights)]
