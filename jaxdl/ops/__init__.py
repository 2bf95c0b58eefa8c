"""Convolution, pooling and batch norm as pure functions, tuned for CPU and lax's elsewhere."""

from jaxdl.ops._batch_norm import BatchStats, batch_norm, batch_stats
from jaxdl.ops._conv import conv_general_dilated, conv_transpose
from jaxdl.ops._lookup import lookup, sparse_value_and_grad
from jaxdl.ops._pool import avg_pool, max_pool
from jaxdl.ops._row_sparse import RowSparse, is_row_sparse

__all__ = [
    "BatchStats",
    "RowSparse",
    "avg_pool",
    "batch_norm",
    "batch_stats",
    "conv_general_dilated",
    "conv_transpose",
    "is_row_sparse",
    "lookup",
    "max_pool",
    "sparse_value_and_grad",
]
