"""One layer for each CPU method, forward and backward: called alone, inside `scan`, and by lax."""

from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure

STEPS = 4


def convolution(size, inputs, outputs, stride=1, groups=1, holes=1):
    def layer(library, x, kernel):
        from jax import lax

        from jaxdl import ops

        return (ops if library == "jaxdl" else lax).conv_general_dilated(
            x,
            kernel,
            (stride, stride),
            [(size // 2, size // 2)] * 2,
            (holes, holes),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=groups,
        )

    return layer, inputs, (size, size, inputs // groups, outputs)


def norm_and_pool(library, x, scale):
    from flax import linen

    from jaxdl import nn

    layers = nn if library == "jaxdl" else linen
    stats = {"mean": 0 * scale, "var": 0 * scale}
    variables = {"params": {"scale": scale, "bias": scale}, "batch_stats": stats}
    x, _ = layers.BatchNorm(False).apply(variables, x, mutable="batch_stats")
    return layers.max_pool(x, (3, 3), (2, 2)) + layers.avg_pool(x, (3, 3), (2, 2))


LAYERS = {
    "pointwise": convolution(1, 64, 128),
    "few_channel": convolution(3, 3, 32),
    "narrow": convolution(3, 8, 8),
    "3x3": convolution(3, 64, 64),
    "5x5": convolution(5, 32, 48),
    "strided": convolution(3, 32, 64, stride=2),
    "transposed": convolution(3, 32, 16, holes=2),
    "depthwise": convolution(3, 64, 64, groups=64),
    "norm_and_pool": (norm_and_pool, 64, (64,)),
}


def run(name, library, scan=False):
    import jax

    (layer, channels, shape), rng = LAYERS[name], np.random.default_rng(0)
    images = [
        jax.device_put(rng.standard_normal((32, 28, 28, channels), "f")) for _ in range(STEPS)
    ]
    weights = jax.device_put(rng.standard_normal(shape, "f"))

    def step(x):
        loss = jax.grad(lambda x, w: (layer(library, x, w) ** 2).sum(), (0, 1))
        return [
            gradient.ravel()[:: gradient.size // 16][:16] + (gradient**2).mean() ** 0.5
            for gradient in loss(x, weights)
        ]

    if scan:
        function = partial(jax.jit(partial(jax.lax.map, step)), jax.numpy.stack(images))
    else:
        alone = jax.jit(step)

        def function():
            return list(zip(*map(alone, images), strict=True))

    def check(result):
        return flat(*(np.asarray(each) / np.abs(np.asarray(each)).max() for each in result))

    return measure(lambda: jax.block_until_ready(function()), STEPS, check)


WORKLOADS = {
    f"op_{name}": Workload(
        f"a {name.replace('_', ' ')} layer on 32 images of 28x28, forward and backward",
        {
            "jaxdl in scan": partial(run, name, "jaxdl", scan=True),
            "jaxdl": partial(run, name, "jaxdl"),
            "lax": partial(run, name, "lax"),
        },
    )
    for name in LAYERS
}
