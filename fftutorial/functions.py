"""A recipe's functions: ours, which can be saved and replayed, and the caller's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, leaky_relu, silu

from .data.images import hybrid_images, jitter
from .goodness import mean_square, sum_square
from .losses import symba_loss, threshold_loss
from .negatives import hard_wrong_labels
from .normalization import unit_length, unit_rms, unit_variance
from .settings import Training

# These names are part of the file format.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": gelu,
    "silu": silu,
    "leaky_relu": leaky_relu,
    "unit_length": unit_length,
    "unit_rms": unit_rms,
    "unit_variance": unit_variance,
    "mean_square": mean_square,
    "sum_square": sum_square,
    "threshold_loss": threshold_loss,
    "symba_loss": symba_loss,
    "hard_wrong_labels": hard_wrong_labels,
    "jitter": jitter,
    "hybrid_images": hybrid_images,
}


def name_of(function: Callable[..., Any]) -> str | None:
    """A function's name here, whatever keywords are bound to it; None for the caller's own."""
    call = partial(function)  # also unwraps a partial
    names = (name for name, known in FUNCTIONS.items() if call.func is known and not call.args)
    return next(names, None)


def check_learnable(recipe: Training) -> None:
    """Refuse a function of the caller's own that would stop the learning, or be left out of it."""
    for name, function in vars(recipe).items():
        if not callable(function) or name_of(function):
            continue
        parameters = function.parameters() if isinstance(function, nn.Module) else ()
        has_weights = any(parameter.requires_grad for parameter in parameters)
        if has_weights and name != "activation":
            raise ValueError(f"the recipe's {name} has parameters, but only an activation's learn")
        if name == "activation" and not has_weights and not _has_slope(function):
            raise ValueError(
                "the activation has no gradient, so its layer could not learn; give it a "
                "stand-in, as in `x.tanh() + (x.sign() - x.tanh()).detach()`"
            )


@torch.enable_grad()
def _has_slope(activation: Callable[[Tensor], Tensor]) -> bool:
    drive = torch.linspace(-4, 4, 1024).view(2, -1).requires_grad_()
    try:
        with torch.random.fork_rng(devices=[]):
            activity = activation(drive.clone())
    except RuntimeError:  # it needs a certain shape or device, so we cannot tell
        return True
    return activity.requires_grad and bool(torch.autograd.grad(activity, drive, drive)[0].any())
