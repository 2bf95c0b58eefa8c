"""Strict settings for the tests and the doctests."""

import os

os.environ["KERAS_BACKEND"] = "jax"
os.environ["MPLBACKEND"] = "Agg"

import jax

jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")
if jax.default_backend() != "cpu":
    # Accelerators multiply float32 matrices at lower precision unless told otherwise.
    jax.config.update("jax_default_matmul_precision", "highest")
