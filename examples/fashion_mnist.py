"""Train a plain and a separable CNN on Fashion-MNIST, and plot their learning curves."""

import argparse

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=4)
parser.add_argument("--rows", type=int, default=60_000, help="how many training images to use")
args = parser.parse_args()

(x, y), test = datasets.fashion_mnist()
scaler = preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x)

for model, batch_size in [(models.ConvNet(), 128), (models.SeparableConvNet(), 64)]:
    name = type(model).__name__
    print(name)
    trained = jaxdl.fit(
        model,
        (x[: args.rows], y[: args.rows]),
        loss=losses.softmax_cross_entropy_with_integer_labels,
        optimizer=optim.adam(1e-3),
        metrics=["accuracy"],
        preprocess=scaler,
        validation_split=0.05,
        epochs=args.epochs,
        batch_size=batch_size,
    )
    trained.history.plot(f"fashion_mnist_{name}.png")
    print(f"{name} test accuracy: {trained.evaluate(test)['accuracy']:.4f}")
