"""Where the work runs, in which precision, and from which random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """Return the device asked for, or else the best one present: CUDA, MPS, CPU."""
    present = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    kinds = [kind for kind, number in present.items() if number]
    if device is None:
        return torch.device(kinds[0])
    problem = f"device '{device}' is not available; this machine has: {', '.join(kinds)}"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise ValueError(problem) from None
    if (chosen.index or 0) >= present.get(chosen.type, 0):
        raise ValueError(problem)
    return chosen


def choose_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """Return the type for matrix products. "auto" means bfloat16 only where it is native."""
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8  # Ampere or later; not a T4
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def synchronize(device: torch.device) -> None:
    """Wait for the device to finish its queued work. Call it before reading a clock."""
    torch.get_device_module(device).synchronize(*([device] if device.type == "cuda" else []))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw random numbers from `seed` inside the block, then restore the caller's state."""
    if not 0 <= seed < 2**63:
        raise ValueError(f"seed must be between 0 and 2**63 - 1, not {seed}")
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed GPUs too
            yield
    else:
        every = range(torch.get_device_module(device).device_count())
        with torch.random.fork_rng(devices=every, device_type=device.type):
            torch.manual_seed(seed)
            yield
