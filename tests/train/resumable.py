"""A run for the checkpoint tests. As a script, it runs in the folder that it is given."""

import sys

from jaxdl import optim, train
from tests.train.problems import blobs, fit


def run(folder, **options):
    defaults = {
        "data": blobs(40),
        "validation_data": blobs(9, seed=1),
        "optimizer": optim.adam(0.3),
        "epochs": 12,
        "callbacks": [
            train.EarlyStopping(patience=99),
            train.ReduceOnPlateau(patience=2, factor=0.5),
        ],
    }
    return fit(checkpoint_dir=folder, **defaults | options)


if __name__ == "__main__":
    run(sys.argv[1])
