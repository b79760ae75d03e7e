"""Watching a validation score, to stop early and go back to the best epoch."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy

from torch import nn


class Watch:
    """Scores each epoch, lower being better. With `patience`, it also keeps the best weights."""

    def __init__(
        self, modules: Sequence[nn.Module], score: Callable[[], float], patience: int | None
    ) -> None:
        self.modules, self.score, self.patience = nn.ModuleList(modules), score, patience
        self.scores: list[float] = []
        self.best_state: dict | None = None

    def should_stop(self) -> bool:
        """Score the epoch just ended. Have `patience` epochs passed with no gain?"""
        best = min(self.scores, default=math.inf)
        self.scores.append(self.score())
        if self.patience is None:
            return False
        if self.scores[-1] <= best:
            self.best_state = deepcopy(self.modules.state_dict())
        return len(self.scores) - 1 - self.scores.index(min(self.scores)) >= self.patience

    def restore(self) -> None:
        if self.best_state is not None:
            self.modules.load_state_dict(self.best_state)
