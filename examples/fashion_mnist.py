"""Train a plain and a separable CNN on Fashion-MNIST, and plot their learning curves."""

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing

(x, y), test = datasets.fashion_mnist()
scaler = preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x)

for model, batch_size in [(models.ConvNet(), 128), (models.SeparableConvNet(), 64)]:
    name = type(model).__name__
    print(name)
    trained = jaxdl.fit(
        model,
        (x, y),
        loss=losses.softmax_cross_entropy_with_integer_labels,
        optimizer=optim.adam(1e-3),
        metrics=["accuracy"],
        preprocess=scaler,
        validation_split=0.05,
        epochs=4,
        batch_size=batch_size,
    )
    trained.history.plot(f"fashion_mnist_{name}.png")
    print(f"{name} test accuracy: {trained.evaluate(test)['accuracy']:.4f}")
