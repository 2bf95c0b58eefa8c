"""Public data sets: downloaded once and checked, or read from the folder named by JAXDL_DATA."""

from jaxdl.datasets._fashion_mnist import fashion_mnist

__all__ = ["fashion_mnist"]
