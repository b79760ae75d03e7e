"""Networks that the package builds from a recipe's `widths`, and that read flat rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from .classifier import Classifier
from .data.checks import (
    Data,
    Rows,
    as_features,
    as_training_set,
    check_image_layout,
    check_not_series,
)
from .data.images import jitter
from .data.layout import Layout
from .engine.chunks import chunk_rows
from .engine.stages import Stage
from .layers import Learner
from .scaling import feature_scales, shared_scale
from .settings import FFSettings, Settings
from .step import Report

S = TypeVar("S", bound=Settings)


class RowClassifier(Classifier[S]):
    """A classifier whose examples all have `n_features` numbers. Images are flattened."""

    fixed: ClassVar[tuple[str, ...]] = "widths", "centre", "scale"
    reads_images: ClassVar[bool] = False
    replayable: ClassVar[bool] = False  # see `Stage`; each class must promise it for itself

    def __init__(self, n_features: int, n_classes: int, recipe: S) -> None:
        super().__init__(n_features, n_classes, recipe, each_feature=recipe.scale == "feature")

    @classmethod
    def for_data(cls, x: Data, y: Data, recipe: S) -> tuple[Self, Data | Rows]:
        """Return a new network of the right size for a training set, and the `x` to fit it on."""
        rows, _, n_classes = as_training_set(x, y)
        return cls(rows.shape[1], n_classes, recipe), x

    def untrained(self, recipe: S) -> Self:
        return type(self)(self.n_features, self.n_classes, recipe)

    @property
    def values_per_row(self) -> int:
        return max(self.n_classes * max(self.recipe.widths), self.n_features // 8)

    @property
    def _positions_matter(self) -> bool:
        augment = self.recipe.augment
        return self.reads_images or bool(augment and partial(augment).func is jitter)

    def calibrate(self, x: Data | Rows) -> None:
        self.forget_data()
        rows, recipe = self.check(x), self.recipe
        if self._positions_matter and len(np.shape(x)) == 2:  # type: ignore[arg-type]
            check_not_series(rows)
        if recipe.scale == "feature":
            self.adopt_scale(rows, feature_scales(rows))
        else:
            self.adopt_scale(rows, shared_scale(rows, one_mean=recipe.centre == "global"))
        self.layout = Layout.of(x, rows)

    def check(self, x: Data | Rows) -> Rows:
        rows = as_features(self.layout.reorder(x) if self.layout else x)
        if rows.shape[1] != self.n_features:
            raise ValueError(f"x has {rows.shape[1]} features; the network takes {self.n_features}")
        if self._positions_matter:
            check_image_layout(x, self.n_features)
        self.check_scale(rows)
        if self.layout:
            self.layout.check_shape(x)
        return rows

    def working(self, x: Tensor) -> Tensor:
        """Standardise raw rows, in the precision of the matrix products."""
        return self.standardize(x).to(self.dtype)

    def normalized(self, x: Tensor) -> Tensor:
        """`working`, for a first layer that takes a direction like any other."""
        assert isinstance(self.recipe, FFSettings)
        return self.recipe.normalize(self.standardize(x)).to(self.dtype)

    def stage(
        self,
        learners: Sequence[Learner],
        data: Sequence[Rows],
        encode: Callable[[Tensor], Any],
        measure: Callable[..., Iterable[Report]],
        afresh: bool = False,
    ) -> Stage:
        """Return a stage whose batches are `encode` of the raw rows, then the rest of `data`.

        Rows are encoded once, unless they are sparse, augmented, or wanted `afresh`.
        """
        x, rest = data[0], [each.to(self.device) for each in data[1:]]

        def prepare(rows: Tensor, *others: Tensor) -> list[Tensor]:
            encoded = encode(rows)
            return [*(encoded if isinstance(encoded, tuple) else [encoded]), *others]

        replay = isinstance(x, Tensor) and vars(type(self)).get("replayable", False)
        make = partial(Stage, "training", learners, measure=measure, replayable=replay)
        units = max(self.recipe.widths)
        if not isinstance(x, Tensor) or self.recipe.augment or afresh:
            return make([x.to(self.mean), *rest], prepare=prepare, units=units)
        chunks = map(prepare, x.split(chunk_rows(self.device, self.n_features)))
        return make([*map(torch.cat, zip(*chunks, strict=True)), *rest], units=units)
