"""The device's limits, which the other workloads are held against."""

import numpy as np

from benchmarks.measure import Workload, measure

SIZE, VALUES = 2048, 2**26


def matrix_product():
    import jax

    a = jax.device_put(np.random.default_rng(0).standard_normal((SIZE, SIZE), "f"))
    product = jax.jit(lambda a: a @ a)
    return measure(lambda: product(a).block_until_ready(), check=lambda _: [])


def memory():
    import jax

    x, negate = jax.device_put(np.ones(VALUES, "f")), jax.jit(lambda x: -x, donate_argnums=0)

    def run():
        nonlocal x
        x = negate(x).block_until_ready()

    return measure(run, check=lambda _: [])


WORKLOADS = {
    "matrix_product": Workload(
        f"{SIZE} x {SIZE} float32 matrices", {"JAX": matrix_product}, flops=2 * SIZE**3
    ),
    "memory_bandwidth": Workload("negating 256 MB in place", {"JAX": memory}, bytes=8 * VALUES),
}
