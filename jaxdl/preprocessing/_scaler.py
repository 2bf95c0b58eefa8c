"""Scalers with scikit-learn's interface that are also pytrees."""

import abc
import inspect
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from jaxdl.preprocessing._columns import as_matrix, column_names, numeric_array
from jaxdl.preprocessing._normalize import Axis, minus
from jaxdl.preprocessing._saving import Preprocessor
from jaxdl.preprocessing._statistics import InfiniteFeature, gather, over_chunks


class Fitted(NamedTuple):
    """For each feature. The centre is in two parts, so that it survives narrowing to float32."""

    size: Any
    anchor: Any  # The float32 nearest to the centre.
    offset: Any  # The rest of the centre.
    spread: Any


class Scaler(Preprocessor):
    """An affine map of each feature, fitted over the axes `axis`.

    NumPy arrays and frames are transformed on the host, in their own precision. JAX arrays stay
    on their device, under `jit` too.
    """

    axis: Axis
    _statistics: ClassVar[Any]
    _fitted: Fitted | None = None
    _rank = 0
    input_names: tuple[Any, ...] | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    @abc.abstractmethod
    def _centre_and_spread(self, statistics: Any) -> tuple[np.ndarray, np.ndarray]: ...

    @abc.abstractmethod
    def _resume(self, size: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> Any:
        """The statistics that `_centre_and_spread` was given."""

    @abc.abstractmethod
    def _affine(self) -> tuple[Any, Any, Any]:
        """(anchor, gain, shift), such that the result is (x - anchor) * gain + shift."""

    def fit(self, x: Any, y: Any = None) -> Self:
        """Learns the statistics, leaving out NaN. `y` is there for pipelines, and unused."""
        vars(self).update(vars(type(self)(**self.get_params()).partial_fit(x)))
        return self

    def partial_fit(self, x: Any, y: Any = None) -> Self:
        """Adds more rows to the statistics."""
        names = self.input_names if self._fitted else column_names(x)
        x = np.asarray(self._array(x, names))
        if not x.size or not x.ndim:
            raise ValueError(f"{type(self).__name__}: cannot fit to data of shape {x.shape}.")
        earlier, axes = None, self._axes(x.ndim)
        if self._fitted:
            axes = self._reduced_axes(x.shape, single_row=False)
            known = (self._fitted.size, self._centre, self._fitted.spread)
            earlier = self._resume(*(np.ravel(part).astype(np.float64) for part in known))
        try:
            statistics = gather(self._statistics, x, axes, earlier)
        except InfiniteFeature as error:
            feature = names[error.args[0]] if names else error.args[0]
            raise ValueError(
                f"{type(self).__name__}: column {feature!r} holds an infinity."
            ) from None
        centre, spread = self._centre_and_spread(statistics)
        anchor = centre.clip(-3e38, 3e38).astype(np.float32)
        parts = (statistics.size.astype(np.float64), anchor, centre - anchor, spread)
        self._fitted = Fitted(*(part.reshape(np.delete(x.shape, axes).tolist()) for part in parts))
        self._rank, self.input_names = x.ndim, None if names is None else tuple(names)
        return self

    def fit_transform(self, x: Any, y: Any = None) -> Any:
        return self.fit(x).transform(x)

    def transform(self, x: Any) -> Any:
        """The scaled values, in at least float32. NaN stays NaN."""

        def scale(x: Any, anchor: Any, gain: Any, shift: Any) -> Any:
            y = minus(x, anchor)
            y *= gain
            y += shift
            return self._limit(y)

        return self._apply(scale, x)

    def inverse_transform(self, x: Any) -> Any:
        """Undoes `transform`."""
        return self._apply(lambda y, anchor, gain, shift: (y - shift) / gain + anchor, x)

    @property
    def n_samples_seen_(self) -> Any:
        """One number, or one for each feature if they differ."""
        sizes = np.asarray(self._fit.size).astype(np.int64)
        return sizes.max() if sizes.min() == sizes.max() else sizes

    @property
    def n_features_in_(self) -> int:
        return np.size(self._fit.size)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.input_names is None:
            raise AttributeError(f"This {type(self).__name__} was not fitted to named columns.")
        return np.array(self.input_names, object)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = self.input_names if input_features is None else input_features
        return np.array(
            [f"x{i}" for i in range(self.n_features_in_)] if names is None else names, object
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no option {unknown.pop()!r}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({options})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    @property
    def _fit(self) -> Fitted:
        if self._fitted is None:
            raise self._not_fitted()
        return self._fitted

    @property
    def _centre(self) -> Any:
        return self._fit.anchor + self._fit.offset

    def _limit(self, y: Any) -> Any:
        return y

    def _axes(self, rank: int) -> tuple[int, ...]:
        return tuple(range(rank)) if self.axis is None else normalize_axis_tuple(self.axis, rank)

    def _apply(self, formula: Any, x: Any) -> Any:
        terms = list(self._affine())
        x = self._array(x, self.input_names)
        axes = self._reduced_axes(x.shape)
        traced = any(isinstance(term, jax.core.Tracer) for term in terms)
        xp: Any = jnp if traced or isinstance(x, jax.Array) else np
        x = xp.asarray(x)
        dtype = xp.promote_types(np.float32 if x.dtype.itemsize < 4 else x.dtype, np.float32)
        shape = np.shape(self._fit.size)
        terms = [xp.broadcast_to(xp.asarray(term, dtype), shape) for term in terms]
        terms = [xp.expand_dims(term, axes) for term in terms]
        if xp is jnp or 0 not in axes:
            return formula(x, *terms)
        result = np.empty_like(x, dtype)

        def fill(rows: slice) -> None:
            result[rows] = formula(x[rows], *terms)

        over_chunks(fill, x)
        return result

    def _array(self, x: Any, names: Any) -> Any:
        given = column_names(x)
        if given is None and names and hasattr(x, "iloc") and set(names) <= set(x.index):
            x = x.loc[list(names)]  # One row of a frame.
        if given is None:
            return x if isinstance(x, jax.Array) else numeric_array(x)
        return as_matrix(x, given if names is None else names)

    def _reduced_axes(self, shape: tuple[int, ...], single_row: bool = True) -> tuple[int, ...]:
        """The axes of new data that are not features. A single row may lack its leading axes."""
        if self.axis is None:
            return tuple(range(len(shape)))
        absent = self._rank - len(shape)
        axes = tuple(dim - absent for dim in self._axes(self._rank) if dim >= absent)
        features = tuple(size for dim, size in enumerate(shape) if dim not in axes)
        expected = np.shape(self._fit.size)
        if features != expected or absent < 0 or (absent and not single_row):
            raise ValueError(
                f"{type(self).__name__} was fitted to {self._rank}-D data with features "
                f"{expected}, but got other columns: shape {shape}."
            )
        return axes

    def _flatten(self) -> tuple[tuple[Any], Any]:
        options = {k: tuple(v) if isinstance(v, list) else v for k, v in self.get_params().items()}
        return (self._fitted,), (tuple(options.items()), self._rank, self.input_names)

    @classmethod
    def _unflatten(cls, static: Any, children: Any) -> Self:
        scaler = cls(**dict(static[0]))
        scaler._rank, scaler.input_names, scaler._fitted = static[1], static[2], children[0]
        return scaler

    def _state(self) -> dict[str, Any]:
        layout = {"options": self.get_params(), "rank": self._rank, "names": self.input_names}
        return layout | self._fit._asdict()

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        options = {k: tuple(v) if isinstance(v, list) else v for k, v in state["options"].items()}
        fitted = Fitted(*(np.array(state[name], np.float64) for name in Fitted._fields))
        fitted = fitted._replace(anchor=fitted.anchor.astype(np.float32))
        names = state["names"] and tuple(state["names"])
        return cls._unflatten((options.items(), state["rank"], names), [fitted])


def nonzero(spread: Any, centre: Any) -> Any:
    """1 for a feature that is constant, to within the rounding of the float64 statistics."""
    xp = jnp if isinstance(spread, jax.Array) else np
    return xp.where(spread <= abs(centre) * 2.0**-52, 1, spread)
