"""Losses: each maps the goodness of positives and of their negatives to one loss per pair."""

from torch import Tensor
from torch.nn.functional import softplus


def threshold_loss(positive: Tensor, negative: Tensor, threshold: float = 2.0) -> Tensor:
    """Push positives above the threshold and negatives below it.

    This is the cross-entropy of p(positive) = sigmoid(goodness - threshold), equation 1.
    """
    # softplus(z) is log(1 + exp(z)) without the overflow above z = 88.7.
    return (softplus(threshold - positive) + softplus(negative - threshold)) / 2


def symba_loss(
    positive: Tensor, negative: Tensor, scale: float = 1.0, smoothing: float = 0.0
) -> Tensor:
    """Push each positive above its own negative, with no threshold (arXiv 2303.08418).

    With `smoothing`, it stops pushing when the negative's chance of winning has fallen to that.
    """
    lag = scale * (negative - positive)
    return softplus(lag) - smoothing * lag if smoothing else softplus(lag)
