"""A table of any linen model's layers, made by tracing it."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen
from jax.ad_checkpoint import checkpoint_name

from jaxdl._table import format_table
from jaxdl.models._census import Field, Reach, walk
from jaxdl.nn._mode import mode_argument

_MARK = "jaxdl.summary "
_POOLS = {"reduce_window_max": "max_pool", "reduce_window_sum": "avg_pool"}


@dataclasses.dataclass
class Layer:
    """One call of a module. The counts leave out whatever has a row of its own.

    Attributes:
        name: Its path among the variables.
        output_shape: Of its first output.
        receptive_field: How many inputs an output depends on along each spatial axis. None once
            positions have been mixed or enlarged.
    """

    name: str
    kind: str
    output_shape: tuple[int, ...] = ()
    parameters: int = 0
    macs: int = 0
    receptive_field: tuple[int, ...] | None = None


@dataclasses.dataclass(repr=False)
class Summary:
    """The layers in the order that they finish, so the model itself is last. Prints as a table."""

    layers: list[Layer]

    @property
    def parameters(self) -> int:
        """How many values are trained. Batch statistics are not among them."""
        return sum(layer.parameters for layer in self.layers)

    @property
    def macs(self) -> int:
        """The multiply-adds in convolutions and matrix products, for the whole batch given."""
        return sum(layer.macs for layer in self.layers)

    def __repr__(self) -> str:
        def counts(of: Any) -> list[str]:
            return [f"{of.parameters:,}", f"{of.macs:,}"]

        def row(layer: Layer) -> list[str]:
            field = "x".join(map(str, layer.receptive_field or ()))
            return [layer.name, layer.kind, str(layer.output_shape), *counts(layer), field]

        header = ["Layer", "Type", "Output", "Parameters", "Multiply-adds", "Receptive field"]
        total = ["Total", "", "", *counts(self), ""]
        return format_table(header, [list(map(row, self.layers)), [total]], "<<<>>>")


def summary(model: linen.Module, x: Any, *, depth: int | None = None, **kwargs: Any) -> Summary:
    """Each layer's output shape, parameters, multiply-adds and receptive field. Nothing is run.

    Args:
        x: A batch, or a pytree of them. A shape, with the batch size first, stands for floats.
        depth: Modules nested deeper than this are counted in their parents' rows.
        kwargs: Further arguments of the model.

    >>> from jaxdl import nn
    >>> summary(nn.Conv(8, (3, 3)), np.ones((1, 5, 5, 2)))
    Layer  Type  Output        Parameters  Multiply-adds  Receptive field
    ---------------------------------------------------------------------
           Conv  (1, 5, 5, 8)         152          3,600              3x3
    ---------------------------------------------------------------------
    Total                             152          3,600
    """
    if isinstance(x, tuple) and all(isinstance(size, int) for size in x):
        x = jax.ShapeDtypeStruct(x, jnp.float32)
    elif hasattr(x, "columns") or (isinstance(x, list) and not hasattr(x[0], "shape")):
        x = np.asarray(x)
    key, kwargs = jax.random.key(0), mode_argument(model, False) | kwargs
    variables = jax.eval_shape(lambda x: model.init(key, x, **kwargs), x)

    def mark(call: Callable[..., Any], args: Sequence[Any], kwargs: Any, context: Any) -> Any:
        """Leaves an equation before and after each call, whatever transformation it is in."""
        path = context.module.path
        if context.method_name.strip("_") == "setup" or (depth is not None and len(path) > depth):
            return call(*args, **kwargs)
        layer = "/".join(path), type(context.module).__name__
        _leave_mark(args, "start", *layer)
        result = call(*args, **kwargs)
        _leave_mark(result, "end", *layer)
        return result

    def apply(variables: Any, x: Any) -> Any:
        with linen.intercept_methods(mark):
            return model.apply(variables, x, rngs=key, mutable=True, **kwargs)[0]

    calls = _calls(
        jax.make_jaxpr(apply)(variables, x).jaxpr, len(jax.tree.leaves(variables)), depth
    )
    first_calls = {layer.name: layer for layer in reversed(calls)}
    for path, leaf in jax.tree.leaves_with_path(linen.meta.unbox(variables.get("params", {}))):
        names = jax.tree_util.keystr(path, simple=True, separator="/").split("/")
        owners = ("/".join(names[:length]) for length in reversed(range(len(names))))
        next(first_calls[name] for name in owners if name in first_calls).parameters += leaf.size
    parents = {layer.name.rpartition("/")[0] for layer in calls} - {""}
    return Summary([c for c in calls if c.name not in parents or c.parameters or c.macs])


def _leave_mark(tree: Any, *label: str) -> None:
    arrays = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]
    checkpoint_name(arrays[0] if arrays else jnp.zeros(()), _MARK + json.dumps(label))


def _calls(jaxpr: Any, first_input: int, depth: int | None) -> list[Layer]:
    running: list[Layer] = []
    finished: list[Layer] = []

    def visit(equation: Any, macs: int, field: Field | None) -> None:
        primitive = equation.primitive.name
        label = equation.params["name"] if primitive == "name" else ""
        event, name, kind = json.loads(label[len(_MARK) :]) if label.startswith(_MARK) else [""] * 3
        spatial = field[: equation.outvars[0].aval.ndim - 2] if field else ()
        sizes = tuple(reach.last - reach.first + 1 for reach in spatial) or None
        if primitive in _POOLS and field is not None:  # Functions, but they belong in the table.
            path = [*filter(None, running[-1].name.split("/")), _POOLS[primitive]]
            if depth is None or len(path) <= depth:
                shape = equation.outvars[0].aval.shape
                finished.append(Layer("/".join(path), path[-1], shape, receptive_field=sizes))
        elif event == "end" and any(layer.name == name for layer in running):
            # Flax's scan traces its body once more, which can leave a start without an end.
            while (layer := running.pop()).name != name:
                running[-1].macs += layer.macs
            layer.output_shape, layer.receptive_field = equation.invars[0].aval.shape, sizes
            if not running or running[-1] is not layer:
                finished.append(layer)
        elif event == "start":
            # A module's call of its own methods, or of its base class, is no further layer.
            same = running and running[-1].name == name
            running.append(running[-1] if same else Layer(name, kind))
        elif macs:
            running[-1].macs += macs

    inputs = list(enumerate(jaxpr.invars))[first_input:]
    walk(jaxpr, {i: (Reach(),) * (x.aval.ndim - 1) for i, x in inputs}, visit)
    return finished
