"""Public data sets: downloaded once and checked, or read from the folder named by JAXDL_DATA."""

from jaxdl.datasets._adult import adult
from jaxdl.datasets._banking77 import banking77
from jaxdl.datasets._blood_cells import blood_cells
from jaxdl.datasets._california_housing import california_housing
from jaxdl.datasets._fashion_mnist import fashion_mnist

__all__ = ["adult", "banking77", "blood_cells", "california_housing", "fashion_mnist"]
