"""One file that holds a compiled model, its variables and its preprocessing."""

import dataclasses
import functools
import io
import itertools
import json
import zipfile
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import jax
import numpy as np
from flax import linen, serialization
from jax import export
from jax.experimental import multihost_utils

from jaxdl._arrays import Tree
from jaxdl._files import write_atomically
from jaxdl.ops._cpu.loops import keep_own_loops
from jaxdl.preprocessing._saving import from_json, to_json
from jaxdl.train._placement import Placement
from jaxdl.train._predictor import Predictor

FORMAT_VERSION = 1


def write(
    path: str | PathLike[str],
    apply: Callable[[Tree, Tree], Tree],
    variables: Tree,
    example: Tree,
    preprocess: Any,
    batch_sizes: dict[str, int],
) -> None:
    """Under `jax.distributed`, every process calls this, and the first one writes."""
    members: dict[str, Any] = {} if preprocess is None else {"preprocess.json": to_json(preprocess)}
    # As nested dicts of arrays, the variables can be read without any class of the model's.
    unboxed = linen.meta.unbox(variables)
    plain = serialization.to_state_dict(unboxed)
    if jax.process_count() > 1:
        plain = multihost_utils.process_allgather(plain, tiled=True)
    plain = jax.device_get(plain)

    def function(plain: Tree, x: Tree) -> Tree:
        leaves = jax.tree.leaves(serialization.from_state_dict(unboxed, plain))
        x = jax.tree.map_with_path(lambda path, _: _follow(x, path), example)
        return _builtin(apply(jax.tree.unflatten(jax.tree.structure(variables), leaves), x))

    scope = export.SymbolicScope()

    def symbolic(path: Any, leaf: np.ndarray) -> jax.ShapeDtypeStruct:
        grows = preprocess is not None and preprocess._varies_in_length(path)
        spec = f"batch, length{next(lengths)}" if grows else "batch, ..."
        return jax.ShapeDtypeStruct(
            export.symbolic_shape(spec, scope=scope, like=leaf.shape), leaf.dtype
        )

    lengths = itertools.count()
    x = jax.tree.map_with_path(symbolic, _widest(functools.partial(apply, variables), example))
    compiled = export.export(jax.jit(function), platforms=("cpu", "cuda", "rocm", "tpu"))
    manifest = {"format": FORMAT_VERSION, "jax": jax.__version__, **batch_sizes}
    members["manifest.json"] = json.dumps(manifest)
    members["variables.msgpack"] = serialization.msgpack_serialize(plain)
    members["function.jaxexport"] = bytes(compiled(plain, _builtin(x)).serialize())
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    if jax.process_index() == 0:
        write_atomically(path, content.getvalue())


@dataclasses.dataclass(eq=False, repr=False)
class Exported:
    """What `load` returns.

    Attributes:
        variables: The model's collections as NumPy arrays, to pass to `fit` or `model.apply`.
        preprocess: The fitted scaler or encoder, if there was one.
    """

    variables: dict[str, Tree]
    preprocess: Any
    _function: bytes
    _manifest: dict[str, Any]
    _executables: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False)

    def predict(self, x: Any, batch_size: int | None = None) -> Any:
        """The model's outputs for raw rows, as from `Trained.predict`."""
        predictor = Predictor(self._deserialized[1], self.preprocess)
        return predictor(self._call, _builtin(x), batch_size, lambda: self._batch_size)

    def _call(self, x: Tree) -> Tree:
        function, example, variables = self._deserialized
        x = jax.tree.map_with_path(_conform, x, example)
        shapes = tuple(leaf.shape for leaf in jax.tree.leaves(x))
        if shapes not in self._executables:
            lowered = function.lower(variables, x)
            if Placement().on_cpu:
                keep_own_loops(lowered)
            self._executables[shapes] = lowered.compile()
        with jax.disable_jit(False):  # There is no Python to fall back on.
            return self._executables[shapes](variables, x)

    @functools.cached_property
    def _batch_size(self) -> int:
        usual = self._manifest["batch_size"]
        return self._manifest.get("cpu_batch_size", usual) if Placement().on_cpu else usual

    @functools.cached_property
    def _deserialized(self) -> tuple[Any, Tree, Tree]:
        """Made on first use, so that the variables stay readable if JAX refuses the function."""
        try:
            exported = export.deserialize(bytearray(self._function))
            (_, example), _ = jax.tree.unflatten(exported.in_tree, exported.in_avals)
            function = jax.jit(exported.call)
            function.lower(self.variables, jax.tree.map(_smallest, example))
        except Exception as error:
            raise RuntimeError(
                f"JAX {jax.__version__} cannot run this function, which JAX "
                f"{self._manifest['jax']} exported: {error}\nThe variables and the preprocessing "
                "are intact. With the model's code and a few rows, export again: jaxdl.fit(model, "
                "(x, y), loss=loss, epochs=0, variables=loaded.variables, "
                "preprocess=loaded.preprocess).export(path)."
            ) from error
        return function, example, jax.device_put(self.variables)


def load(path: str | PathLike[str]) -> Exported:
    """Reads what `Trained.export` wrote. It needs no code of the model's, and no pickle."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members["manifest.json"])
        if manifest["format"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} has export format {manifest['format']}, and this jaxdl reads up to "
                f"{FORMAT_VERSION}. Upgrade jaxdl."
            )
        variables = serialization.msgpack_restore(members["variables.msgpack"])
        function = members["function.jaxexport"]
    except (zipfile.BadZipFile, KeyError, EOFError) as error:
        raise ValueError(f"{path} is truncated, damaged or not a jaxdl export: {error}") from error
    saved = members.get("preprocess.json")
    return Exported(
        variables, None if saved is None else from_json(saved, path), function, manifest
    )


def _widest(apply: Callable[[Tree], Tree], example: Tree) -> Tree:
    """With float32 for each integer input that the model does nothing with but make a float."""
    jaxpr = jax.make_jaxpr(apply)(example).jaxpr

    def widen(variable: Any, leaf: np.ndarray) -> np.ndarray:
        uses = [each for each in jaxpr.eqns if any(used is variable for used in each.invars)]
        floats = all(each.params.get("new_dtype") == np.float32 for each in uses)
        return leaf.astype(np.float32) if floats else leaf

    leaves, structure = jax.tree.flatten(example)
    return jax.tree.unflatten(structure, map(widen, jaxpr.invars, leaves, strict=True))


def _smallest(aval: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(
        [size if isinstance(size, int) else 1 for size in aval.shape], aval.dtype
    )


def _conform(path: Any, leaf: np.ndarray, example: Any) -> np.ndarray:
    """An exported function has fixed types and row shapes, where the model may take others."""
    name = f"x{jax.tree_util.keystr(path)}"
    sizes = zip(leaf.shape, example.shape, strict=True)
    if any(isinstance(fixed, int) and size != fixed for size, fixed in sizes):
        raise ValueError(
            f"{name} has rows of shape {leaf.shape[1:]}, but the model was exported for "
            f"{example.shape[1:]}."
        )
    with np.errstate(invalid="ignore"):
        cast = leaf.astype(example.dtype)
    if example.dtype.kind in "iub" and not np.array_equal(cast, leaf):
        raise ValueError(f"{name} has values that do not fit {example.dtype}, its exported type.")
    return cast


def _builtin(tree: Tree) -> Tree:
    """With named tuples and dataclasses as dicts, since their classes are not saved."""
    if hasattr(tree, "_asdict"):
        tree = tree._asdict()
    elif dataclasses.is_dataclass(tree) and not jax.tree_util.all_leaves([tree]):
        tree = {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}
    if isinstance(tree, Mapping):
        return {key: _builtin(value) for key, value in tree.items()}
    return tuple(map(_builtin, tree)) if isinstance(tree, tuple) else tree


def _follow(tree: Tree, path: Any) -> Any:
    """The leaf of a `_builtin` tree that lies at `path` in the original."""
    for key in path:
        tree = tree[
            next(getattr(key, kind) for kind in ("key", "name", "idx") if hasattr(key, kind))
        ]
    return tree
