"""`Stack`: the layers of `stack.py` as a classifier, which learns from tensors or a stream."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import partial, reduce
from typing import Any, Self

import torch
from torch import Tensor, nn

from .classifier import Lesson
from .data.checks import MAX_CLASSES, Data, Rows, as_examples, as_labels
from .data.layout import Layout
from .engine.batches import Stream
from .engine.stages import Stage, count_epochs
from .scaling import feature_scales
from .settings import STACK, StackRecipe, is_count
from .stack import StackLayer, summaries
from .step import Report
from .voting import GoodnessClassifier, upper_layers

CALIBRATION_ROWS = 1000  # from the start of a stream
ANOTHER_SHAPE = "x's examples have shape {}, but the training data's began with an axis of {}"


class Stack(GoodnessClassifier[StackRecipe]):
    """Forward-Forward for your own modules, with the label at every layer.

    Args:
        blocks: Modules, from the input up. Each maps its input to a drive of shape
            (rows, units, ...), with up to three more axes, to which the stack applies the
            activation. Backprop works within a block, and never between two.
        n_classes: Labels count from 0 up to this.
        recipe: `STACK`, or a variation of it.

    Attributes:
        layers: A `StackLayer` for each block.
    """

    fixed = "grid", "standardize"

    def __init__(
        self, blocks: Iterable[nn.Module], n_classes: int, recipe: StackRecipe = STACK
    ) -> None:
        super().__init__(0, n_classes, recipe, each_feature=True)  # sized by the first rows
        blocks = list(blocks) if isinstance(blocks, Iterable) else []
        if not blocks or not all(isinstance(block, nn.Module) for block in blocks):
            raise TypeError("blocks must be a list of modules, such as [nn.Linear(4, 64)]")
        if not isinstance(recipe, StackRecipe):
            raise TypeError("a Stack's recipe must be a variation of STACK: ff.STACK.but(epochs=3)")
        if not is_count(n_classes) or not 2 <= n_classes <= MAX_CLASSES:
            raise ValueError(f"n_classes must be from 2 to {MAX_CLASSES:,}, not {n_classes!r}")
        recipe.require("voters", (recipe.voters or 1) <= len(blocks), f"at most {len(blocks)}")
        weights = [weight for block in blocks for weight in block.parameters()]
        if len(set(weights)) < len(weights):
            raise ValueError("two blocks share weights, so one's loss would train the other")
        self.layers = nn.ModuleList(StackLayer(block, int(n_classes), recipe) for block in blocks)
        tables = nn.Embedding, nn.EmbeddingBag
        self.has_embedding = any(isinstance(each, tables) for each in blocks[0].modules())
        if weights:
            self.to(weights[0].device, weights[0].dtype)

    def untrained(self, recipe: StackRecipe) -> Self:
        return type(self)([deepcopy(layer.block) for layer in self.layers], self.n_classes, recipe)

    @property
    def voters(self) -> Sequence[int]:
        return upper_layers(len(self.layers), self.recipe.voters)

    @property
    def widths(self) -> Sequence[int]:
        """The cells in each layer's summary. They are known once the stack has seen data."""
        return [layer.label_weight.shape[1] for layer in self.layers]

    @property
    def values_per_row(self) -> int:
        return max(2**14, self.n_classes * max(self.widths))  # a block's own size is unknown

    # The input.

    def _standardizes(self, x: Rows) -> bool:
        return self.recipe.standardize and (x.dtype.is_floating_point or not self.has_embedding)

    def _examples(self, x: Data | Rows) -> Rows:
        rows = as_examples(self.layout.reorder(x) if self.layout else x)
        if self.is_calibrated and self._standardizes(rows) and rows.shape[1] != len(self.mean):
            raise ValueError(ANOTHER_SHAPE.format(tuple(rows.shape[1:]), len(self.mean)))
        return rows

    def check(self, x: Data | Rows) -> Rows:
        rows = self._examples(x)
        if self._standardizes(rows):
            self.check_scale(rows)
        return rows

    def _check_training_batch(self, x: Data, y: Data) -> tuple[Rows, Tensor]:
        """A stream's later batches may be on any scale; they show what to expect from then on."""
        rows = self._examples(x)
        self.layout = self.layout and self.layout.including(rows)
        return rows, as_labels(y, len(rows), self.n_classes)

    def encode(self, x: Tensor) -> Tensor:
        """The first block's input, for raw examples. It is a copy, which a block may change."""
        if self._standardizes(x):  # along axis 1: a table's columns, or an image's channels
            return self.standardize(x.movedim(1, -1)).movedim(-1, 1).contiguous()
        whole = torch.long if self.has_embedding else x.dtype
        return x.to(self.device, self.mean.dtype if x.is_floating_point() else whole, copy=True)

    def calibrate(self, x: Data | Rows) -> None:
        self._calibrate([x])

    def _calibrate(self, batches: list) -> None:
        """Measure the input, and size each layer's label weights, from some batches of `x`."""
        self.forget_data()
        rows = [self.check(x) for x in batches]
        columns: Rows = torch.zeros(1, 1)
        if self._standardizes(rows[0]):
            if odd := [each for each in rows if each.shape[1] != rows[0].shape[1]]:
                raise ValueError(ANOTHER_SHAPE.format(tuple(odd[0].shape[1:]), rows[0].shape[1]))
            parts = [x.movedim(1, -1).flatten(0, -2) if isinstance(x, Tensor) else x for x in rows]
            columns = parts[0] if len(parts) == 1 else torch.cat([part[:] for part in parts])
            for name, value in feature_scales(columns).items():
                self.get_buffer(name).data = value.to(self.mean)
        with self.evaluating(), torch.no_grad():
            for layer, summary in self._summaries(self.encode(rows[0][:2])):
                if not layer.label_weight.any():
                    layer.label_weight.data = summary.new_zeros(self.n_classes, summary.shape[1])
        if min(self.widths) < 3:
            raise ValueError("each block needs at least three units; a stack has no output layer")
        self.adopt_scale(columns, {})
        self.layout = reduce(Layout.including, rows[1:], Layout.of(batches[0], rows[0]))

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        """Take the sizes that the first rows would have given from the saved tensors."""
        for name, tensor in (*self.named_buffers(), *self.named_parameters()):
            if not nn.parameter.is_lazy(tensor) and not tensor.numel() and prefix + name in state:
                tensor.data = tensor.new_zeros(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *rest)

    # The passes.

    def _summaries(self, x: Tensor) -> Iterator[tuple[StackLayer, Tensor]]:
        """`summaries` in the recipe's precision, naming any block that fails."""
        steps, lower = summaries(self.layers, x), self.dtype == torch.bfloat16
        for number in range(1, len(self.layers) + 1):
            try:
                with torch.autocast(x.device.type, torch.bfloat16) if lower else nullcontext():
                    layer, summary = next(steps)
            except torch.OutOfMemoryError:
                raise
            except (RuntimeError, IndexError, TypeError, AttributeError) as error:
                raise ValueError(
                    f"block {number} failed on a batch that began as {tuple(x.shape)}; it must "
                    f"return one tensor, of shape (rows, units, ...). If it needs its input as "
                    f"you gave it, use STACK.but(standardize=False). The error was: {error}"
                ) from error
            if self.layout and layer.label_weight.shape[1] != summary.shape[1]:
                raise ValueError(f"block {number} gives other units for {tuple(x.shape)}")
            yield layer, summary

    def each_features(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each layer's summary of raw examples. No label has touched it."""
        if not self.widths[0]:
            raise ValueError("this stack has seen no data; call fit first")
        return (summary for _, summary in self._summaries(self.encode(x)))

    def each_goodness(self, x: Tensor) -> Iterator[Tensor]:
        return map(StackLayer.goodness, self.layers, self.each_features(x))

    def measure(self, x: Tensor, labels: Tensor) -> Iterator[Report]:
        """Yield each layer's loss on a batch that has been encoded."""
        if len(x) == 1:  # batch normalisation refuses a lone row
            x, labels = torch.cat([x, x]), labels.repeat(2)
        return (layer.measure(summary, labels) for layer, summary in self._summaries(x))

    # Training.

    def _lessons(self, data: Sequence[Rows] | Stream, recipe: StackRecipe) -> Iterator[Lesson]:
        def prepare(x: Tensor, y: Tensor) -> list[Tensor]:
            return [self.encode(x[:]), y.to(self.device)]

        stage = Stage("training", list(self.layers), data, self.measure, prepare)
        yield stage, recipe, self.predict

    def lessons(self, x: Rows, y: Tensor, recipe: StackRecipe) -> Iterator[Lesson]:
        return self._lessons([x, y], recipe)

    def fit(
        self,
        x: Any,
        y: Data | None = None,
        progress: bool = True,
        *,
        epochs: int | None = None,
        validation: Iterable | None = None,
        patience: int | None = None,
    ) -> Self:
        """As `FFNetwork.fit`; but with no `y`, `x` is an iterable of (x, y) batches.

        A `DataLoader` or a list is read once each epoch. A generator is read just once.
        """
        if y is not None:
            return super().fit(
                x, y, progress, epochs=epochs, validation=validation, patience=patience
            )
        stream = Stream(x, self.check_labelled)  # type: ignore[arg-type]
        count_epochs(self.recipe.but(epochs=epochs or self.recipe.epochs), stream)  # before reading
        first = stream.peek(1 if self.layout else CALIBRATION_ROWS)
        checked = [self.check_labelled(*pair) for pair in first]
        sizes = STACK.batch_size, len(checked[0][1])
        self.recipe.require("batch_size", self.recipe.batch_size in sizes, "that of the batches")
        stream.check = self._check_training_batch  # type: ignore[assignment]
        calibrate = partial(self._calibrate, [examples for examples, _ in first])
        self.study(
            partial(self._lessons, stream), calibrate, progress, epochs, validation, patience
        )
        self.warn_if_worse_than_chance(checked)
        return self
