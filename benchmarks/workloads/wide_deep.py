"""A wide & deep step on 26 Zipf-distributed id columns, batch 1,024, with 16-wide embeddings.

The deep part is a 100-50 MLP. jaxdl and PyTorch update only the rows in the batch; optax has
no way to. Contenders must agree on the mean loss of the first epoch.
"""

from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure
from benchmarks.workloads import _builders, _loops

COLUMNS, WIDTH, BATCH, STEPS = 26, 16, 1024, 48
RATES = {"adagrad": 0.1, "adam": 0.003}


def data(rows):
    """Frequent ids are scattered over the table. The label can be learnt from the first column."""
    rng, size = np.random.default_rng(0), rows // COLUMNS
    ranks = rng.zipf(1.1, (STEPS * BATCH, COLUMNS)) % size
    return rng.permutation(size).astype(np.int32)[ranks], np.float32(ranks[:, 0] < 20)


def batches(rows):
    """With ids as rows of the one table."""
    ids, labels = data(rows)
    ids += np.arange(COLUMNS) * (rows // COLUMNS)
    return list(zip(np.split(ids, STEPS), np.split(labels, STEPS), strict=True))


def linen_variables(model, x):
    variables = _builders.linen_variables(model, x)
    variables["params"]["deep"]["embedding"] += 0.01
    return variables


def with_jaxdl(rows, rule):
    from jaxdl import losses, models, optim

    model, (ids, labels) = models.WideDeep(categorical=(rows // COLUMNS,) * COLUMNS), data(rows)
    return _loops.time_fit(
        model,
        ({"categorical": ids}, labels),
        STEPS,
        flat,
        loss=losses.sigmoid_binary_cross_entropy,
        optimizer={"adagrad": optim.adagrad, "adam": optim.lazy_adam}[rule](RATES[rule]),
        variables=linen_variables(model, {"categorical": ids[:1]}),
        batch_size=BATCH,
        shuffle=False,
    )


def with_flax(rows, rule):
    import jax
    import optax
    from flax import linen

    class Model(linen.Module):
        @linen.compact
        def __call__(self, ids, train=False):
            x = linen.Embed(rows, WIDTH, name="deep")(ids).reshape(len(ids), -1)
            for width in (100, 50):
                x = linen.relu(linen.Dense(width)(x))
            return (linen.Dense(1)(x) + linen.Embed(rows, 1, name="wide")(ids).sum(1))[:, 0]

    optimizer, data = getattr(optax, rule)(RATES[rule]), batches(rows)
    variables = jax.device_put(linen_variables(Model(), data[0][0]))
    step = _loops.flax_step(Model(), optimizer, optax.sigmoid_binary_cross_entropy)
    state = variables, optimizer.init(variables["params"])
    return measure(_loops.jax_epoch(step, state, data), STEPS)


def with_torch(rows, rule):
    import torch
    from torch import nn, optim

    device = _loops.torch_device()
    deep, wide = (
        nn.Embedding.from_pretrained(
            torch.full((rows, width), value, device=device), False, sparse=True
        )
        for width, value in [(WIDTH, 0.01), (1, 0.0)]
    )
    layers = [nn.Linear(COLUMNS * WIDTH, 100), nn.Linear(100, 50), nn.Linear(50, 1)]
    for layer in layers:
        layer.weight.data = torch.from_numpy(_builders.kernel(tuple(layer.weight.T.shape)).T.copy())
        layer.bias.data.zero_()
    mlp = nn.Sequential(nn.Flatten(), layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    dense, tables, rate = mlp.to(device).parameters(), [deep.weight, wide.weight], RATES[rule]
    if rule == "adam":
        optimizers = [optim.Adam(dense, rate, fused=True), optim.SparseAdam(tables, rate)]
    else:
        optimizers = [optim.Adagrad([*dense, *tables], rate, initial_accumulator_value=0.1)]

    def forward(ids):
        return (mlp(deep(ids)) + wide(ids).sum(1))[:, 0]

    data = [[torch.tensor(array, device=device) for array in batch] for batch in batches(rows)]
    loss = nn.functional.binary_cross_entropy_with_logits
    return measure(_loops.torch_epoch(forward, optimizers, loss, data), STEPS)


def workload(rule, name):
    contenders = {"jaxdl fit": with_jaxdl, "Flax + optax": with_flax, "PyTorch sparse": with_torch}
    return Workload(
        f"wide & deep on 26 id columns, 2M rows x 16, batch 1,024, {name}; one training step",
        {label: partial(contender, 2_000_000, rule) for label, contender in contenders.items()},
        # optax's Adam also moves rows that are not in the batch.
        tolerance=0.05 if rule == "adam" else 1e-3,
        flops=6 * BATCH * (COLUMNS * WIDTH * 100 + 100 * 50 + 50),
    )


WORKLOADS = {
    "wide_deep_adagrad": workload("adagrad", "AdaGrad"),
    "wide_deep_adam": workload("adam", "lazy Adam (dense for optax)"),
    "wide_deep_scaling": Workload(
        "the same AdaGrad step as the table grows",
        {f"jaxdl, {rows:,} rows": partial(with_jaxdl, rows, "adagrad") for rows in (10**5, 10**7)},
        tolerance=0.05,  # The ids differ.
    ),
}
