"""The paper's wiring: the label enters at the bottom, and both passes climb the layers."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise

import torch
from torch import Tensor, nn

from .classifier import Lesson
from .data.checks import Rows
from .engine.chunks import chunk_rows, map_chunks
from .engine.focus import focus_on, rows_in_focus
from .engine.stages import Stage
from .labels import append_label, label_code, overwrite_label
from .layers import FFLayer, LabelLayer
from .negatives import random_wrong_labels, shuffled_labels
from .normalization import unit_rms
from .rows import RowClassifier
from .settings import Recipe
from .step import Report, climb, contrast, direction
from .voting import GoodnessClassifier


class FFNetwork(GoodnessClassifier[Recipe], RowClassifier[Recipe]):
    """Layers that each judge whether a row and a label belong together.

    Attributes:
        first: The `LabelLayer`, which reads the features and the label.
        later: The `FFLayer` objects above it.
    """

    fixed = *RowClassifier.fixed, "label_position"
    replayable = True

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
    def widths(self) -> Sequence[int]:
        """The units in each layer."""
        return self.recipe.widths

    @property
    def label_value(self) -> float:
        """The label's size, before the row is normalised."""
        return self.recipe.label_value or self.n_features**0.5 / 2.8

    def encode(self, x: Tensor, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
        """Normalise raw rows together with a label; return the features and the label's strength.

        Every label adds the same length to a row, so any one of them gives the right divisor.
        """
        x, n, recipe = self.standardize(x), self.n_classes, self.recipe
        code = label_code(torch.zeros_like(x[:, 0]), n, smoothing)
        if recipe.label_position == "overwrite":
            row = recipe.normalize(overwrite_label(x, code, self.label_value))
            label, features = row[:, :n], row[:, n:]
        else:
            row = recipe.normalize(append_label(x, code, self.label_value))
            features, label = row[:, :-n], row[:, -n:]
        return features.to(self.dtype), label.sum(1, keepdim=True).to(self.dtype)

    def climb(self, activity: Tensor) -> Iterator[Tensor]:
        """Yield the first layer's `activity`, then that of each layer above, as it is asked for."""
        yield activity
        yield from climb(self.later, activity)

    def each_goodness(self, x: Tensor) -> Iterator[Tensor]:
        features, strength = self.encode(x)
        first = self.first.try_every_label(self.first.drive(features), strength)
        for activity in self.climb(first):
            yield self.recipe.goodness(activity).T

    def each_features(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each layer's normalised activity under the neutral label, for a readout."""
        features, strength = self.encode(x, smoothing=1.0)
        neutral = (strength / self.n_classes).expand(1, -1, self.n_classes)
        return map(unit_rms, self.climb(self.first(self.first.drive(features), neutral)[0]))

    # Training.

    def first_pair(
        self,
        features: Tensor,
        strength: Tensor,
        labels: Tensor,
        wrong: Tensor | None = None,
        *,
        focus: float = 1.0,
    ) -> tuple[Tensor, Tensor | None]:
        """Choose a batch's negatives; return the first layer's pair, and any row weights."""
        drive, negatives, weights = self.first.drive(features), self.recipe.negatives, None
        if callable(negatives):
            goodness = self._first_goodness(drive, strength)
            both = torch.stack([labels, negatives(labels, goodness.T)])
            if focus < 1:
                rows, weights = focus_on(goodness, both, focus)
                both, strength = both[:, rows], strength[rows]
                drive = self.first.drive(features.index_select(0, rows))  # so its gradient is cheap
        else:
            wrong = random_wrong_labels(labels, self.n_classes) if wrong is None else wrong
            both = torch.stack([labels, wrong])
        code = label_code(both, self.n_classes).to(strength.dtype)
        return self.first(drive, strength * code), weights

    @torch.no_grad()
    def _first_goodness(self, drive: Tensor, strength: Tensor) -> Tensor:
        """The first layer's goodness for every label: (classes, rows)."""
        first, goodness = self.first, self.recipe.goodness
        rows = chunk_rows(drive.device, first.label_weight.numel())
        # There is no matrix product here, so float32 is no slower, and saves converting later.
        drives, strengths = (each.to(self.mean).split(rows) for each in (drive, strength))
        return torch.cat([*map(goodness, map(first.try_every_label, drives, strengths))], 1)

    def measure(self, *batch: Tensor, focus: float, depths: range) -> Iterator[Report]:
        """Send a batch and its negatives up, and yield the loss of each layer in `depths`."""
        first, weights = self.first_pair(*batch, focus=focus)
        for pair in islice(self.climb(first), depths.start, depths.stop):
            yield contrast(self.recipe.goodness(pair), self.recipe, weights)

    def lessons(self, x: Rows, y: Tensor, recipe: Recipe) -> Iterator[Lesson]:
        shuffled = recipe.negatives == "shuffled"
        data = [x, y, shuffled_labels(y.to(self.device))] if shuffled else [x, y]
        measure = partial(self.measure, focus=rows_in_focus(recipe.focus, len(x)))
        every = range(len(self.layers))
        together = self.stage(self.layers, data, self.encode, partial(measure, depths=every))
        if not recipe.layer_by_layer:
            yield together, recipe, self.predict
            return
        unchanging = shuffled and not recipe.input_dropout and not together.prepare
        for depth, layer in enumerate(self.layers):
            alone = partial(measure, depths=every[depth : depth + 1])
            stage = together._replace(name=f"layer {depth + 1}", learners=[layer], measure=alone)
            if depth and unchanging and together.replayable:  # so `climb` is our own
                stage = self._on_fixed_input(stage, depth)
            yield stage, recipe, partial(self.predict, layers=every[: depth + 1])

    def _on_fixed_input(self, stage: Stage, depth: int) -> Stage:
        """Nothing below layer `depth` will change again, so compute its input only once."""
        layer, data = self.layers[depth], stage.data
        assert isinstance(data, list)

        def input_for(rows: Tensor) -> Tensor:  # (rows, 2, units)
            first, _ = self.first_pair(*(each[rows] for each in data))
            *_, below = islice(self.climb(first), depth)
            return direction(below, self.recipe).transpose(0, 1)

        def measure(x: Tensor) -> list[Report]:
            return [contrast(self.recipe.goodness(layer.activate(layer.drive(x))).T, self.recipe)]

        every_row = torch.arange(len(data[0]), device=self.device)
        fixed = map_chunks(input_for, every_row, chunk_rows(self.device, self.n_features))
        return stage._replace(data=[fixed], measure=measure)
