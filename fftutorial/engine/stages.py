"""The one training loop. Every kind of network, the readouts and backprop all run through it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import dropout
from tqdm import tqdm

from ..classifier import chunk_rows
from ..data.checks import Rows
from ..layers import Learner
from ..settings import Settings
from .device import replayed

WARM_UP = 0.05
MAX_CHUNK_VALUES = 2**26  # of input; it bounds how much of a sparse matrix is ever dense

Report = dict[str, Tensor]


class Stage(NamedTuple):
    """Learners that train at the same time, and what they train on.

    Attributes:
        name: For the progress bar.
        learners: Each is updated once per batch.
        data: Tensors on the learners' device, with one row per example.
        measure: Takes some rows of `data`, and yields for each learner in turn its "loss" and
            any other means worth keeping in the history. Dropout has acted on the first tensor.
        prepare: If given, it remakes those rows before dropout and `measure` see them.
        replayable: A promise that both functions do the same tensor operations for every batch,
            and nothing else. CUDA can then record one step and replay it.
    """

    name: str
    learners: Sequence[Learner]
    data: Sequence[Rows]
    measure: Callable[..., Iterable[Report]]
    prepare: Callable[..., Sequence[Tensor]] | None = None
    replayable: bool = False


def rate_factor(recipe: Settings, progress: float) -> float:
    """The share of the peak learning rate to use when training is `progress` (0 to 1) done."""
    if recipe.schedule == "constant":
        return 1.0
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def input_dropout(rate: float, largest: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a dropout function for batches up to the size of `largest`.

    On a CPU a fresh mask costs more than the layer's matrix product, so one long mask is drawn
    here, and each batch reads it from a random starting point.
    """
    if not rate or largest.device.type != "cpu":
        return lambda x: dropout(x, rate)
    starts = 2**16
    tape = (torch.rand(largest.numel() + starts) >= rate).to(largest.dtype) / (1 - rate)

    def drop(x: Tensor) -> Tensor:
        start = int(torch.randint(starts, ()))
        return x * tape[start : start + x.numel()].view(x.shape)

    return drop


def run_stage(stage: Stage, recipe: Settings, progress: bool = False) -> dict[str, Tensor]:
    """Train one stage, and return its history: for each name, (learners, epochs).

    Nothing here reads a value from the device, so a GPU never has to drain its queue.
    """
    device = next(stage.learners[0].parameters()).device
    n_rows, row_size = len(stage.data[0]), math.prod(stage.data[0].shape[1:])
    batch_size = min(recipe.batch_size or n_rows, n_rows)
    steps = recipe.epochs * math.ceil(n_rows / batch_size)
    chunk = min(batch_size, chunk_rows(device, 2 * max(recipe.widths)))
    chunk = min(chunk, math.ceil(MAX_CHUNK_VALUES / row_size))
    whole = batch_size == n_rows and not stage.prepare  # then rows need no shuffling or copying

    def fetch(rows: Tensor | slice) -> Sequence[Tensor]:
        batch = [
            each[rows] if isinstance(rows, slice) else each.index_select(0, rows)
            for each in stage.data
        ]
        return stage.prepare(*batch) if stage.prepare else batch

    drop = input_dropout(recipe.input_dropout, fetch(slice(chunk))[0])
    totals: Report = defaultdict(lambda: torch.zeros(len(stage.learners), device=device))

    def learn(rows: Tensor, rate: float | Tensor) -> None:
        # A large batch goes through in chunks, whose gradients add up to the batch's.
        for start in range(0, len(rows), chunk):
            part = slice(start, start + chunk)
            x, *rest = fetch(part if whole else rows[part])
            for place, report in enumerate(stage.measure(drop(x), *rest)):
                (report["loss"] * (len(x) / len(rows))).backward()
                for name, value in report.items():
                    totals[name][place].add_(value.detach(), alpha=len(x) / n_rows)
        for learner in stage.learners:
            learner.update(rate)

    can_replay = stage.replayable and recipe.is_built_in and device.type == "cuda"
    take_step = replayed(learn, batch_size, device) if can_replay else learn
    order = torch.arange if whole else torch.randperm
    history: dict[str, list[Tensor]] = defaultdict(list)
    step = 0
    with torch.enable_grad(), tqdm(desc=stage.name, total=steps, disable=not progress) as bar:
        for _ in range(recipe.epochs):
            for rows in order(n_rows, device=device).split(batch_size):
                take_step(rows, rate_factor(recipe, (step + 0.5) / steps))
                step += 1
                bar.update()
            for name, total in totals.items():
                history[name].append(total.clone())
                total.zero_()
    return {name: torch.stack(epochs, dim=1) for name, epochs in history.items()}


def run_stages(
    stages: Iterable[Stage], recipe: Settings, progress: bool = False
) -> dict[str, Tensor]:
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


def contrast(
    loss: Callable[[Tensor, Tensor], Tensor], goodness: Tensor, weights: Tensor | None = None
) -> Report:
    """Report on the goodness of positives and negatives, (2, rows), with optional row weights."""

    def average(values: Tensor) -> Tensor:
        return values.mean(-1) if weights is None else values @ weights

    losses = loss(*goodness)
    if losses.shape != goodness.shape[1:]:
        raise ValueError("the loss function must return one loss per pair, not their mean")
    positive, negative = average(goodness.detach())
    return {"loss": average(losses), "positive": positive, "negative": negative}
