"""Working on a few rows at a time, which spares the cache and bounds the memory (chapter 8)."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..data.checks import Rows


def chunk_rows(device: torch.device, values_per_row: int) -> int:
    """How many rows to work on at once: what fits a CPU's cache, or keeps a GPU busy."""
    return max(1, (2**21 if device.type == "cpu" else 2**24) // int(values_per_row))


def map_chunks(function: Callable[[Tensor], Tensor], x: Rows, rows: int) -> Tensor:
    """Apply `function` to `rows` rows at a time, with no graph and one output buffer."""
    with torch.no_grad():
        first = function(x[:rows])
        output = first.new_empty(len(x), *first.shape[1:])
        output[:rows] = first
        for start in range(rows, len(x), rows):
            output[start : start + rows] = function(x[start : start + rows])
    return output
