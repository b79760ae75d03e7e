"""Putting a label into the input (chapter 4; paper, section 3.3).

A label travels as a *code*: a row of class weights that adds up to 1.
"""

import torch
from torch import Tensor


def label_code(labels: Tensor, n_classes: int, smoothing: float = 0.0) -> Tensor:
    """Return one-hot codes, with a share `smoothing` spread evenly over the classes.

    A smoothing of 1 gives the paper's neutral label, whatever `labels` holds.
    """
    one_hot = labels.unsqueeze(-1) == torch.arange(n_classes, device=labels.device)
    return one_hot * (1.0 - smoothing) + smoothing / n_classes


def overwrite_label(x: Tensor, code: Tensor, value: float = 1.0) -> Tensor:
    """Return a copy of `x` whose first features are replaced by `value * code`."""
    n_classes = code.shape[-1]
    if n_classes >= x.shape[-1]:
        raise ValueError(
            f"a label for {n_classes} classes would overwrite all {x.shape[-1]} features; "
            "append it instead"
        )
    return torch.cat([value * code, x[..., n_classes:]], dim=-1)


def append_label(x: Tensor, code: Tensor, value: float = 1.0) -> Tensor:
    """Return a copy of `x` followed by `value * code`. No feature is lost."""
    return torch.cat([x, value * code], dim=-1)
