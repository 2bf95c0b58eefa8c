"""Holding out part of the rows for validation."""

import numpy as np

from jaxdl._arrays import Tree


def split_rows(y: Tree, rows: int, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers for training and for validation: shuffled, and stratified for class labels."""
    held_out = round(rows * fraction)
    if not 0 < fraction < 1 or not 0 < held_out < rows:
        raise ValueError(
            f"validation_split={fraction} of {rows} rows must leave some for both training and "
            "validation."
        )
    rng = np.random.default_rng(seed)
    order = rng.permutation(rows)
    classes = _classes(y)
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
    # Evenly spaced picks from rows grouped by class give each class its share, to within one.
    picked = np.zeros(rows, bool)
    picked[order[((np.arange(held_out) + 0.5) * rows / held_out).astype(int)]] = True
    return np.flatnonzero(~picked), np.flatnonzero(picked)


def _classes(y: Tree) -> np.ndarray | None:
    if not isinstance(y, np.ndarray) or y.ndim > 2:
        return None
    if y.size == len(y):
        return y.ravel() if (y % 1 == 0).all() else None
    return y.argmax(1) if (y.sum(1) == 1).all() else None
