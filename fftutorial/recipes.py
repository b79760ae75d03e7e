"""The named recipes, and one function that trains, times and scores any of them."""

import time
from dataclasses import dataclass, field
from typing import Any

import torch

from .backprop import train_backprop
from .classifier import Classifier
from .datasets import DATASETS
from .device import choose_device, synchronize
from .losses import threshold_loss
from .normalization import unit_length
from .settings import DEFAULT, Recipe
from .training import train

QUICK = DEFAULT.but(epochs=4, batch_size=256, focus=0.25, input_dropout=0.1)

# The settings of github.com/mpezeshki/pytorch_forward_forward, which most tutorials follow.
CLASSIC = Recipe(
    normalize=unit_length,
    loss=threshold_loss,
    negatives="shuffled",
    focus=1.0,
    centre="global",
    label_position="overwrite",
    label_value=(1 - 0.1307) / 0.3081,  # a white pixel, standardised
    layer_by_layer=True,
    epochs=1000,
    batch_size=None,
    learning_rate=0.03,
    schedule="constant",
    betas=(0.9, 0.999),
    weight_decay=0.0,
    input_dropout=0.0,
)
CLASSIC_ROWS = 50_000

RECIPES = {"default": DEFAULT, "quick": QUICK, "classic": CLASSIC}


@dataclass(frozen=True)
class Result:
    """One run. Errors are fractions; the time includes preprocessing but not reading the data."""

    network: Classifier = field(repr=False)
    train_error: float
    test_error: float
    train_seconds: float


def _look_up(kind: str, name: str, table: dict[str, Any]) -> Any:
    if name not in table:
        raise ValueError(f"unknown {kind} {name!r}; choose from: {', '.join(table)}")
    return table[name]


def run(
    recipe: str | Recipe = "default",
    dataset: str = "mnist",
    *,
    rows: int | None = None,
    validate: bool = False,
    backprop: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Result:
    """Train on a data set, and measure the errors and the time.

    Args:
        recipe: A name from `RECIPES`, or settings of your own.
        dataset: The data set's name.
        rows: Train on only the first so many rows. The name "classic" implies 50,000.
        validate: Score on the validation split, and leave the test set untouched.
        backprop: Train the backprop baseline with these settings instead.
        seed: As for `train`.
        device: As for `train`.
        progress: As for `train`.
    """
    if recipe == "classic" and rows is None:
        rows = CLASSIC_ROWS
    if rows is not None and rows < 1:
        raise ValueError(f"rows must be positive, not {rows}")
    settings = recipe if isinstance(recipe, Recipe) else _look_up("recipe", recipe, RECIPES)
    device = choose_device(device)
    data = _look_up("data set", dataset, DATASETS)()
    data = data.for_validation() if validate else data
    x, y = data.train_x[:rows], data.train_y[:rows]

    start = time.perf_counter()
    method = train_backprop if backprop else train
    network = method(x, y, settings, seed=seed, device=device, progress=progress)
    synchronize(device)
    seconds = time.perf_counter() - start
    errors = network.error_rate(x, y), network.error_rate(data.test_x, data.test_y)
    return Result(network, *errors, seconds)
