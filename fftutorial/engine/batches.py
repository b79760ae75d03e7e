"""Where a stage's batches come from: rows in memory, or a stream.

Each source yields an epoch's batches, and turns a batch into chunks of tensors.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from ..data.checks import Rows
from .chunks import chunk_rows

MAX_CHUNK_VALUES = 2**26  # of input; it bounds how much of a sparse matrix is ever dense

Batch = Sequence[Tensor]


class Shuffled:
    """Rows in memory, in a fresh order each epoch. A batch is a tensor of row numbers."""

    single_use = False

    def __init__(
        self, data: Sequence[Rows], size: int | None, units: int, device: torch.device, copy: bool
    ) -> None:
        """`copy` asks for rows that may be changed, even when a batch is all of them."""
        self.data, self.device, self.n_rows = data, device, len(data[0])
        self.size = min(size or self.n_rows, self.n_rows)
        self.count: int | None = math.ceil(self.n_rows / self.size)
        fit_in_memory = math.ceil(MAX_CHUNK_VALUES / math.prod(data[0].shape[1:]))
        self.chunk = min(self.size, chunk_rows(device, 2 * units), fit_in_memory)
        self.in_order = self.size == self.n_rows and not copy

    def __iter__(self) -> Iterator[Tensor]:
        order = torch.arange if self.in_order else torch.randperm
        return iter(order(self.n_rows, device=self.device).split(self.size))

    def sample(self) -> Batch:
        return next(self.chunks(torch.arange(self.chunk, device=self.device)))

    def rows_in(self, rows: Tensor) -> int:
        return len(rows)

    def chunks(self, rows: Tensor) -> Iterator[Batch]:
        for start in range(0, len(rows), self.chunk):
            part = slice(start, start + self.chunk)
            yield [
                x[part] if self.in_order else x.index_select(0, rows[part].to(x.device))
                for x in self.data
            ]


class Stream:
    """The caller's own (x, y) batches. Each is checked as it comes, and none is kept.

    Attributes:
        count: Batches in an epoch, or None while that is unknown.
        single_use: Whether there can be only one epoch, as with a generator.
    """

    def __init__(self, batches: Iterable, check: Callable[[Any, Any], Batch]) -> None:
        if hasattr(batches, "shape") or not hasattr(batches, "__iter__"):
            raise ValueError("give both x and y, or batches of them such as a DataLoader yields")
        self.batches, self.check, self.single_use = batches, check, isinstance(batches, Iterator)
        self.count: int | None = None
        with suppress(TypeError):  # even a DataLoader may not know its length
            self.count = len(batches)  # type: ignore[arg-type]
        self._begun: Iterator | None = None

    def peek(self, rows: int) -> list[Sequence]:
        """Return the first batches, unchecked, up to about `rows` rows. The epoch keeps them."""
        pairs, first = self._pairs(), []
        while rows > 0 and (pair := next(pairs, None)):
            first.append(pair)
            rows -= len(self.check(*pair)[0])
        self._begun = chain(first, pairs)
        return first

    def _pairs(self) -> Iterator[Sequence]:
        begun, self._begun, count = self._begun, None, 0
        for pair in begun or self.batches:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError(
                    f"each batch must be a pair (x, y), not a {type(pair).__name__}; "
                    "data that is not in batches goes as two arguments, x and y"
                )
            count += 1
            yield pair
        if not count:
            raise ValueError("there are no batches; a generator can be read only once")
        self.count = count

    def __iter__(self) -> Iterator[Batch]:
        return (self.check(*pair) for pair in self._pairs())

    def sample(self) -> Batch:
        return self.check(*self.peek(1)[0])

    def rows_in(self, batch: Batch) -> int:
        return len(batch[0])

    def chunks(self, batch: Batch) -> Iterator[Batch]:
        yield batch
