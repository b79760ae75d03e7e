"""What the training data looked like, so that a changed input is put right or refused."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .checks import Rows, sample_rows

RESCALED = 16  # times too large or too small; bytes and fractions differ by 255
ENOUGH_VALUES = 32  # fewer may just be an unusual row


def _sizes(rows: Rows) -> Tensor:
    """The absolute values in a sample of the rows: (rows, values)."""
    return sample_rows(rows).flatten(1).float().abs()


def _axes(x: Any) -> tuple[int, ...]:
    """One example's shape, without the axes of length 1."""
    return tuple(int(n) for n in np.shape(x)[1:] if n > 1)


class Layout(NamedTuple):
    """One example's shape, any names of columns, and the lowest and highest peaks of examples."""

    shape: tuple[int, ...]
    columns: tuple[str, ...]
    quietest: float
    loudest: float

    @classmethod
    def of(cls, x: Any, rows: Rows) -> "Layout":
        """Describe the caller's `x`, whose checked form is `rows`."""
        columns, peaks = tuple(map(str, getattr(x, "columns", ()))), _sizes(rows).amax(1)
        quietest = peaks.where(peaks > 0, torch.inf).min()
        return cls(_axes(x), columns, float(quietest), float(peaks.max()))

    def including(self, rows: Rows) -> "Layout":
        """Take in one more batch of training data."""
        more = Layout.of(rows, rows)
        quietest, loudest = min(self.quietest, more.quietest), max(self.loudest, more.loudest)
        return self._replace(quietest=quietest, loudest=loudest)

    def reorder(self, x: Any) -> Any:
        """Put a table's columns in the training order."""
        given = tuple(map(str, getattr(x, "columns", ())))
        if not (given and self.columns) or given == self.columns:
            return x
        place = {name: n for n, name in enumerate(given)}
        if len(place) < len(given) or sorted(given) != sorted(self.columns):
            odd = sorted(set(given) ^ set(self.columns))[:5] or "repeated names"
            raise ValueError(f"x's columns are not those of the training data; look at {odd}")
        return x[[x.columns[place[name]] for name in self.columns]]

    def check_shape(self, x: Any) -> None:
        """Refuse examples that would flatten into another order. Flat rows are taken on trust."""
        shape = _axes(x)
        colours_last = len(shape) == 3 and shape[2] <= 4 < shape[0]
        if len(shape) > 1 and shape != self.shape and (len(self.shape) > 1 or colours_last):
            raise ValueError(
                f"x's examples have shape {shape}, but the training data's had {self.shape}; "
                "arrange them in the same way (images usually have their channels first)"
            )

    def check_scale(self, rows: Rows) -> None:
        """Refuse values that are all far larger, or all far smaller, than those in training."""
        sizes = _sizes(rows)
        sizes = sizes[sizes > 0]
        if len(sizes) < ENOUGH_VALUES or not self.loudest:
            return
        if sizes.median() > RESCALED * self.loudest or sizes.max() < self.quietest / RESCALED:
            raise ValueError(
                f"x is on another scale: its values reach {sizes.max():.3g}, but the training "
                f"data's reached {self.loudest:.3g}; scale it in the same way (bytes are 255 "
                "times fractions)"
            )
