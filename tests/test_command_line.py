"""The main job, as users start it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fftutorial as ff
from fftutorial.__main__ import DATASET_NAMES, RECIPE_NAMES, main
from fftutorial.data.datasets import DATASETS

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def fftutorial(*arguments):
    return call(sys.executable, "-m", "fftutorial", *arguments)


def test_the_default_recipe_beats_the_paper_and_is_saved(tmp_path, mnist):
    done = fftutorial("--json", "--save", tmp_path / "n.pt")
    report = json.loads(done.stdout)
    assert done.stderr == "" and report["train_seconds"] > 0
    assert report["train_error"] < report["test_error"] < 0.0136
    saved = ff.load(tmp_path / "n.pt")
    assert saved.error_rate(mnist.test_x, mnist.test_y) == report["test_error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--recipe", "fast"], "invalid choice: 'fast'"),
        (["--device", "cuda:99"], "'cuda:99' is not available"),
        (["--dataset", "imdb"], "the text recipe"),
        (["--seed", "-1"], "seed must be"),
        (["--save", "no/such/folder/n.pt"], "there is no folder"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message):
    done = fftutorial(*arguments)
    assert done.returncode != 0 and done.stdout == ""
    assert message in done.stderr and "Traceback" not in done.stderr


def test_help_is_complete_and_does_not_wait_for_torch():
    done = call(sys.executable, "-X", "importtime", "-m", "fftutorial", "--help")
    assert "--recipe" in done.stdout and " torch" not in done.stderr
    assert (tuple(ff.RECIPES), tuple(DATASETS)) == (RECIPE_NAMES, DATASET_NAMES)


def test_divergence_gets_one_message(monkeypatch):
    monkeypatch.setitem(ff.RECIPES, "quick", ff.QUICK.but(widths=(8,), learning_rate=1e6))
    with pytest.raises(SystemExit, match="error: training diverged"):
        main(["--recipe", "quick"])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, source):
    copy, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "fftutorial", copy / "fftutorial")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, copy)
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    if source == "wheel":
        call(*pip, "wheel", *offline, "-w", tmp_path, copy, check=True)
        [package] = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]:
            call(*git, *step, check=True)
        package = f"git+{copy.as_uri()}"
    call(*pip, "install", *offline, "--target", target, package, check=True)
    copy.rename(tmp_path / "moved away")  # Windows would not delete git's read-only files

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}, "check": True}
    probe = "import fftutorial as ff; ff.recorded_network('classic'); print(ff.__file__)"
    assert call(sys.executable, "-c", probe, **outside).stdout.startswith(str(target))
    [program] = target.glob("*/fftutorial.exe" if os.name == "nt" else "bin/fftutorial")
    lines = call(program, "--recipe", "quick", **outside).stdout.splitlines()
    assert lines[1].startswith("training error") and lines[2].startswith("test error")
    assert float(lines[2].split()[-1].rstrip("%")) <= 2.0
