"""The controller designs a convolutional cell for Fashion-MNIST, beside random search.

The network is a stem and two copies of the cell, each of which halves the image. Every cell is
another program, so most of the time goes on compiling.
"""

import argparse

import numpy as np

from jaxdl import datasets, losses, models, optim, preprocessing, search

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=20, help="for each strategy")
trials = parser.parse_args().trials

# For each branch of two blocks: which earlier state it reads, and what it does to it.
BRANCHES = ["1a", "1b", "2a", "2b"]
space = {}
for branch in BRANCHES:
    space[f"in{branch}"] = search.Choice(range(1 + int(branch[0])))
    space[f"op{branch}"] = search.Choice(["identity", "avg", "max", "conv1", "conv3", "sep3"])


def build(params):
    a, b, c, d = ((params[f"in{branch}"], params[f"op{branch}"]) for branch in BRANCHES)
    cell = models.Cell([(*a, *b), (*c, *d)])
    options = {"blocks": (0, 0, 0), "features": 16, "width": 0.5, "small_stem": True}
    return models.NASNetMobile(10, reduction=cell, **options), optim.adam(0.01)


(x, y), _ = datasets.fashion_mnist()
for name, strategy in [
    ("Controller", search.Controller(space, learning_rate=0.05)),  # Bolder, for so few trials.
    ("Random search", "random"),
]:
    study = search.tune(
        build,
        (x[:4096], y[:4096]),
        space,
        loss=losses.softmax_cross_entropy_with_integer_labels,
        metrics=["accuracy"],
        monitor="val_accuracy",
        preprocess=preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x[:4096]),
        validation_data=(x[-1024:], y[-1024:]),
        epochs=2,
        batch_size=64,
        strategy=strategy,
        trials=trials,
    )
    later = np.mean([trial.value for trial in study.trials[trials // 2 :]])
    print(study.table(3), study.trained.model.reduction, sep="\n")
    print(f"{name} best validation accuracy: {study.best.value:.4f}; later half's mean {later:.4f}")
