"""What `fit` and `search.tune` both work out before the first step."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import optax
from flax import linen

from jaxdl._arrays import Tree
from jaxdl.metrics import Metric
from jaxdl.preprocessing._columns import Columns
from jaxdl.train._history import History
from jaxdl.train._model import forward
from jaxdl.train._objective import Loss
from jaxdl.train._paths import Selection
from jaxdl.train._placement import Placement
from jaxdl.train._program import final_squashing
from jaxdl.train._sources import Sources
from jaxdl.train._step import Step, make_step
from jaxdl.train._task import Task
from jaxdl.train._trained import Trained


@dataclasses.dataclass
class Setup:
    """All of a run but its model and optimizer."""

    sources: Sources
    loss: Loss
    metrics: Sequence[Metric]
    class_weight: Mapping[int, float] | None
    frozen: Selection
    compute_dtype: Any
    placement: Placement

    def __post_init__(self) -> None:
        self.example, self._label = self.sources.example()

    def figure_names(self) -> list[str]:
        names = ["loss", *(metric.name for metric in self.metrics)]
        return names + [f"val_{name}" for name in names if self.sources.validation]

    def untrained(self, model: linen.Module, variables: Tree, batch_size: int) -> Trained:
        """Checks the data against the model, and settles how the loss reads its outputs."""
        trace = jax.make_jaxpr(lambda v: forward(model, v, self.example).outputs, return_shape=True)
        program, outputs = trace(variables)
        task = Task(self.loss, self.metrics, outputs, self._label)
        task.check_last_layer(final_squashing(program.jaxpr))
        task.check_classes(self.class_weight)
        self.sources.check(task)
        task.settle()
        scoring = (task.loss, task.metrics, self.compute_dtype)
        feeding = (self.sources.preparation, self.placement)
        shapes = (self.example, outputs, batch_size)
        return Trained(model, variables, History(), *scoring, *feeding, *shapes)

    def step(
        self, model: linen.Module, optimizer: optax.GradientTransformation, like: Trained
    ) -> Step:
        return make_step(
            model,
            optimizer,
            like.loss,
            metrics=like.metrics,
            augment=self.sources.augment,
            frozen=self.frozen,
            compute_dtype=self.compute_dtype,
            mean_weight=self.sources.training.mean_weight,
        )

    def settings(self, batch_size: int, augment: Any) -> dict[str, Any]:
        """What must stay the same for saved work to be resumed."""
        sources, preprocess = self.sources, self.sources.preparation.preprocess
        columns_only = isinstance(preprocess, Columns)
        return {
            "augment": augment,
            "frozen": self.frozen,
            "compute_dtype": self.compute_dtype,
            "preprocess": None if columns_only else preprocess and type(preprocess).__name__,
            "loss": self.loss,
            "metrics": [metric.name for metric in self.metrics],
            "data size": sources.training.size,
            "validation size": sources.validation and (sources.validation.size or "batches"),
            "batch size": sources.batch_size(batch_size),
            "class_weight": self.class_weight,
        }
