"""Forward-Forward as a scikit-learn classifier."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor
from torch.nn.functional import cross_entropy

from .data.checks import MAX_CLASSES
from .goodness import mean_square
from .losses import symba_loss
from .negatives import hard_wrong_labels
from .settings import Recipe
from .training import train

INPUT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
CALIBRATION_ROWS = 2000
STEEPNESS = 32.0  # a few columns can open only small gaps in goodness, so magnify them
STEEP_LOSS = partial(symba_loss, scale=STEEPNESS)


class FFClassifier(ClassifierMixin, BaseEstimator):
    """A dense Forward-Forward network with hard negatives, and defaults that suit tables.

    It scales the columns itself, and takes 2 to 1,000 classes with labels of any kind.

    Args:
        widths: Units in each layer.
        epochs: Passes over the data. None makes 50, or more for few rows or many classes.
        batch_size: Rows per update. None chooses from 32 to 512, by the number of rows.
        learning_rate: As in `Recipe`. None is lower the more columns there are.
        weight_decay: As in `Recipe`.
        input_dropout: As in `Recipe`. None uses more the more columns there are.
        goodness: As in `Recipe`.
        loss: As in `Recipe`. By default SymBa, with a scale of 32.
        device: Where to train; by default the best one present. Prediction is on the CPU, so
            that a pickled model opens anywhere.
        random_state: A seed, a NumPy `RandomState`, or None for a different result each time.
        verbose: Show a progress bar.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        network_: The trained `FFNetwork`. It takes scaled columns.
    """

    def __init__(
        self,
        widths: Sequence[int] = (256,),
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float = 0.02,
        input_dropout: float | None = None,
        goodness: Callable[[Tensor], Tensor] = mean_square,
        loss: Callable[[Tensor, Tensor], Tensor] = STEEP_LOSS,
        device: str | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.widths = widths
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.input_dropout = input_dropout
        self.goodness = goodness
        self.loss = loss
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _recipe(self, n_rows: int, n_columns: int, n_classes: int) -> Recipe:
        batch_size = min(max(n_rows // 25, 32), 512)
        batches = math.ceil(n_rows / batch_size)
        steps = max(50 * batches, min(200 * batches, 1600), 40 * n_classes)
        automatic = {
            "batch_size": batch_size,
            "epochs": math.ceil(steps / batches),
            "learning_rate": 0.05 / math.sqrt(n_columns + 1),  # in step with the first weights
            "input_dropout": min(n_columns / 1000, 0.3) if n_columns >= 30 else 0.0,
        }
        names = "widths", "weight_decay", "goodness", "loss", *automatic
        chosen = {name: getattr(self, name) for name in names}
        chosen |= {name: value for name, value in automatic.items() if chosen[name] is None}
        return Recipe(
            **chosen,
            negatives=partial(hard_wrong_labels, sharpness=STEEPNESS),
            focus=1.0,
            label_value=math.sqrt(n_columns),  # so loud that a row's length shows beside it
            precision="float32",  # with few columns, every digit may count
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network."""
        x, y = validate_data(self, X, y, **INPUT)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(f"y has {len(classes)} class(es); it needs 2 to {MAX_CLASSES:,}")
        recipe = self._recipe(x.shape[0], x.shape[1], len(classes))
        scaler = StandardScaler(with_mean=False).fit(x)
        # A column that is mostly zero is scaled by the size of its other entries. Its plain
        # deviation is tiny, and dividing by that would make a rare word drown out the rest.
        filled = np.asarray((x != 0).sum(axis=0)).ravel() / len(labels)
        scale = scaler.scale_ / np.sqrt(np.where(filled > 0, filled, 1))
        # A column far from zero, such as a date, must be centred before float32 rounds it.
        # The network centres the others, a batch at a time.
        offset = np.where((abs(scaler.mean_) > 1000 * scale) & (filled == 1), scaler.mean_, 0)
        random = check_random_state(self.random_state)
        seed = int(random.randint(2**31 - 1))
        network = train(
            _scaled(x, offset, scale),
            labels,
            recipe,
            seed=seed,
            device=self.device,
            progress=self.verbose,
        )
        self.network_ = network.cpu()
        self.classes_, self.offset_, self.scale_ = classes, offset, scale
        sample = random.permutation(len(labels))[:CALIBRATION_ROWS]
        self.sharpness_ = _fit_sharpness(self._goodness(x[sample]), torch.tensor(labels[sample]))
        return self

    def _goodness(self, x: Any) -> Tensor:
        return self.network_.map_rows(self.network_, _scaled(x, self.offset_, self.scale_))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a softmax of each label's goodness, with its sharpness fitted in training."""
        check_is_fitted(self, "sharpness_")
        goodness = self._goodness(validate_data(self, X, reset=False, **INPUT))
        return (self.sharpness_ * goodness).softmax(1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return the label with the most goodness for each row."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


def _scaled(x: Any, offset: np.ndarray, scale: np.ndarray) -> Any:
    if issparse(x):  # it stays sparse, since a column with an offset had no zeros
        offsets = csr_array(np.ones((x.shape[0], 1))) @ csr_array(offset[None])
        return (x - offsets).multiply(1 / scale).tocsr()
    return ((x - offset) / scale).astype(np.float32)


def _fit_sharpness(goodness: Tensor, labels: Tensor) -> float:
    """The factor that best turns goodness into logits. Smoothing keeps it finite."""

    def loss(log_factor: float) -> float:
        logits = math.exp(log_factor) * goodness
        return float(cross_entropy(logits, labels, label_smoothing=1 / len(labels) ** 0.5 / 4))

    return math.exp(minimize_scalar(loss, bounds=(-8, 8)).x)
