"""Opening the training and validation data of a run."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxdl._arrays import Tree
from jaxdl.preprocessing._columns import Columns
from jaxdl.preprocessing._scaler import Scaler
from jaxdl.train._data import Arrays, Data, Preparation, as_source, open_data
from jaxdl.train._identity import fingerprint
from jaxdl.train._inputs import frame_columns
from jaxdl.train._objective import Loss, unpack
from jaxdl.train._split import split_rows
from jaxdl.train._step import Augment, augmented
from jaxdl.train._task import Task, takes_class_numbers


@dataclasses.dataclass
class Sources:
    """The data of a run. `preparation` is what validation data, and any new data, goes through."""

    training: Data
    validation: Data | None
    preparation: Preparation
    augment: Augment | None

    def example(self) -> tuple[Tree, Tree]:
        """One row of input, in the form that the model gets it, and its label."""
        source = self.validation if self.validation and self.augment else self.training
        x, y, _ = jax.tree.map(lambda leaf: leaf[:1], source.first_batch(1))
        if self.augment and not self.validation:
            shapes = jax.eval_shape(lambda: augmented(self.augment, jax.random.key(0), x, y)[0])
            x = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return x, y

    def training_rows(self, index: np.ndarray) -> Arrays:
        """Some of the training rows, prepared as validation rows are."""
        assert isinstance(self.training, Arrays)
        rows = dataclasses.replace(self.training, index=index, preparation=self.preparation)
        if self.training.preparation.preprocess is not self.preparation.preprocess:
            rows.transform = self.preparation.preprocess.transform
        return rows

    def batch_size(self, requested: int) -> int:
        """Batches that come ready-made have their own size."""
        first = self.training.first_batch(1)
        return requested if self.training.size else len(jax.tree.leaves(first)[0])

    def fingerprint(self) -> list[list[float]]:
        """Of whichever data is held as arrays. Batches cannot be read without using them up."""
        held = [data for data in (self.training, self.validation) if isinstance(data, Arrays)]
        first_rows = [data.first_batch(8) for data in held]  # These show any later preprocessing.
        return fingerprint([[data.arrays for data in held], first_rows])

    def copy(self) -> Sources:
        """The same data, to be checked against another model."""

        def own(data: Any) -> Any:
            return data and dataclasses.replace(data, preparation=copy.copy(data.preparation))

        parts = own(self.training), own(self.validation), copy.copy(self.preparation)
        return Sources(*parts, self.augment)

    def check(self, task: Task) -> None:
        self.preparation.check_labels = task.check_labels
        for data in filter(None, (self.training, self.validation)):
            data.preparation.check_labels = task.check_labels
            data.check()


def open_sources(
    data: Any,
    validation_data: Any,
    validation_split: float | None,
    *,
    loss: Loss,
    passes: int,
    seed: int,
    preprocess: Any = None,
    augment: Augment | None = None,
    class_weight: Mapping[int, float] | None = None,
) -> Sources:
    source = as_source(data, "", passes)
    x, y, _ = unpack(source if isinstance(source, tuple) else source.first)
    preprocess, labels = _own_copy(preprocess, frame_columns(x)), _own_copy(None, frame_columns(y))
    plain = Preparation(preprocess, class_numbers=takes_class_numbers(loss), label_columns=labels)
    for_training = dataclasses.replace(plain, class_weight=_checked(class_weight))
    images = getattr(x, "ndim", 0) == 4 or getattr(x, "dtype", None) == np.uint8
    if augment and isinstance(preprocess, Scaler) and images:
        # The augmentation sees the images as they are held, and its result is scaled.
        for_training.preprocess, augment = None, _then_scale(augment, preprocess)
    sources = Sources(open_data(source, for_training), None, plain, augment)

    if validation_data is not None:
        if validation_split:
            raise ValueError("Pass validation_data or validation_split, not both.")
        name = "validation "
        sources.validation = open_data(as_source(validation_data, name, passes), plain, name)
    elif validation_split:
        training = sources.training
        if not isinstance(training, Arrays):
            raise ValueError("validation_split needs arrays; for batches, pass validation_data.")
        kept, held_out = split_rows(training.arrays[1], training.size, validation_split, seed)
        training.index, sources.validation = kept, sources.training_rows(held_out)
    return sources


def _own_copy(preprocess: Any, columns: list[Any] | None) -> Any:
    """One that refitting the caller's does not change, and that reads frames in the same order."""
    if preprocess is None:
        return Columns(columns) if columns else None
    preprocess = copy.copy(preprocess)
    if columns and isinstance(preprocess, Scaler) and preprocess.input_names is None:
        preprocess.input_names = tuple(columns)
    return preprocess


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
