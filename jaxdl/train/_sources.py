"""Opening the training and validation data of a run."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxdl.preprocessing._columns import Columns
from jaxdl.preprocessing._scaler import Scaler
from jaxdl.train._data import Arrays, Data, Preparation, as_source, open_data
from jaxdl.train._inputs import Tree, frame_columns
from jaxdl.train._objective import Loss, unpack
from jaxdl.train._split import split_rows
from jaxdl.train._step import Augment, augmented
from jaxdl.train._task import LabelCheck, takes_class_numbers


@dataclasses.dataclass
class Sources:
    """The data of a run. `preparation` is what validation data, and any new data, goes through."""

    training: Data
    validation: Data | None
    preparation: Preparation
    augment: Augment | None

    def example(self) -> Tree:
        """One row of input, in the form that the model gets it."""
        x, y, _ = jax.tree.map(lambda a: a[:1], (self.validation or self.training).first_batch(1))
        if self.validation or not self.augment:
            return x
        shapes = jax.eval_shape(lambda: augmented(self.augment, jax.random.key(0), x, y)[0])
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def batch_size(self, requested: int) -> int:
        """Batches that come ready-made have their own size."""
        first = self.training.first_batch(1)
        return requested if self.training.size else len(jax.tree.leaves(first)[0])

    def check(self, labels: LabelCheck | None = None) -> None:
        for data in filter(None, (self.training, self.validation)):
            data.preparation.check_labels = labels
            data.check()
        self.preparation.check_labels = labels


def open_sources(
    data: Any,
    validation_data: Any,
    validation_split: float | None,
    *,
    loss: Loss,
    epochs: int,
    seed: int,
    preprocess: Any = None,
    augment: Augment | None = None,
    class_weight: Mapping[int, float] | None = None,
) -> Sources:
    source = as_source(data, "", epochs)
    if preprocess is None:
        columns = frame_columns(unpack(source if isinstance(source, tuple) else source.first)[0])
        preprocess = columns and Columns(columns)
    plain = Preparation(preprocess, class_numbers=takes_class_numbers(loss))
    for_training = dataclasses.replace(plain, class_weight=_checked(class_weight))
    scale_on_device = augment is not None and isinstance(preprocess, Scaler)
    if scale_on_device:
        # The augmentation sees the images as they are held, and its result is scaled.
        for_training.preprocess, augment = None, _then_scale(augment, preprocess)
    training = open_data(source, for_training)

    validation = None
    if validation_data is not None:
        if validation_split:
            raise ValueError("Pass validation_data or validation_split, not both.")
        name = "validation "
        validation = open_data(as_source(validation_data, name, epochs), plain, name)
    elif validation_split:
        if not isinstance(training, Arrays):
            raise ValueError("validation_split needs arrays; for batches, pass validation_data.")
        kept, held_out = split_rows(training.arrays[1], training.size, validation_split, seed)
        validation = dataclasses.replace(training, index=held_out, preparation=plain)
        if scale_on_device:
            validation.transform = preprocess.transform
        training.index = kept
    return Sources(training, validation, plain, augment)


def _then_scale(augment: Augment | None, scaler: Scaler) -> Augment:
    def both(key: Any, x: Tree, y: Tree) -> tuple[Tree, Tree]:
        x, y = augmented(augment, key, x, y)
        return scaler.transform(x), y

    return both


def _checked(class_weight: Any) -> Mapping[int, float] | None:
    if class_weight is not None and not (
        isinstance(class_weight, Mapping)
        and all(not isinstance(c, str) and 0 <= w < np.inf for c, w in class_weight.items())
    ):
        raise ValueError(
            f"class_weight must map class numbers to finite weights >= 0, got {class_weight}."
        )
    return class_weight
