"""Forward-Forward on tables, against scikit-learn: `python -m benchmarks.tables`.

No default was tuned on these draws, though other splits of the wine table were used. Every
classifier keeps its defaults, and scikit-learn's are given standardised columns.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fftutorial as ff
from fftutorial import FFClassifier

from .storing import store

HELD_OUT = 5000
SEEDS = 3, 4, 5  # for tables of up to 5,000 rows; larger ones are run once


def clusters(rows: int, columns: int, classes: int, **options: Any) -> tuple[Any, Any]:
    options = {"n_informative": min(columns // 2, 24), "n_classes": classes} | options
    return datasets.make_classification(rows + HELD_OUT, columns, random_state=23, **options)


def tables() -> Iterator[tuple[Any, ...]]:
    """Yield a name, the number of rows to train on, and all the rows and labels."""
    yield "wine", 100, *datasets.load_wine(return_X_y=True)
    yield "circles", 300, *datasets.make_circles(5300, noise=0.15, factor=0.5, random_state=23)
    shells = datasets.make_gaussian_quantiles(
        n_samples=8000, n_features=6, n_classes=4, random_state=23
    )
    yield "shells (only length matters)", 3000, *shells
    x, y = clusters(1500, 24, 3)
    yield "units from 1e-6 to 1e6", 1500, (x + 5) * np.logspace(-6, 6, 24), y
    yield "unbalanced, 85:10:4:1", 4000, *clusters(4000, 16, 4, weights=[0.85, 0.1, 0.04])
    x, y = datasets.make_friedman1(7000, noise=1, random_state=23)
    yield "a curved surface, in bands", 2000, x, np.digitize(y, [10, 13, 16, 19])
    yield "many columns", 2000, *clusters(2000, 1000, 3, class_sep=2)
    x, y, *_ = ff.load_mnist()
    yield "MNIST's pixels", 3000, x[:8000].numpy(), y[:8000].numpy()
    yield "many classes", 10_000, *clusters(10_000, 60, 100, class_sep=2)
    for rows in 10_000, 100_000:
        yield "clusters", rows, *clusters(rows, 30, 6)


def noisy_tables() -> Iterator[tuple[Any, ...]]:
    """As `tables`, for labels that are partly chance."""
    random = np.random.default_rng(41)

    def by_lot(rows: int, columns: int, classes: int, head_start: float = 0) -> tuple[Any, Any]:
        """Labels drawn from a linear model, so that logistic regression is exactly right."""
        x = random.normal(size=(rows + HELD_OUT, columns))
        logits = x @ random.normal(scale=1.5 / columns**0.5, size=(columns, classes))
        logits[:, 0] += head_start
        return x, (logits + random.gumbel(size=logits.shape)).argmax(1)

    def flipped(x: Any, y: Any) -> tuple[Any, Any]:
        wrong = (y + random.integers(1, y.max() + 1, len(y))) % (y.max() + 1)
        return x, np.where(random.random(len(y)) < 0.2, wrong, y)

    yield "linear odds", 100, *by_lot(100, 6, 2)
    yield "linear odds", 400, *by_lot(400, 12, 2)
    yield "linear odds", 2000, *by_lot(2000, 25, 5)
    yield "linear odds, one class common", 800, *by_lot(800, 10, 3, head_start=3)
    yield "linear odds, many columns", 300, *by_lot(300, 150, 2)
    yield "clusters, a fifth flipped", 500, *flipped(*clusters(500, 14, 2))
    yield "clusters, a fifth flipped", 4000, *flipped(*clusters(4000, 20, 4))
    yield (
        "overlapping circles",
        600,
        *datasets.make_circles(5600, noise=0.3, factor=0.4, random_state=41),
    )
    x, y = datasets.make_friedman1(6000, noise=5, random_state=41)
    yield "a noisy curved surface", 1000, x, np.digitize(y, [14])
    x, y, *_ = ff.load_mnist()
    yield (
        "MNIST, a fifth flipped",
        1000,
        *flipped(x[40_000:46_000].numpy(), y[40_000:46_000].numpy()),
    )


def many_classes() -> Iterator[tuple[Any, ...]]:
    """As `tables`, with 20 rows in each class."""
    random = np.random.default_rng(41)
    for classes in 100, 1000:
        y = np.arange(20 * classes + HELD_OUT) % classes
        x = random.normal(size=(classes, 40))[y] + random.normal(size=(len(y), 40))
        yield "one cloud for each class", 20 * classes, x, y


def scores(kind: str, seed: int, x: Any, x_test: Any, y: Any, y_test: Any) -> dict[str, float]:
    """Fit one kind of model, and score it on the test rows."""
    start = time.perf_counter()
    if kind == "train":
        network = ff.train(x, y, seed=seed, device="cpu", progress=False)
        seconds = time.perf_counter() - start
        return {"accuracy": 1 - network.error_rate(x_test, y_test), "seconds": seconds}
    model = {
        "ff": FFClassifier(random_state=seed, device="cpu"),
        "mlp": make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    }[kind].fit(x, y)
    seconds = time.perf_counter() - start
    loss = log_loss(y_test, model.predict_proba(x_test), labels=model.classes_)
    return {"accuracy": model.score(x_test, y_test), "log_loss": loss, "seconds": seconds}


def compare(kinds: Sequence[str], name: str, rows: int, x: Any, y: Any) -> dict[str, Any]:
    result = {"table": name, "rows": rows, "columns": x.shape[1], "classes": len(set(y))}
    seeds = SEEDS if rows <= 5000 else SEEDS[:1]
    splits = {seed: train_test_split(x, y, train_size=rows, random_state=seed) for seed in seeds}
    for kind in kinds:
        runs = [scores(kind, seed, *split) for seed, split in splits.items()]
        for figure in runs[0]:
            result[f"{kind}_{figure}"] = round(float(np.mean([run[figure] for run in runs])), 4)
    print(result, flush=True)
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    FFClassifier(epochs=1).fit([[0], [1]], [0, 1])  # one-off imports belong to no one table
    store(
        "tables",
        "python -m benchmarks.tables",
        torch.device("cpu"),
        noisy=[compare(["ff", "logistic", "mlp"], *table) for table in noisy_tables()],
        classes=[compare(["ff", "logistic"], *table) for table in many_classes()],
        tables=[compare(["ff", "train", "mlp"], *table) for table in tables()],
    )
