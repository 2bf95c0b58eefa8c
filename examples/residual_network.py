"""A residual network from jaxdl's blocks, trained for accuracy on Fashion-MNIST."""

import argparse
from functools import partial

import jax
import optax
from flax import linen

import jaxdl
from jaxdl import datasets, losses, nn, optim, preprocessing, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=9)
epochs = parser.parse_args().epochs


class Network(linen.Module):
    @linen.compact
    def __call__(self, x, train=False):
        x = nn.max_pool(nn.ConvBlock(48)(x, train), (2, 2), (2, 2))
        x = nn.ResidualBlock(48)(x, train)
        x = nn.max_pool(nn.ConvBlock(128)(x, train), (2, 2), (2, 2))
        x = nn.ResidualBlock(128)(x, train)
        return nn.Dense(10)(x.mean((1, 2)))


def augment(key, images):
    flip, crop = jax.random.split(key)
    return train.random_crop(crop, train.random_flip(flip, images), padding=1)


(x, y), test = datasets.fashion_mnist()
print(jaxdl.summary(Network(), x[:1], depth=1))

steps = epochs * 57_000 // 128
trained = jaxdl.fit(
    Network(),
    (x, y),
    loss=partial(losses.softmax_cross_entropy_with_integer_labels, label_smoothing=0.1),
    optimizer=optim.adamw(optax.cosine_onecycle_schedule(steps, 6e-3, 0.15), weight_decay=0.05),
    metrics=["accuracy"],
    preprocess=preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x),
    augment=augment,
    validation_split=0.05,
    epochs=epochs,
    batch_size=128,
)
print(f"Test accuracy: {trained.evaluate(test)['accuracy']:.4f}")
