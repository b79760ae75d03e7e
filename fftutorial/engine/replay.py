"""Recording one training step on a CUDA GPU, and replaying it (chapter 8)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import torch
from torch import Tensor

from ..functions import name_of
from ..layers import Learner
from ..settings import Training


def can_replay(recipe: Training, device: torch.device) -> bool:
    """A replay runs no Python, so every function in the recipe must be one that we know."""
    functions = [setting for setting in vars(recipe).values() if callable(setting)]
    return device.type == "cuda" and all(map(name_of, functions))


@contextmanager
def _capturable(learners: Sequence[Learner]) -> Iterator[None]:
    """An optimiser refuses to be recorded without this flag, and warns if it is left on."""
    groups = [learner.optimizer.param_groups[0] for learner in learners]
    for group in groups:
        group["capturable"] = True
    yield
    for group in groups:
        group["capturable"] = False


def replayed(
    step: Callable[[Tensor, float | Tensor], None],
    learners: Sequence[Learner],
    batch_size: int,
    device: torch.device,
) -> Callable[[Tensor, float], None]:
    """Record `step(rows, rate)` as a CUDA graph, and from then on replay it.

    A small step is a hundred brief kernels, and a GPU finishes each before Python can launch
    the next. A replay launches them all at once.
    """
    rows_in = torch.zeros(batch_size, dtype=torch.long, device=device)
    rate_in = torch.zeros((), device=device)
    graph, side, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), count()
    rehearsals = 3  # real steps, in which the optimisers and libraries set themselves up

    def replay(rows: Tensor, rate: float) -> None:
        if len(rows) != batch_size:  # an epoch's short last batch
            return step(rows, rate)
        rows_in.copy_(rows)
        rate_in.fill_(rate)
        call = next(calls)
        with torch.cuda.device(device):
            if call < rehearsals:
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    step(rows_in, rate_in)
                return torch.cuda.current_stream().wait_stream(side)
            if call == rehearsals:
                with _capturable(learners), torch.cuda.graph(graph, stream=side):
                    step(rows_in, rate_in)
            graph.replay()

    return replay
