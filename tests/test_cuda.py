"""Run only where there is a CUDA GPU."""

import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close

import fftutorial as ff
from conftest import SMALL, blobs
from fftutorial.engine import stages

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
BRIEF = {"epochs": 2, "batch_size": 64, "precision": "float32", "learning_rate": 0.001}


@pytest.mark.parametrize(
    "recipe",
    [
        ff.DEFAULT.but(widths=(32, 32), augment=ff.jitter, **BRIEF),
        ff.CLASSIC.but(widths=(32, 32), **BRIEF).but(epochs=10, batch_size=None),
        ff.RECURRENT.but(widths=(32, 32), **BRIEF),
        ff.HYBRID.but(widths=(32, 36), **BRIEF),
        ff.CONV.but(widths=(8, 8), pool=(0,), **BRIEF),
    ],
)
def test_replayed_steps_equal_ordinary_ones_and_the_result_moves_to_a_cpu(
    recipe, mnist, monkeypatch, tmp_path
):
    x, y = mnist.train_x[:600], mnist.train_y[:600]
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    replayed = ff.train(x, y, recipe, progress=False)
    assert len(replays) >= 10
    monkeypatch.setattr(stages, "replayed", lambda step, *_: step)
    ordinary = ff.train(x, y, recipe, progress=False)
    assert_close(replayed.history, ordinary.history, atol=1e-3, rtol=1e-3)
    ff.save(replayed, tmp_path / "n.pt")
    on_cpu = ff.load(tmp_path / "n.pt", "cpu")
    assert_close(on_cpu.goodness(x), ordinary.goodness(x), atol=0.02, rtol=0.02)


def test_your_own_function_is_called_at_every_step():
    losses = []

    def loss(positive, negative):
        losses.append((positive - negative).mean().item())
        return ff.symba_loss(positive, negative)

    ff.train(*blobs(rows=320), SMALL.but(loss=loss), progress=False)
    assert len(losses) == 2 * 10 * SMALL.epochs


@pytest.mark.parametrize("method", [ff.train, ff.train_backprop])
def test_the_default_precision_and_focus_learn_dense_and_sparse_rows(method, mnist):
    x, y, x_val, y_val = mnist.for_validation()
    for rows in x, csr_array(x):
        network = method(rows, y, ff.QUICK.but(learning_rate=0.005), progress=False)
        assert network.device.type == "cuda" and network.error_rate(x_val, y_val) < 0.03


@pytest.mark.parametrize("recipe", [ff.DEEP, ff.CONV_FF.but(widths=(16, 32), pool=(0, 1)), None])
def test_the_label_at_every_layer_learns(recipe, mnist):
    x, y, x_val, y_val = mnist.for_validation()
    if recipe:
        network = ff.train(x, y, recipe.but(epochs=1, augment=None), progress=False)
    else:
        batches = zip(x.split(64), y.split(64), strict=True)
        network = ff.Stack([torch.nn.Linear(784, 200)], 10).cuda().fit(batches, progress=False)
    assert network.device.type == "cuda" and network.error_rate(x_val, y_val) < 0.06
