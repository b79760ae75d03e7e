"""Saving a trained network with its settings. A file holds data only, never code."""

import os
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .classifier import Classifier
from .data.images import hybrid_images, jitter
from .engine.device import choose_device, seeded
from .goodness import mean_square, sum_square
from .losses import symba_loss, threshold_loss
from .negatives import hard_wrong_labels
from .normalization import unit_length, unit_rms
from .settings import Settings
from .training import KINDS
from .variants.conv import BackpropConvNetwork

FORMAT_VERSION = 2

# These names are part of the file format.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "unit_length": unit_length,
    "unit_rms": unit_rms,
    "mean_square": mean_square,
    "sum_square": sum_square,
    "threshold_loss": threshold_loss,
    "symba_loss": symba_loss,
    "hard_wrong_labels": hard_wrong_labels,
    "jitter": jitter,
    "hybrid_images": hybrid_images,
}


def _describe(setting: Any) -> Any:
    if isinstance(setting, np.generic | np.ndarray | torch.Tensor):
        return setting.tolist()
    if isinstance(setting, tuple | list | range | set):
        return tuple(map(_describe, setting))
    if not callable(setting):
        return setting
    call = partial(setting)  # also unwraps a partial
    for name, function in FUNCTIONS.items():
        if call.func is function and not call.args:
            return {
                "function": name,
                "keywords": {k: _describe(v) for k, v in call.keywords.items()},
            }
    return {"function": None}  # the caller's own


def describe(recipe: Settings) -> dict[str, Any]:
    """Return a recipe as plain data, with the package's functions given by name."""
    return {field.name: _describe(getattr(recipe, field.name)) for field in fields(recipe)}


def _restore(setting: Any) -> Any:
    if not isinstance(setting, dict):
        return setting
    function = FUNCTIONS[setting["function"]]
    return partial(function, **setting["keywords"]) if setting["keywords"] else function


def check_destination(path: Path) -> None:
    """Refuse a path that could not be saved to. Call it before a long run."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path.name}: there is no folder {path.parent}")
    if path.is_dir():
        raise IsADirectoryError(f"cannot save to {path}: it is a folder")


def save(network: torch.nn.Module, path: str | Path) -> None:
    """Write a network's weights, recipe and history. A failure leaves the old file whole."""
    kinds = {cls: name for name, (_, cls) in KINDS.items()}
    kind = next((kinds[cls] for cls in type(network).__mro__ if cls in kinds), None)
    if not isinstance(network, Classifier) or isinstance(network, BackpropConvNetwork) or not kind:
        raise TypeError(f"save takes a network from `train`, not a {type(network).__name__}")
    contents = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "n_features": network.n_features,
        "n_classes": network.n_classes,
        "recipe": describe(network.recipe),
        "state": {
            name: value.cpu() if torch.is_tensor(value) else value
            for name, value in network.state_dict().items()
        },
        "history": network.history,
    }
    path = Path(path).resolve()
    check_destination(path)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "network"
        with draft.open("wb") as file:
            torch.save(contents, file)
            file.flush()
            os.fsync(file.fileno())
        torch.load(draft, weights_only=True)  # never replace a file with one that will not open
        draft.replace(path)


def load(
    path: str | Path, device: str | torch.device | None = None, **functions: Callable[..., Any]
) -> Any:
    """Read a network written by `save`, onto `device` (by default the best one present).

    If it was trained with a function of your own, pass that again under the setting's name:
    `load(path, goodness=my_goodness)`.
    """
    device = choose_device(device)
    damaged = f"{path} is damaged, or is not a saved fftutorial network"
    with open(path, "rb") as file:
        try:
            # torch.load skips the archive's checksums, so a flipped bit would pass unseen.
            if zipfile.ZipFile(file).testzip() is not None:
                raise zipfile.BadZipFile("wrong checksum")
            file.seek(0)
            contents = torch.load(file, map_location="cpu", weights_only=True)
            version, settings = (
                int(contents.get("format_version")),
                dict(contents.get("recipe", {})),
            )
        except Exception as error:  # a damaged archive can fail in almost any way
            raise ValueError(damaged) from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade fftutorial to open it")
    if unknown := functions.keys() - settings.keys():
        raise TypeError(f"load got {min(unknown)}=..., but this recipe has no such setting")
    for name, setting in (settings | functions).items():
        if setting == {"function": None}:
            raise ValueError(f"{path} was trained with your own {name}: use load(path, {name}=...)")
    try:
        recipe, kind = KINDS["dense" if version == 1 else contents["kind"]]
        restored = {name: _restore(value) for name, value in (settings | functions).items()}
        with seeded(0, torch.device("cpu")):  # the first weights must not use up caller's numbers
            network = kind(contents["n_features"], contents["n_classes"], recipe(**restored))
        network.load_state_dict(contents["state"])
        network.history = contents["history"]
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{damaged} ({error})") from error
    return network.to(device)
