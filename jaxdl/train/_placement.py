"""Where the state and the batches live: on the default device, or across a mesh."""

import dataclasses
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdl._arrays import Tree
from jaxdl.train._paths import Path, is_table


@dataclasses.dataclass
class Placement:
    """Batches are split over all axes of the mesh. The state is replicated, but for its tables."""

    mesh: Mesh | None = None
    shard_tables: bool = False

    def __post_init__(self) -> None:
        if self.mesh is not None:
            # With automatic axes, the compiler partitions any model without help from it.
            self.mesh = Mesh(self.mesh.devices, self.mesh.axis_names)
        elif self.shard_tables:
            raise ValueError("shard_tables=True needs a mesh.")

    @property
    def on_cpu(self) -> bool:
        devices = jax.device_put(0).devices() if self.mesh is None else self.mesh.devices.flat
        return next(iter(devices)).platform == "cpu"

    @property
    def replicated(self) -> NamedSharding | None:
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec())

    def state_shardings(self, state: Tree) -> Tree:
        def sharding(path: Path, leaf: Any) -> NamedSharding | None:
            sharded = self.shard_tables and is_table(path) and leaf.ndim == 2
            return self._split(leaf, 0) if sharded else self.replicated

        return None if self.mesh is None else jax.tree.map_with_path(sharding, state)

    def put(self, batches: Tree, axis: int) -> Tree:
        """Every process holds all the rows, which lie along `axis`, and sends on its own share."""
        if self.mesh is None:
            return batches
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, self._split(x, axis), x.__getitem__),
            batches,
        )

    def _split(self, array: Any, axis: int) -> Any:
        """What the devices cannot share equally, each holds whole."""
        assert self.mesh is not None
        if array.shape[axis] % self.mesh.size:
            return self.replicated
        return NamedSharding(self.mesh, PartitionSpec(*[None] * axis, self.mesh.axis_names))
