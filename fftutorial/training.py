"""Training a new network: check the data, build the kind that the recipe calls for, and fit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .classifier import Classifier
from .data.checks import Data, Rows, as_features, as_training_set
from .engine.device import choose_device, seeded
from .network import FFNetwork
from .settings import DEFAULT, Recipe, Settings
from .text import TextNetwork, TextRecipe, Vocabulary
from .variants.backprop import BACKPROP, BackpropNetwork
from .variants.conv import BackpropConvNetwork, ConvNetwork, ConvRecipe
from .variants.hybrid import HYBRID, HybridNetwork, HybridRecipe
from .variants.recurrent import RecurrentNetwork, RecurrentRecipe

# Each kind's recipe and network. The names are part of the file format.
KINDS: dict[str, tuple[type[Settings], type[Classifier]]] = {
    "dense": (Recipe, FFNetwork),
    "conv": (ConvRecipe, ConvNetwork),
    "text": (TextRecipe, TextNetwork),
    "hybrid": (HybridRecipe, HybridNetwork),
    "recurrent": (RecurrentRecipe, RecurrentNetwork),
}

Device = str | torch.device | None


@contextmanager
def new_network(
    kind: type[Classifier],
    x: Data,
    rows: Rows,
    n_classes: int,
    recipe: Settings,
    seed: int,
    device: Device,
) -> Iterator[Any]:
    """Yield a network calibrated on `x`'s `rows`, with the seed in force while it trains."""
    device = choose_device(device)
    with seeded(seed, device):
        network = kind(rows.shape[1], n_classes, recipe).to(device)
        network.check_layout(x)
        network.calibrate(rows)
        yield network


def train(
    x: Data,
    y: Data,
    recipe: Settings = DEFAULT,
    *,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> Any:
    """Train a new network with no gradient crossing a layer, and return it.

    Args:
        x: Rows of numbers, or images, as a tensor, an array or a SciPy sparse matrix; or
            strings, for a `TextRecipe`. All features are scaled by one shared factor, so first
            standardise columns that are in different units.
        y: A label for each row, counting from 0. There may be 2 to 1,000 classes.
        recipe: The settings. Their class decides the kind of network.
        seed: Fixes every random choice. The caller's random state is left alone.
        device: By default the best one present.
        progress: Show a bar on standard error.

    Raises:
        ValueError: The data or the device is unusable.
        FloatingPointError: Training diverged.
    """
    networks = dict(KINDS.values())
    kind = next((networks[cls] for cls in type(recipe).__mro__ if cls in networks), None)
    if kind is None:
        raise TypeError(f"recipe must be a recipe, such as fftutorial.DEFAULT, not {recipe!r:.40}")
    if isinstance(recipe, TextRecipe):
        vocabulary, x = Vocabulary.learn(x, y, recipe)
    rows, y, n_classes = as_training_set(x, y)
    with new_network(kind, x, rows, n_classes, recipe, seed, device) as network:
        network.fit(rows, y, progress)
    if isinstance(recipe, TextRecipe):
        network.vocabulary = vocabulary
    return network


def train_unlabelled(
    x: Data,
    recipe: HybridRecipe = HYBRID,
    *,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> HybridNetwork:
    """Train layers on images alone. To classify, call the result's `with_readout`."""
    if not isinstance(recipe, HybridRecipe):
        raise TypeError("train_unlabelled takes images and a HybridRecipe, and no labels")
    rows = as_features(x)
    with new_network(HybridNetwork, x, rows, 0, recipe, seed, device) as network:
        network.fit_layers(rows, progress)
    return network


def train_backprop(
    x: Data,
    y: Data,
    recipe: Settings = BACKPROP,
    *,
    label_smoothing: float = 0.1,
    seed: int = 0,
    device: Device = None,
    progress: bool = True,
) -> Classifier:
    """Train the baseline, with the same loop, dropout and precision as `train`.

    A `ConvRecipe` gives the same convolutions, with its own label smoothing. Any other gives a
    multilayer perceptron, to which only the fields of `Settings` apply.
    """
    rows, y, n_classes = as_training_set(x, y)
    kind = BackpropConvNetwork if isinstance(recipe, ConvRecipe) else BackpropNetwork
    with new_network(kind, x, rows, n_classes, recipe, seed, device) as network:
        if kind is BackpropNetwork:
            network.label_smoothing = label_smoothing
        network.fit(rows, y, progress)
    return network
