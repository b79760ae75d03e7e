"""Turn the caller's data into tensors, or say what is wrong with it. Nothing is modified."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader

from .images import as_images, image_shape

Data = Tensor | ArrayLike

MAX_CLASSES = 1000  # prediction tries every label, so its cost grows with this
FEW_CLASSES = 20  # up to this many, some may be missing from the training set


class SparseRows:
    """A SciPy sparse matrix that acts as a tensor, making dense only the rows asked for."""

    device = torch.device("cpu")

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind == "c":
            raise ValueError("a sparse x must be real, with some rows and some features")
        self.matrix = matrix.tocsr().astype(np.result_type(matrix.dtype, np.float32), copy=False)
        self.shape, self.dtype = self.matrix.shape, self[:1].dtype
        if not (abs(self.matrix.data) <= np.finfo(np.float32).max).all():
            raise ValueError("x must be finite in float32, but it holds NaN or infinity")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Tensor:
        return torch.from_numpy(self.matrix[rows].toarray())

    def index_select(self, _dim: int, rows: Tensor) -> Tensor:
        return self[rows.cpu().numpy()]

    def to(self, *_: object) -> Self:
        return self  # it stays on the CPU, and each batch is moved as it is encoded


Rows = Tensor | SparseRows


STRING_ADVICE = {
    "x": "use the text recipe with `train`, or make rows with `Vocabulary.learn`",
    "y": "number the classes with numpy.unique(y, return_inverse=True)",
}


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Say which file a complaint is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def holds_strings(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 1
    return is_list and isinstance(next(iter(data), None), str)


def _as_numbers(data: Data, name: str) -> Tensor:
    if isinstance(data, Tensor):
        tensor = data.detach()
    else:
        problem = f"{name} must be a rectangular array of numbers"
        if isinstance(data, DataLoader | Iterator):
            raise ValueError(f"{problem}; to learn from batches, use `Stack(...).fit(batches)`")
        if holds_strings(data):
            raise ValueError(f"{problem}; for strings, {STRING_ADVICE[name]}")
        try:
            # torch can share only memory that is writeable and in order.
            array = np.require(data, requirements=["C", "W", "E"])
            # A DataFrame whose columns have different types arrives as objects.
            tensor = torch.from_numpy(array.astype(float) if array.dtype == object else array)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{problem} ({error})") from error
    if tensor.is_complex() or tensor.layout != torch.strided:
        raise ValueError(f"{name} must be a dense array of real numbers")
    return tensor.to(torch.uint8) if tensor.dtype == torch.bool else tensor


def as_examples(x: Data | Rows) -> Rows:
    """Return `x` with one example in each row, in its own shape and dtype."""
    if isinstance(x, SparseRows):
        return x
    if hasattr(x, "tocsr"):
        return SparseRows(x)
    x = _as_numbers(x, "x")
    if x.shape[:1] == (0,):
        raise ValueError("x has no rows")
    if x.ndim < 2 or x.numel() == 0:
        raise ValueError(f"x must have shape (rows, features), not {tuple(x.shape)}")
    # The extremes reveal NaN and infinity without making a copy of x.
    if x.is_floating_point() and not torch.stack([x.amin(), x.amax()]).float().isfinite().all():
        x = x.flatten(1)
        row, column = (~x.float().isfinite()).nonzero()[0].tolist()
        value = x[row, column].item()
        raise ValueError(f"x must be finite in float32, but row {row}, column {column} is {value}")
    return x


def as_features(x: Data | Rows) -> Rows:
    """Return `x` as (rows, features). Images are flattened."""
    x = as_examples(x)
    if isinstance(x, SparseRows):
        return x
    return x.flatten(1).double() if x.dtype == torch.int64 and x.is_cpu else x.flatten(1)


def sample_rows(x: Rows) -> Tensor:
    """Some rows, on the CPU: enough to see what kind of data this is, and always the same ones."""
    count = max(8, 2**17 // x[:1].numel())
    if len(x) <= count:
        return x[:].cpu()
    rows = torch.randint(len(x), (count,), generator=torch.Generator().manual_seed(0))
    return x.index_select(0, rows.to(x.device)).cpu()


def check_image_layout(x: Any, n_features: int) -> None:
    """Refuse images that would be scrambled if their rows were read as square planes."""
    shape, wanted = tuple(np.shape(x)[1:]), image_shape(n_features)
    if len(shape) > 1 and [n for n in shape if n > 1] != [n for n in wanted if n > 1]:
        raise ValueError(
            f"images must be square, with 1 or 3 channels first, not of shape {shape}; "
            "for other shapes, use `Stack`"
        )


def check_not_series(rows: Rows) -> None:
    """Refuse flat rows that only happen to have the length of a square image.

    In an image, a pixel is much like the one below it. In a series cut into lines, it is more
    like its neighbour in time, and the value below is no more alike than those around that.
    """
    images = as_images(sample_rows(rows).float())
    flat, side = images.flatten(2), images.shape[-1]
    if side < 6:
        return
    along, *near_below, below = (
        (flat[..., lag:] - flat[..., :-lag]).square().mean()
        for lag in (1, side - 2, side + 2, side)
    )
    if 1.5 * along < below and 1.05 * below > min(near_below):
        raise ValueError(
            f"x's rows look like series, and not like images of {side} by {side}; use `Stack` "
            f"with nn.Conv1d, or if they are images, give them the shape {tuple(images.shape[1:])}"
        )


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


def count_classes(y: Tensor) -> int:
    """Return the number of classes, unless the labels look like codes or measurements."""
    counts = y.bincount()
    n_classes, used, lone = len(counts), int(counts.count_nonzero()), int((counts == 1).sum())
    if used == 1:
        raise ValueError(f"y has only one class ({int(y[0])}); training needs at least two")
    if n_classes > FEW_CLASSES and (lone > max(used / 4, 10) or used < 0.9 * n_classes):
        raise ValueError(
            f"y would make {n_classes} classes, of which {n_classes - used} have no rows and "
            f"{lone} have one. If it holds codes, {STRING_ADVICE['y']}. If it holds "
            "measurements, group them into bands: Forward-Forward classifies"
        )
    return n_classes


def as_training_set(x: Data | Rows, y: Data) -> tuple[Rows, Tensor, int]:
    """Return the features, the labels and the number of classes."""
    x = as_features(x)
    y = as_labels(y, len(x))
    return x, y, count_classes(y)
