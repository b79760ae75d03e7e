"""MNIST, which ships with the package, and the validation split."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Dataset(NamedTuple):
    """Rows to learn from, and rows held out to measure the error."""

    train_x: Tensor
    train_y: Tensor
    test_x: Tensor
    test_y: Tensor

    def for_validation(self) -> "Dataset":
        """Hold out the last sixth of the training rows in place of the test set.

        For MNIST that is 50,000 and 10,000 images. Choose settings on this split.
        """
        cut = len(self.train_x) * 5 // 6
        x, y = self.train_x, self.train_y
        return Dataset(x[:cut], y[:cut], x[cut:], y[cut:])


def _read_idx(name: str, header_bytes: int) -> Tensor:
    raw = gzip.decompress((Path(__file__).parent / "mnist" / f"{name}-ubyte.gz").read_bytes())
    return torch.tensor(np.frombuffer(raw, dtype=np.uint8, offset=header_bytes))


def load_mnist() -> Dataset:
    """Return 60,000 + 10,000 digits as rows of 784 pixels in [0, 1], with labels 0 to 9."""
    parts = []
    for split in ("train", "t10k"):
        parts.append(_read_idx(f"{split}-images-idx3", 16).view(-1, 784).float().div_(255))
        parts.append(_read_idx(f"{split}-labels-idx1", 8).long())
    return Dataset(*parts)


DATASETS = {"mnist": load_mnist}
