import pytest
import torch
from hypothesis import settings

import fftutorial as ff

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

SMALL = ff.DEFAULT.but(
    widths=(32, 24), epochs=10, batch_size=32, input_dropout=0.0, precision="float32"
)


def blobs(rows=300, features=12, classes=3, seed=0):
    """Well-separated clusters, one for each class."""
    generator = torch.Generator().manual_seed(seed)
    centres = 4 * torch.randn(classes, features, generator=generator)
    y = torch.arange(rows) % classes
    return centres[y] + 0.3 * torch.randn(rows, features, generator=generator), y


def train(x, y, recipe=SMALL, **options):
    return ff.train(x, y, recipe, **{"device": "cpu", "progress": False, **options})


def same_weights(a, b):
    a, b = a.state_dict(), b.state_dict()
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


@pytest.fixture(scope="session")
def mnist():
    return ff.load_mnist()


@pytest.fixture
def network():
    return train(*blobs())
