"""The benchmarks' one way to time a piece of work."""

import statistics
import time
from collections.abc import Callable

import fftutorial as ff


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of `work`, including any that it leaves in a GPU's queue."""
    device, times = ff.choose_device(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        ff.synchronize(device)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
