"""Turn the caller's data into tensors, or say what is wrong with it. Nothing is modified."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Data = Tensor | ArrayLike

MAX_CLASSES = 1000  # prediction tries every label, so its cost grows with this


def _as_numbers(data: Data, name: str) -> Tensor:
    if isinstance(data, Tensor):
        tensor = data.detach()
    else:
        try:
            # torch can share only memory that is writeable and in order.
            tensor = torch.from_numpy(np.require(data, requirements=["C", "W", "E"]))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if tensor.is_complex() or tensor.layout != torch.strided:
        raise ValueError(f"{name} must be a dense array of real numbers")
    return tensor


def as_features(x: Data) -> Tensor:
    """Return `x` as (rows, features), in its own dtype. Images are flattened."""
    x = _as_numbers(x, "x")
    if x.shape[:1] == (0,):
        raise ValueError("x has no rows")
    if x.ndim < 2 or x.numel() == 0:
        raise ValueError(f"x must have shape (rows, features), not {tuple(x.shape)}")
    x = x.flatten(1)
    # The extremes reveal NaN and infinity without making a copy of x.
    if x.is_floating_point() and not torch.stack([x.amin(), x.amax()]).float().isfinite().all():
        row, column = (~x.float().isfinite()).nonzero()[0].tolist()
        value = x[row, column].item()
        raise ValueError(f"x must be finite in float32, but row {row}, column {column} is {value}")
    return x


def as_labels(y: Data, n_rows: int, n_classes: int = MAX_CLASSES) -> Tensor:
    """Return `y` as one class number per row."""
    y = _as_numbers(y, "y")
    if y.ndim != 1:
        raise ValueError(f"y must hold one label per row, not have shape {tuple(y.shape)}")
    if len(y) != n_rows:
        raise ValueError(f"x has {n_rows} rows but y has {len(y)} labels")
    labels = y.long()
    wrong = (labels.to(y.dtype) != y) | (labels < 0) | (labels >= n_classes)
    if wrong.any():
        row = int(wrong.nonzero()[0])
        raise ValueError(
            f"labels must be whole numbers from 0 to {n_classes - 1}, "
            f"but row {row} has {y[row].item()}"
        )
    return labels


def as_training_set(x: Data, y: Data) -> tuple[Tensor, Tensor, int]:
    """Return the features, the labels and the number of classes."""
    x = as_features(x)
    y = as_labels(y, len(x))
    if y.min() == y.max():
        raise ValueError(f"y has only one class ({int(y[0])}); training needs at least two")
    return x, y, int(y.max()) + 1
