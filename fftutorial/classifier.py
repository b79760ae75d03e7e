"""What every kind of network has in common: standardising, checking and chunking rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from .data.checks import Data, Rows, as_features, as_labels, check_image_layout
from .data.images import jitter
from .engine.device import choose_dtype, seeded
from .settings import Settings

R = TypeVar("R", bound=Settings)


def chunk_rows(device: torch.device, values_per_row: int) -> int:
    """How many rows to work on at once: what fits a CPU's cache, or keeps a GPU busy."""
    return max(1, (2**21 if device.type == "cpu" else 2**24) // values_per_row)


def map_chunks(function: Callable[[Tensor], Tensor], x: Rows, rows: int) -> Tensor:
    """Apply `function` to `rows` rows at a time, with no graph and one output buffer."""
    with torch.no_grad():
        first = function(x[:rows])
        output = first.new_empty(len(x), *first.shape[1:])
        output[:rows] = first
        for start in range(rows, len(x), rows):
            output[start : start + rows] = function(x[start : start + rows])
    return output


class Classifier(nn.Module, Generic[R]):
    """Standardises rows as the training set was, and predicts the class with the top score.

    Attributes:
        history: After training, a tensor of shape (learners, epochs) for each name: "loss",
            and for Forward-Forward the mean "positive" and "negative" goodness.
    """

    reads_images: ClassVar[bool] = False
    mean: Tensor
    deviation: Tensor
    maximum: Tensor

    def __init__(self, n_features: int, n_classes: int, recipe: R) -> None:
        super().__init__()
        self.n_features, self.n_classes, self._recipe = n_features, n_classes, recipe
        self.history: dict[str, Tensor] = {}
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("deviation", torch.ones(()))
        self.register_buffer("maximum", torch.tensor(torch.inf))

    @property
    def recipe(self) -> R:
        """The settings. They are read-only, because each layer holds them too; see `but`."""
        return self._recipe

    def but(self, **changes: Any) -> Self:
        """Return a copy with the same weights, and some of the recipe's settings changed."""
        with seeded(0, torch.device("cpu")):  # spare the caller's random numbers
            copy = type(self)(self.n_features, self.n_classes, self.recipe.but(**changes))
        copy.load_state_dict(self.state_dict())
        copy.history = self.history
        return copy.to(self.device)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.mean.device

    @property
    def dtype(self) -> torch.dtype:
        """The precision of the matrix products on this device."""
        return choose_dtype(self.device, self.recipe.precision)

    @property
    def values_per_row(self) -> int:
        """Roughly how many numbers a row fills as it is classified. It sets the size of a chunk."""
        return max(self.n_classes * max(self.recipe.widths), self.n_features // 8)

    def calibrate(self, x: Rows) -> None:
        """Measure the mean and deviation of the training rows, once and for all."""
        size = chunk_rows(x.device, self.n_features)
        sums, maxima = [], []
        for start in range(0, len(x), size):
            chunk = x[start : start + size].float()
            sums.append(chunk.sum(0))
            maxima.append(chunk.max())
            if len(sums) == 256:  # or wide sparse rows would leave as much behind as dense ones
                sums = [torch.stack(sums).sum(0)]
        mean = torch.stack(sums).sum(0) / len(x)
        if self.recipe.centre == "global":
            mean = mean.mean()
        lengths = map_chunks(lambda rows: vector_norm(rows.float() - mean, dim=1), x, size)
        deviation = vector_norm(lengths) / (len(x) * self.n_features) ** 0.5
        if not 0 < deviation < torch.inf:
            raise ValueError("x cannot be standardised: its values are constant, or too large")
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)
        self.maximum.copy_(torch.stack(maxima).max())

    def standardize(self, x: Tensor) -> Tensor:
        """Centre and scale raw rows, as float32 on this network's device."""
        return (x.to(self.device, torch.float32) - self.mean).div_(self.deviation)

    def working(self, x: Tensor) -> Tensor:
        """Standardise raw rows, in the precision of the matrix products."""
        return self.standardize(x).to(self.dtype)

    def resident(self, x: Rows) -> Rows:
        """Raw rows on the device, no wider than float32, since Apple's GPUs have no float64."""
        return (x[:].float() if x.dtype == torch.float64 else x).to(self.device)

    def augmented(self, x: Tensor) -> Tensor:
        """A batch of raw training rows, as float32, and varied if the recipe says so."""
        x = x.to(self.device, torch.float32)
        return self.recipe.augment(x) if self.recipe.augment else x

    def training_rows(
        self, x: Rows, y: Tensor, encode: Callable[[Tensor], Sequence[Tensor]]
    ) -> tuple[list[Rows], Callable[..., Sequence[Tensor]] | None]:
        """Return a stage's `data` and `prepare`, such that each batch is `[*encode(x), y]`.

        Rows are encoded once, unless they are sparse or must be augmented afresh.
        """
        y = y.to(self.device)
        if isinstance(x, Tensor) and not self.recipe.augment:
            encoded = [encode(rows) for rows in x.split(chunk_rows(self.device, self.n_features))]
            return [*(torch.cat(parts) for parts in zip(*encoded, strict=True)), y], None

        def prepare(rows: Tensor, *rest: Tensor) -> list[Tensor]:
            return [*encode(self.augmented(rows)), *rest]

        return [self.resident(x), y], prepare

    def replayable(self, x: Rows) -> bool:
        """Whether a stage on `x` may be replayed. A subclass of the caller's could do anything."""
        return torch.is_tensor(x) and type(self).__module__.startswith("fftutorial.")

    def check_layout(self, x: Data) -> None:
        """If pixel positions matter, refuse images whose rows would be read wrongly."""
        augment = self.recipe.augment
        if self.reads_images or (augment and partial(augment).func is jitter):
            check_image_layout(x, self.n_features)

    def check(self, x: Data) -> Rows:
        """Return the caller's data as rows that this network can read, or say why not."""
        rows = as_features(x)
        if rows.shape[1] != self.n_features:
            raise ValueError(f"x has {rows.shape[1]} features; the network takes {self.n_features}")
        self.check_layout(x)
        if rows.dtype == torch.uint8 and self.maximum <= 1 and rows[:].max() > 1:
            raise ValueError("x holds bytes, but training values were at most 1: divide x by 255")
        return rows

    def map_rows(self, function: Callable[[Tensor], Tensor], x: Data) -> Tensor:
        """Check the caller's rows, apply `function` in chunks, and answer on their device."""
        rows, size = self.check(x), chunk_rows(self.device, self.values_per_row)
        return map_chunks(function, rows, size).to(rows.device)

    def predict(self, x: Data) -> Tensor:
        """Return a label for each row."""
        return self.map_rows(lambda rows: self(rows).argmax(1), x)

    def error_rate(self, x: Data, y: Data) -> float:
        """Return the fraction of rows that `predict` gets wrong."""
        predicted = self.predict(x)
        y = as_labels(y, len(predicted), self.n_classes).to(predicted.device)
        return int((predicted != y).sum()) / len(y)


class GoodnessClassifier(Classifier[R]):
    """A network in which every layer has a goodness for every label, and so can vote."""

    def each_goodness(self, x: Tensor) -> Iterator[Tensor]:
        """Yield each layer's goodness (rows, classes) for raw rows, as it is asked for."""
        raise NotImplementedError

    @property
    def voters(self) -> Sequence[int]:
        """The layers whose goodness is added up to predict."""
        return range(len(self.recipe.widths))

    def choose_layers(self, layers: Sequence[int] | None) -> Sequence[int]:
        """Check a choice of layers, which count from 0. None means the `voters`."""
        every = range(len(self.recipe.widths))
        if layers is not None and not (len(layers) and set(layers) <= set(every)):
            raise ValueError(f"layers must be some of {list(every)}, not {layers}")
        return self.voters if layers is None else layers

    def _goodness(self, x: Tensor, layers: Sequence[int]) -> Tensor:
        # Layers above the highest one wanted are never computed.
        goodness = list(islice(self.each_goodness(x), max(layers) + 1))
        return torch.stack([goodness[layer] for layer in layers], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        """Return each label's goodness, summed over the voting layers: (rows, classes)."""
        return self._goodness(x, self.voters).sum(-1)

    def goodness(self, x: Data) -> Tensor:
        """Return the goodness for every row, label and layer: (rows, classes, layers)."""
        return self.map_rows(lambda rows: self._goodness(rows, range(len(self.recipe.widths))), x)

    def predict(self, x: Data, layers: Sequence[int] | None = None) -> Tensor:
        """Return the label with the most goodness in `layers` (from 0; by default the voters)."""
        chosen = self.choose_layers(layers)
        return self.map_rows(lambda rows: self._goodness(rows, chosen).sum(-1).argmax(1), x)
