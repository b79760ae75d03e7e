"""The one training loop. Forward-Forward, the readout and backprop all run through it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from .classifier import chunk_rows
from .layers import Learner
from .settings import Recipe

WARM_UP = 0.05

Report = dict[str, Tensor]


class Stage(NamedTuple):
    """Learners that train at the same time, and what they train on.

    Attributes:
        name: For the progress bar.
        learners: Each is updated once per batch.
        data: Tensors on the device, with one row per example. Dropout acts on the first.
        measure: Takes some rows of `data`, and yields for each learner in turn its "loss" and
            any other means worth keeping in the history.
    """

    name: str
    learners: Sequence[Learner]
    data: Sequence[Tensor]
    measure: Callable[..., Iterable[Report]]


def rate_factor(recipe: Recipe, progress: float) -> float:
    """The share of the peak learning rate to use when training is `progress` (0 to 1) done."""
    if recipe.schedule == "constant":
        return 1.0
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def input_dropout(rate: float, largest: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a dropout function for batches up to the size of `largest`.

    A fresh mask costs more than the layer's matrix product, so one long mask is drawn here,
    and each batch reads it from a random starting point.
    """
    starts = 2**16
    tape = torch.rand(largest.numel() + starts, device=largest.device) >= rate
    tape = tape.to(largest.dtype) / (1 - rate)

    def drop(x: Tensor) -> Tensor:
        start = int(torch.randint(starts, ()))  # drawn on the CPU, so there is nothing to wait for
        return x * tape[start : start + x.numel()].view_as(x)

    return drop


def _batches(data: Sequence[Tensor], batch_size: int) -> Iterator[Sequence[Tensor]]:
    if batch_size == len(data[0]):
        yield data
    else:
        for rows in torch.randperm(len(data[0]), device=data[0].device).split(batch_size):
            yield [tensor.index_select(0, rows) for tensor in data]


def run_stage(stage: Stage, recipe: Recipe, progress: bool = False) -> dict[str, Tensor]:
    """Train one stage, and return its history: for each name, (learners, epochs).

    Nothing here reads a value from the device, so a GPU never has to drain its queue.
    """
    inputs = stage.data[0]
    batch_size = min(recipe.batch_size or len(inputs), len(inputs))
    steps = recipe.epochs * math.ceil(len(inputs) / batch_size)
    chunk = min(batch_size, chunk_rows(inputs.device, 2 * max(recipe.widths)))
    drop = input_dropout(recipe.input_dropout, inputs[:chunk]) if recipe.input_dropout else None
    history: dict[str, list[Tensor]] = {}
    step = 0

    with torch.enable_grad(), tqdm(desc=stage.name, total=steps, disable=not progress) as bar:
        for _ in range(recipe.epochs):
            seen: dict[str, list[Tensor]] = {}
            sizes = []
            for batch in _batches(stage.data, batch_size):
                # A large batch goes through in chunks, whose gradients add up to the batch's.
                for start in range(0, len(batch[0]), chunk):
                    x, *rest = (tensor[start : start + chunk] for tensor in batch)
                    sizes.append(len(x))
                    for report in stage.measure(drop(x) if drop else x, *rest):
                        (report["loss"] * (len(x) / len(batch[0]))).backward()
                        for name, value in report.items():
                            seen.setdefault(name, []).append(value.detach())
                for learner in stage.learners:
                    learner.update(rate_factor(recipe, (step + 0.5) / steps))
                step += 1
                bar.update()
            shares = torch.tensor(sizes).to(inputs.device, non_blocking=True) / len(inputs)
            for name, values in seen.items():
                by_learner = torch.stack(values).view(len(sizes), len(stage.learners))
                history.setdefault(name, []).append(shares @ by_learner)
    return {name: torch.stack(epochs, dim=1) for name, epochs in history.items()}


def run_stages(stages: Iterable[Stage], recipe: Recipe, progress: bool) -> dict[str, Tensor]:
    """Train the stages in order, refuse one that diverged, and join their histories."""
    histories = []
    for stage in stages:
        history = run_stage(stage, recipe, progress)
        weights = [weight for learner in stage.learners for weight in learner.parameters()]
        if not all(tensor.isfinite().all() for tensor in (history["loss"], *weights)):
            raise FloatingPointError(
                f"training diverged ({stage.name}): the loss or the weights are no longer "
                f"finite; try a learning_rate below {recipe.learning_rate}"
            )
        histories.append(history)
    return {name: torch.cat([each[name] for each in histories]).cpu() for name in histories[0]}
