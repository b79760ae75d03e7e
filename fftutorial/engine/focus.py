"""Skipping the rows that are already known (chapter 8)."""

import math

import torch
from torch import Tensor

MIN_ROWS_PER_EPOCH = 6000  # on less data, `focus` would add much noise to save little time


def rows_in_focus(focus: float, n_rows: int) -> float:
    """The share of each batch to learn from, in a training set of `n_rows`."""
    return max(focus, MIN_ROWS_PER_EPOCH / n_rows)


def hard_rows(positive: Tensor, negative: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Draw `count` rows, favouring those whose negative rivals their positive, with weights.

    The weights undo the favouritism (importance sampling): on average, a weighted sum over the
    drawn rows is the mean over all rows. Without them, mislabelled rows would take over.
    """
    need = torch.sigmoid(negative - positive) + 1e-20  # the slope of the SymBa loss
    chance = 0.75 * need / need.sum() + 0.25 / len(need)  # later layers may need any row
    # Evenly spaced darts, thrown at the chances laid end to end.
    darts = (torch.arange(count, device=need.device) + torch.rand((), device=need.device)) / count
    rows = torch.searchsorted(chance.cumsum(0), darts).clamp_max_(len(need) - 1)
    return rows, 1 / (chance[rows] * (count * len(need)))


def focus_on(goodness: Tensor, both: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """`hard_rows` for a `share` of a batch, from goodness (classes, rows) and labels (2, rows)."""
    positive, negative = goodness.gather(0, both)
    return hard_rows(positive, negative, math.ceil(share * len(positive)))
