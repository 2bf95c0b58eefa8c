"""A run for the tests of many devices. As a script, it is one of two processes."""

import json
import sys

import jax

if __name__ == "__main__":
    jax.distributed.initialize(sys.argv[1], num_processes=2, process_id=int(sys.argv[2]))

import jax.numpy as jnp
import numpy as np
from flax import linen

from jaxdl import nn, optim, train
from tests.train.problems import fit


class Model(linen.Module):
    @linen.compact
    def __call__(self, x, train=False):
        image = nn.BatchNorm(not train)(nn.Conv(4, (3, 3), use_bias=False)(x["image"]))
        image = nn.max_pool(jnp.tanh(image), (2, 2), (2, 2)).mean((1, 2))
        features = jnp.concatenate([image, nn.Embed(10, 4)(x["id"])], -1)
        return nn.Dense(3)(nn.Dropout(0.2, deterministic=not train)(features))


rng = np.random.default_rng(0)
X = {"image": rng.standard_normal((37, 4, 4, 2)), "id": rng.integers(0, 10, 37)}
DATA = X, X["id"] % 3


def run(epochs=2, **options):
    callbacks = [train.EarlyStopping()]
    options |= {"optimizer": optim.adagrad(0.1), "metrics": ["auc"], "callbacks": callbacks}
    return fit(Model(), DATA, validation_data=DATA, epochs=epochs, **options)


def figures(trained):
    return [*np.ravel(list(trained.history.values())), *trained.predict(X).ravel().tolist()]


if __name__ == "__main__":
    options = {"mesh": jax.make_mesh((2,), ("data",)), "shard_tables": True}
    run(1, checkpoint_dir=f"{sys.argv[3]}/checkpoints", **options)
    trained = run(2, checkpoint_dir=f"{sys.argv[3]}/checkpoints", **options)
    trained.export(f"{sys.argv[3]}/model")
    print(json.dumps(figures(trained)))
