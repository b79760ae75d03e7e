"""Time shapes that nothing was tuned on, and start-up: `python -m benchmarks.sweep`."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.functional import linear
from torch.utils.flop_counter import FlopCounterMode

import fftutorial as ff
from fftutorial.data.datasets import DATASETS, cifar10_folder

from .stopwatch import seconds
from .storing import store

DEVICE = ff.choose_device()
RECIPE = ff.DEFAULT.but(epochs=2)
# Each is (recipe, rows, classes).
SHAPES = {
    "nothing": (RECIPE, 60_000, 10),
    "layers of 64": (RECIPE.but(widths=(64, 64)), 60_000, 10),
    "layers of 2,000": (RECIPE.but(widths=(2000, 2000)), 60_000, 10),
    "2 classes": (RECIPE, 60_000, 2),
    "100 classes": (RECIPE, 60_000, 100),
    "10 times the rows": (RECIPE, 600_000, 10),
    "float32": (RECIPE.but(precision="float32"), 60_000, 10),
}
COMMANDS = {
    "`import fftutorial`": ["-c", "import fftutorial"],
    "`--help`": ["-m", "fftutorial", "--help"],
    "`import torch`, for comparison": ["-c", "import torch"],
    "`--recipe quick`, start to finish": ["-m", "fftutorial", "--recipe", "quick"],
}


def time_shape(recipe: ff.Recipe, rows: int, classes: int) -> list[float]:
    """FF's and backprop's training times, then their prediction times."""
    x, y = torch.rand(rows, 784), torch.arange(rows) % classes
    methods = [
        partial(each, recipe=recipe, progress=False) for each in (ff.train, ff.train_backprop)
    ]
    works: list[Callable[[], object]] = [partial(method, x, y) for method in methods]
    works += [partial(method(x[:200], y[:200]).predict, x[:10_000]) for method in methods]
    return [round(seconds(work), 3) for work in works]


def rates() -> dict[str, str]:
    """The rate of matrix products that the machine can reach, and that `default` does."""
    a = torch.randn(2048, 2048, device=DEVICE).to(ff.choose_dtype(DEVICE))
    limit = 2 * 2048**3 / seconds(lambda: linear(a, a), repeats=20)
    x, y, *_ = ff.load_mnist()
    with FlopCounterMode(display=False) as counter:
        ff.train(x, y, ff.DEFAULT.but(epochs=1), device="cpu", progress=False)
    rate = 10 * counter.get_total_flops()
    rate /= seconds(partial(ff.train, x, y, ff.DEFAULT.but(epochs=10), progress=False))
    return {
        "large matrix products": f"{limit / 1e9:.0f} GFLOP/s",
        "those in `default`, over all its time": f"{rate / 1e9:.0f} GFLOP/s ({rate / limit:.0%})",
    }


if __name__ == "__main__":
    run = partial(subprocess.run, check=True, capture_output=True)
    waits = {name: seconds(partial(run, [sys.executable, *c])) for name, c in COMMANDS.items()}
    for name, load in DATASETS.items():
        source = " from a folder of images" if name == "cifar10" and cifar10_folder() else ""
        waits[f"loading `{name}`{source}"] = seconds(load)
    results = {
        "waits": {name: round(taken, 3) for name, taken in waits.items()},
        "shapes": {name: time_shape(*shape) for name, shape in SHAPES.items()},
        "rates": rates(),
    }
    print(results)
    store("sweep", "python -m benchmarks.sweep", DEVICE, **results)
