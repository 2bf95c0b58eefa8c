"""Train a small CNN on scikit-learn's bundled 8x8 digits. Needs no network."""

import optax

import jaxdl
from jaxdl import losses, models, optim

try:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split
except ImportError:
    raise SystemExit(
        "This needs scikit-learn. In a clone, run: pip install '.[examples]'"
    ) from None

digits = load_digits()
images = digits.images[..., None] / 16
x, x_test, y, y_test = train_test_split(
    images, digits.target, test_size=0.2, stratify=digits.target, random_state=0
)

trained = jaxdl.fit(
    models.ConvNet(num_classes=10, pool=(False, True), dropout=0.3),
    (x, y),
    loss=losses.softmax_cross_entropy_with_integer_labels,
    optimizer=optim.adam(optax.cosine_decay_schedule(3e-3, decay_steps=900)),
    metrics=["accuracy"],
    epochs=20,
)
print(f"Test accuracy: {trained.evaluate((x_test, y_test))['accuracy']:.4f}")
