"""The core stands alone, everything trains through it, and imports run one way."""

import ast
import sys
from graphlib import TopologicalSorter

import pytest
import torch

import fftutorial as ff
from conftest import SMALL, blobs, train
from fftutorial import step
from tools.notebooks import ROOT
from tools.sources import imports

PACKAGE = ROOT / "fftutorial"
NAMES = "goodness losses normalization labels negatives step layers stack settings"
CORE = {PACKAGE / f"{name}.py" for name in NAMES.split()}


def test_imports_have_no_cycle():
    graph = {module: set(imports(module).values()) for module in PACKAGE.rglob("*.py")}
    order = list(TopologicalSorter(graph).static_order())  # which refuses a cycle
    assert order.index(PACKAGE / "step.py") < order.index(PACKAGE / "engine/stages.py")


@pytest.mark.parametrize("module", sorted(CORE), ids=lambda path: path.stem)
def test_the_core_needs_only_torch(module):
    nodes = list(ast.walk(ast.parse(module.read_text(encoding="utf-8"))))
    outside = [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    outside += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    assert {name.split(".")[0] for name in outside} <= {"torch", *sys.stdlib_module_names}
    assert set(imports(module).values()) <= CORE


@pytest.mark.parametrize(
    "learn",
    [
        lambda x, y: train(x, y, SMALL.but(epochs=1)),
        lambda x, y: ff.Stack([torch.nn.Linear(12, 8)], 3).fit(x, y, epochs=1),
        lambda x, y: ff.FFLayer(12, 8, SMALL).learn(x, -x),
        lambda x, y: ff.FFClassifier(epochs=1, device="cpu").fit(x, y),
    ],
)
def test_every_gradient_is_taken_by_the_one_step_function(learn, monkeypatch):
    callers, backward = set(), torch.Tensor.backward

    def watched(loss):
        callers.add(sys._getframe(1).f_code)
        backward(loss)

    monkeypatch.setattr(torch.Tensor, "backward", watched)
    learn(*blobs())
    assert callers == {step.step.__code__}
