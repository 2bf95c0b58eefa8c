"""Small models and data that the tests of training share."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen

import jaxdl
from jaxdl import losses, nn, optim


class Net(linen.Module):
    """Has all the kinds of state: parameters, batch statistics and random draws."""

    width: int = 8
    dropout: float = 0.2

    @linen.compact
    def __call__(self, x, train=False):
        x = nn.Dense(self.width, use_bias=False, name="body")(x)
        x = nn.BatchNorm(not train, momentum=0.5, name="norm")(x)
        return nn.Dense(3, name="head")(
            nn.Dropout(self.dropout, deterministic=not train)(jnp.tanh(x))
        )


class Echo(linen.Module):
    """Returns its input plus a bias, so that a test can choose each row's loss."""

    @linen.compact
    def __call__(self, x):
        bias = self.param("bias", linen.zeros_init(), ())
        return jax.tree.map(lambda leaf: leaf + bias, x)


def blobs(rows=48, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    return rng.standard_normal((rows, 4)) + 3 * np.eye(3, 4)[y], y


def fit(model=None, data=None, **options):
    defaults = {
        "loss": losses.softmax_cross_entropy_with_integer_labels,
        "optimizer": optim.adam(0.05),
        "batch_size": 16,
        "verbose": False,
    }
    return jaxdl.fit(model or Net(), blobs() if data is None else data, **defaults | options)


def fit_echo(data, rate=0.0, **options):
    return fit(
        Echo(), data, **{"loss": losses.squared_error, "optimizer": optim.sgd(rate)} | options
    )
