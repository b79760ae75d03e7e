"""Repeat the book's long runs, and store their results: `python -m benchmarks.record NAME...`."""

import argparse
from itertools import accumulate
from typing import Any, NamedTuple

import fftutorial as ff
from fftutorial.recipes import CLASSIC_ROWS
from fftutorial.records import FOLDER
from fftutorial.saving import describe

from .storing import store


class Experiment(NamedTuple):
    recipe: ff.Recipe
    seeds: tuple[int, ...] = (0, 1, 2)
    rows: int | None = None
    backprop: bool = False
    keep_network: bool = False


# Chapter 7's ladder. Each change is made on top of those before it; `default` is the top rung.
LADDER: list[dict[str, Any]] = [
    {"batch_size": 512, "epochs": 40},
    {"negatives": "random"},
    {"loss": ff.symba_loss},
    {"layer_by_layer": False},
    {"negatives": ff.hard_wrong_labels},
    {"normalize": ff.unit_rms, "learning_rate": 0.01},
    {"schedule": "linear", "betas": (0.9, 0.99)},
    {"centre": "feature", "label_position": "append", "label_value": None},
    {"input_dropout": 0.4, "weight_decay": 0.1},
]
RUNGS = list(accumulate(LADDER, lambda recipe, change: recipe.but(**change), initial=ff.CLASSIC))

EXPERIMENTS = {
    "classic": Experiment(ff.CLASSIC, seeds=(0,), rows=CLASSIC_ROWS, keep_network=True),
    "default": Experiment(ff.DEFAULT),
    "quick": Experiment(ff.QUICK),
    "backprop": Experiment(ff.BACKPROP, backprop=True),
    "shape-deep": Experiment(ff.DEFAULT.but(widths=(500,) * 4)),
    "shape-wide": Experiment(ff.DEFAULT.but(widths=(810,))),  # as many weights as `default`
    **{f"ladder-{rung}": Experiment(RUNGS[rung]) for rung in range(1, len(RUNGS))},
}


def record(name: str) -> None:
    """Run one experiment for each of its seeds."""
    recipe, seeds, rows, backprop, keep_network = EXPERIMENTS[name]
    data = ff.load_mnist()
    runs = []
    for seed in seeds:
        result = ff.run(recipe, rows=rows, backprop=backprop, seed=seed, progress=False)
        print(name, seed, result, flush=True)
        run: dict[str, Any] = {
            "seed": seed,
            "train_error": result.train_error,
            "test_error": result.test_error,
            "train_seconds": round(result.train_seconds, 2),
        }
        if isinstance(result.network, ff.FFNetwork):
            wrong = result.network.goodness(data.test_x).argmax(1).cpu() != data.test_y[:, None]
            run["layer_errors"] = [count / len(wrong) for count in wrong.sum(0).tolist()]
            if keep_network:
                ff.save(result.network, FOLDER / f"{name}.pt")
        runs.append(run)
    command = f"python -m benchmarks.record {name}"
    rows = rows or len(data.train_x)
    store(name, command, ff.choose_device(), recipe=describe(recipe), rows=rows, runs=runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*EXPERIMENTS, "all"])
    names = parser.parse_args().names
    ff.run(ff.QUICK, rows=1000, progress=False)  # torch's one-off imports belong to no one run
    for name in EXPERIMENTS if "all" in names else names:
        record(name)
