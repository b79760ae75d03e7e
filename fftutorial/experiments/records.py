"""Results of runs too long for a chapter. They ship here so that a lone notebook has them."""

import json
from pathlib import Path
from typing import Any

import torch

from ..network import FFNetwork
from ..saving import load

FOLDER = Path(__file__).parents[1] / "results"


def _find(name: str, suffix: str) -> Path:
    files = {path.stem: path for path in sorted(FOLDER.glob(f"*{suffix}"))}
    if name not in files:
        raise ValueError(f"nothing is recorded as {name!r}; choose from: {', '.join(files)}")
    return files[name]


def recorded(name: str) -> dict[str, Any]:
    """Return a stored result, with the "command" that made it and the "machine" it ran on."""
    return json.loads(_find(name, ".json").read_text(encoding="utf-8"))


def recorded_mean(name: str, figure: str = "test_error") -> Any:
    """Return a figure's mean over a stored result's seeds. For "layer_errors" it is a list."""
    values = [run[figure] for run in recorded(name)["runs"]]
    return torch.tensor(values, dtype=torch.float64).mean(0).tolist()


def recorded_network(name: str, device: str | torch.device | None = None) -> FFNetwork:
    """Return the network that a recorded run trained. There is one: "classic"."""
    network = load(_find(name, ".pt"), device)
    assert isinstance(network, FFNetwork)
    return network
