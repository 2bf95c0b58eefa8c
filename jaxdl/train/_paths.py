"""Picking variables by their place in the tree."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import jax
from jax.tree_util import DictKey

type Path = tuple[Any, ...]
type Selection = str | Iterable[str] | Callable[[str], bool]


def names(path: Path) -> tuple[str, ...]:
    """The dictionary keys along a path, without any boxes around the leaf."""
    return tuple(str(key.key) for key in path if isinstance(key, DictKey))


def named_leaves(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def is_table(path: Path) -> bool:
    """Whether this is an embedding table, or optimizer state that mirrors one."""
    return names(path)[-1:] == ("embedding",)


@dataclasses.dataclass(frozen=True)
class Frozen:
    """Modules or variables given by path, as in "encoder/Conv_0", or by a test of full paths."""

    paths: tuple[str, ...] = ()
    test: Callable[[str], bool] | None = None

    @classmethod
    def of(cls, selection: Selection) -> Self:
        if callable(selection):
            return cls(test=selection)
        return cls((selection,) if isinstance(selection, str) else tuple(selection))

    def covers(self, path: Sequence[str]) -> bool:
        joined = "/".join(path)
        if self.test:
            return self.test(joined)
        return any(f"{joined}/".startswith(f"{prefix}/") for prefix in self.paths)

    def check(self, params: Any) -> None:
        known = [names(path) for path, _ in jax.tree.leaves_with_path(params)]
        if self.test and not any(map(self.covers, known)):
            example = "/".join(known[0])
            raise ValueError(f"frozen: the function is true for no parameter, such as {example!r}.")
        for path in self.paths:
            if not any(map(Frozen((path,)).covers, known)):
                raise ValueError(f"frozen: the model has no {path!r}. It has {list(params)}.")

    def stop_gradients(self, params: Any) -> Any:
        def stop(path: Path, leaf: Any) -> Any:
            return jax.lax.stop_gradient(leaf) if self.covers(names(path)) else leaf

        return jax.tree.map_with_path(stop, params)

    def choose(self, if_frozen: Any, otherwise: Any) -> Any:
        def pick(path: Path, frozen: Any, free: Any) -> Any:
            return frozen if self.covers(names(path)) else free

        return jax.tree.map_with_path(pick, if_frozen, otherwise)
