"""Each example runs as a user would run it, and reaches the figure that the docs give."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

slow = pytest.mark.slow


EXAMPLES = Path(__file__).parents[1] / "examples"


def run(command, folder):
    name, *arguments = command.split()
    script = EXAMPLES / f"{name}.py"
    return subprocess.check_output([sys.executable, script, *arguments], cwd=folder, text=True)


@pytest.mark.parametrize(
    ("name", "label", "low", "high"),
    [
        ("quickstart", "Test accuracy:", 0.97, 1),
        ("custom_loop", "80% interval:", 0.65, 0.95),
        ("optimizers", "Saddle, Adam: ends at", -0.25, -0.24),
        pytest.param("fashion_mnist", "\nConvNet test accuracy:", 0.90, 1, marks=slow),
        pytest.param("adult", "Test AUC:", 0.92, 1, marks=slow),
        pytest.param("california_housing", "Test MSE:", 0, 0.30, marks=slow),
        pytest.param("banking77", "Test accuracy:", 0.89, 1, marks=slow),
        pytest.param("segmentation", "Test mean IoU:", 0.90, 1, marks=slow),
        pytest.param("fine_tuning", "Fine-tuned test accuracy:", 0.8, 1, marks=slow),
        pytest.param("residual_network --epochs 1", "Test accuracy:", 0.87, 1, marks=slow),
        pytest.param("tune_wide_deep", "Test AUC:", 0.92, 1, marks=slow),
        pytest.param(
            "architecture_search --trials 4", "best validation accuracy:", 0.5, 1, marks=slow
        ),
    ],
)
def test_the_figure_is_reached(name, label, low, high, tmp_path):
    assert low <= float(re.search(rf"{label} (-?[\d.]+)", run(name, tmp_path))[1]) <= high


@slow
def test_word2vec_finds_synonyms(tmp_path):
    assert re.search(r"stolen: .*\b(lost|stole)\b", run("word2vec", tmp_path))
