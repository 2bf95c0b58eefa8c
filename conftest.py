"""Strict settings for the tests and the doctests."""

import os

os.environ["KERAS_BACKEND"] = "jax"
os.environ["MPLBACKEND"] = "Agg"
# Compiling takes most of the tests' time. XLA_FLAGS="" tests the fully optimised code instead.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")

import jax

jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")
if jax.default_backend() != "cpu":
    # Accelerators multiply float32 matrices at lower precision unless told otherwise.
    jax.config.update("jax_default_matmul_precision", "highest")
