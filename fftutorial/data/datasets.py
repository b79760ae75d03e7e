"""The data sets, and the validation split. Only MNIST ships with the package."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .downloads import cache_folder, fetch

SAMPLES = Path(__file__).parents[1] / "samples"  # small files that chapters read

CIFAR_SPLITS = {"train": 50_000, "test": 10_000}
IMDB_SPLIT = 25_000
IMDB_ARCHIVE = {
    "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz": (
        "7c2ac02c03563afcf9b574c7e56c153a"
    )
}


class Dataset(NamedTuple):
    """Rows to learn from, and rows held out to measure the error."""

    train_x: Any  # a tensor, or a list of strings
    train_y: Tensor
    test_x: Any
    test_y: Tensor

    def for_validation(self) -> "Dataset":
        """Hold out the last sixth of the training rows in place of the test set.

        For MNIST that is 50,000 and 10,000 images. Choose settings on this split.
        """
        cut = len(self.train_x) * 5 // 6
        x, y = self.train_x, self.train_y
        return Dataset(x[:cut], y[:cut], x[cut:], y[cut:])


def _read_idx(name: str, header_bytes: int) -> Tensor:
    raw = gzip.decompress((Path(__file__).parents[1] / "mnist" / f"{name}-ubyte.gz").read_bytes())
    return torch.tensor(np.frombuffer(raw, dtype=np.uint8, offset=header_bytes))


def load_mnist() -> Dataset:
    """Return 60,000 + 10,000 digits as rows of 784 pixels in [0, 1], with labels 0 to 9."""
    parts = []
    for split in ("train", "t10k"):
        parts.append(_read_idx(f"{split}-images-idx3", 16).view(-1, 784).float().div_(255))
        parts.append(_read_idx(f"{split}-labels-idx1", 8).long())
    return Dataset(*parts)


def _as_rows(images: Tensor) -> Tensor:
    return images.flatten(1).float().div_(255)


def load_fashion_mnist() -> Dataset:
    """Return 60,000 + 10,000 pictures of clothes, laid out as MNIST is. Downloads 31 MB once."""
    from torchvision.datasets import FashionMNIST  # slow to import

    archives = {FashionMNIST.mirrors[0] + name: md5 for name, md5 in FashionMNIST.resources}
    folder = fetch("FashionMNIST", archives, unpack_into="FashionMNIST/raw")
    with _reading(folder):
        train, test = (FashionMNIST(folder.parent, train=flag) for flag in (True, False))
    return Dataset(_as_rows(train.data), train.targets, _as_rows(test.data), test.targets)


def cifar10_folder() -> Path | None:
    """The folder of images that `load_cifar10` will read, or None if it will read the original."""
    cache = cache_folder()
    has_original = any(cache.glob("cifar-10-*"))  # the archive, or what it unpacks to
    return cache / "cifar10" if (cache / "cifar10/train").is_dir() and not has_original else None


def load_cifar10() -> Dataset:
    """Return 50,000 + 10,000 colour images as rows of 3 x 32 x 32 values in [0, 1].

    It downloads 170 MB once. If the cache has no original but has a folder of images,
    `cifar10/{train,test}/CLASS/*`, that is read, and a printed line says so.
    """
    from torchvision.datasets import CIFAR10, ImageFolder

    parts = []
    if folder := cifar10_folder():
        print("CIFAR-10 comes from a folder of images, not from the original.")
        for split, count in CIFAR_SPLITS.items():
            with _reading(folder):
                images = ImageFolder(folder / split, transform=np.array)
                _require_count(images.samples, count)
                labels = torch.tensor(images.targets)
                order = _alternate(labels)
                pixels = np.stack([images[n][0] for n in order.tolist()])
            parts += [_as_rows(torch.from_numpy(pixels).movedim(3, 1)), labels[order]]
        return Dataset(*parts)
    folder = fetch(CIFAR10.base_folder, {CIFAR10.url: CIFAR10.tgz_md5})
    for flag in (True, False):
        with _reading(folder):
            split = CIFAR10(folder.parent, train=flag)
        parts += [_as_rows(torch.from_numpy(split.data).movedim(3, 1)), torch.tensor(split.targets)]
    return Dataset(*parts)


def load_imdb() -> Dataset:
    """Return 25,000 + 25,000 film reviews as strings; label 1 is praise. Downloads 84 MB once."""
    folder = fetch("aclImdb", IMDB_ARCHIVE)
    parts: list[Any] = []
    for split in ("train", "test"):
        with _reading(folder):
            files = [*(folder / split).glob("neg/*.txt"), *(folder / split).glob("pos/*.txt")]
            _require_count(files, IMDB_SPLIT)
            # A film's reviews are numbered together, so this order keeps most of the validation
            # split's films out of the rest, as the test set's are.
            files.sort(key=lambda file: (int(file.stem.split("_")[0]), file.parent.name))
            texts = [file.read_text(encoding="utf-8").replace("<br />", " ") for file in files]
        parts += [texts, torch.tensor([int(file.parent.name == "pos") for file in files])]
    return Dataset(*parts)


def _alternate(labels: Tensor) -> Tensor:
    """An order in which sorted labels take turns, so that any slice has every class."""
    return (torch.arange(len(labels)) - torch.searchsorted(labels, labels)).argsort(stable=True)


def _require_count(files: list, count: int) -> None:
    if len(files) != count:
        raise ValueError(f"a split has {len(files):,} files, not {count:,}")


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        advice = "mend it, or move it away to have the data fetched"
        raise ValueError(f"{folder} is incomplete or damaged ({error}); {advice}") from error


DATASETS = {
    "mnist": load_mnist,
    "fashion-mnist": load_fashion_mnist,
    "cifar10": load_cifar10,
    "imdb": load_imdb,
}
