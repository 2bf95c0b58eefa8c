"""Convolution, pooling and batch norm as pure functions, tuned for CPU and lax's elsewhere."""

from jaxdl.ops._batch_norm import BatchStats, batch_norm, batch_stats
from jaxdl.ops._conv import conv_general_dilated, conv_transpose
from jaxdl.ops._conv_arithmetic import conv_cost, conv_output_size, separable_conv_cost
from jaxdl.ops._local_response_norm import local_response_norm
from jaxdl.ops._lookup import lookup, sparse_value_and_grad
from jaxdl.ops._pool import avg_pool, max_pool
from jaxdl.ops._row_sparse import RowSparse, is_row_sparse

__all__ = [
    "BatchStats",
    "RowSparse",
    "avg_pool",
    "batch_norm",
    "batch_stats",
    "conv_cost",
    "conv_general_dilated",
    "conv_output_size",
    "conv_transpose",
    "is_row_sparse",
    "local_response_norm",
    "lookup",
    "max_pool",
    "separable_conv_cost",
    "sparse_value_and_grad",
]
