"""The loop around `step`. Every kind of network, the readouts and backprop all run through it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from ..data.checks import Rows
from ..layers import Learner
from ..settings import Training
from ..step import Report, step
from .batches import Batch, Shuffled, Stream
from .dropout import InputDropout
from .history import History, side_by_side
from .replay import can_replay, replayed
from .stopping import Watch

WARM_UP = 0.05
HORIZON = 1000  # in a stream of unknown length, the updates after which the rate has halved


class Stage(NamedTuple):
    """Learners that train at the same time, and what they train on.

    Attributes:
        name: For the progress bar.
        learners: Each is updated once per batch.
        data: Tensors with one row per example, on the learners' device unless `prepare` moves them.
        measure: Takes some rows of `data`, and yields for each learner in turn its "loss" and
            any other means worth keeping in the history. The recipe's `augment`, then `prepare`,
            then its `input_dropout` have acted on the first tensor.
        prepare: If given, it remakes those rows.
        replayable: A promise that both functions do the same tensor operations for every batch,
            and nothing else. CUDA can then record one step and replay it.
        units: The widest layer's. A batch too large for the cache goes through in chunks.
    """

    name: str
    learners: Sequence[Learner]
    data: Sequence[Rows] | Stream
    measure: Callable[..., Iterable[Report]]
    prepare: Callable[..., Batch] | None = None
    replayable: bool = False
    units: int = 1


def rate_factor(recipe: Training, done: int, total: int | None) -> float:
    """The share of the peak learning rate to use after `done` updates of `total`."""
    if recipe.schedule == "constant":
        return 1.0
    progress = (done + 0.5) / max(total or done + HORIZON, done + 1)
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def count_epochs(recipe: Training, batches: Shuffled | Stream) -> int:
    if batches.single_use:
        recipe.require("epochs", recipe.epochs in (1, None), "1 for a stream that is read once")
        return 1
    return recipe.epochs or min(max(10, math.ceil(1000 / (batches.count or 1000))), 200)


def run_stage(
    stage: Stage, recipe: Training, progress: bool = False, watch: Watch | None = None
) -> History:
    """Train one stage, and return its history: for each name, (learners, epochs).

    Only a `watch` reads values from the device, so a GPU never has to drain its queue.
    """
    learners, device = stage.learners, next(stage.learners[0].parameters()).device
    batches: Shuffled | Stream
    if isinstance(stage.data, Stream):
        batches = stage.data
    else:
        remade = bool(stage.prepare or recipe.augment)
        batches = Shuffled(stage.data, recipe.batch_size, stage.units, device, copy=remade)
    epochs = count_epochs(recipe, batches)

    def prepare(x: Tensor, *rest: Tensor) -> Batch:
        x = recipe.augment(x.to(device)) if recipe.augment else x
        return stage.prepare(x, *rest) if stage.prepare else [x, *rest]

    drop = InputDropout(recipe.input_dropout, prepare(*batches.sample())[0])
    totals: Report = defaultdict(lambda: torch.zeros(len(learners), device=device))
    frozen = [not any(w.requires_grad for w in each.parameters()) for each in learners]

    def losses(batch: Any) -> Iterator[Tensor]:
        for chunk in batches.chunks(batch):  # their gradients add up to the batch's
            x, *rest = prepare(*chunk)
            for place, report in enumerate(stage.measure(drop(x), *rest)):
                if report["loss"].requires_grad or not any(frozen):
                    yield report["loss"] * (len(chunk[0]) / batches.rows_in(batch))
                for name, value in report.items():
                    totals[name][place].add_(value.detach(), alpha=len(chunk[0]))

    def learn(batch: Any, rate: float | Tensor) -> None:
        step(learners, losses(batch), rate)

    take_step: Callable[[Any, float], None] = learn
    if stage.replayable and isinstance(batches, Shuffled) and can_replay(recipe, device):
        take_step = replayed(learn, learners, batches.size, device)
    history: dict[str, list[Tensor]] = defaultdict(list)
    done = 0
    batch: Any
    with torch.enable_grad(), tqdm(desc=stage.name, disable=not progress) as bar:
        for _ in range(epochs):
            bar.total, rows = batches.count and epochs * batches.count, 0
            for batch in batches:
                take_step(batch, rate_factor(recipe, done, bar.total))
                done, rows = done + 1, rows + batches.rows_in(batch)
                bar.update()
            for name, total in totals.items():
                history[name].append(total / rows)
                total.zero_()
            if watch:
                stop = watch.should_stop()
                bar.set_postfix_str(f"validation {watch.scores[-1]:.4f}")
                if stop:
                    break
    return {name: torch.stack(values, dim=1) for name, values in history.items()}


def finish_stage(
    stage: Stage, recipe: Training, progress: bool = False, watch: Watch | None = None
) -> History:
    """`run_stage`, then let the optimisers go, and refuse a result that has diverged."""
    for learner in stage.learners:
        learner.zero_grad()
    try:
        history = run_stage(stage, recipe, progress, watch)
    finally:
        for learner in stage.learners:
            vars(learner).pop("optimizer", None)  # its state is twice the size of the weights
    weights = [weight for learner in stage.learners for weight in learner.parameters()]
    if not all(tensor.isfinite().all() for tensor in (history["loss"], *weights)):
        raise FloatingPointError(
            f"training diverged ({stage.name}): the loss or the weights are no longer "
            f"finite; try a learning_rate below {recipe.learning_rate}"
        )
    if watch:
        watch.restore()
        history["validation_error"] = torch.tensor([watch.scores])
    return {name: values.cpu() for name, values in history.items()}


def run_stages(stages: Iterable[Stage], recipe: Training, progress: bool = False) -> History:
    """Train the stages in order, and return their history: for each name, (learners, epochs).

    Each learner's optimiser follows the recipe that it was made with. So that `recipe` cannot
    be ignored, at least one learner in each stage must share its optimiser's settings.
    """
    histories = []
    for stage in stages:
        for name in "learning_rate", "betas", "weight_decay":
            theirs = [getattr(learner.recipe, name) for learner in stage.learners]
            wanted = f"{theirs[0]}, as in the recipe that the learners were made with"
            recipe.require(name, getattr(recipe, name) in theirs, wanted)
        histories.append(finish_stage(stage, recipe, progress))
    return side_by_side(histories)
