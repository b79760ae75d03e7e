"""Choosing the wrong label that turns a row into negative data (chapters 4 and 7)."""

import torch
from torch import Tensor


def shuffled_labels(labels: Tensor) -> Tensor:
    """Shuffle the labels, as the classic recipe does. About one in `n_classes` stays right."""
    return labels[torch.randperm(len(labels), device=labels.device)]


def random_wrong_labels(labels: Tensor, n_classes: int) -> Tensor:
    """Pick evenly among the wrong labels."""
    return (labels + torch.randint_like(labels, 1, n_classes)) % n_classes


def hard_wrong_labels(labels: Tensor, goodness: Tensor, sharpness: float = 4.0) -> Tensor:
    """Draw a wrong label from softmax(sharpness * goodness), so favouring the tempting ones.

    `goodness` has shape (rows, classes).
    """
    # The largest score after adding Gumbel noise is a draw from the softmax. This form cannot
    # underflow when the true label is far ahead, and never waits for the device.
    gumbel = -torch.rand_like(goodness).clamp_min_(1e-20).log_().neg_().log_()
    scores = gumbel.add_(goodness, alpha=sharpness)
    return scores.scatter_(1, labels.unsqueeze(1), -torch.inf).argmax(1)
