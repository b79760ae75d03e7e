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
        self.best, self.waited = math.inf, 0
        self.best_state: dict | None = None

    def should_stop(self) -> bool:
        """Score the epoch just ended. Have `patience` epochs passed with no gain?"""
        self.scores.append(self.score())
        return self.patience is not None and self.consider(self.scores[-1]) >= self.patience

    def consider(self, score: float) -> int:
        """Keep the present weights if none have scored better. Return the epochs since a gain."""
        self.waited = 0 if score < self.best else self.waited + 1
        if score <= self.best:
            self.best, self.best_state = score, deepcopy(self.modules.state_dict())
        return self.waited

    def restore(self) -> None:
        if self.best_state is not None:
            self.modules.load_state_dict(self.best_state)
