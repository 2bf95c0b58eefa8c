"""An identity that keeps XLA's CPU backend from repeating the work that made its operand."""

import jax
from jax import Array
from jax.interpreters import ad, batching

from jaxdl.ops._cpu.loops import stored
from jaxdl.ops._primitive import platform_primitive

_once_p = platform_primitive("computed_once", lambda x: x, lambda x, devices: stored(x))
ad.deflinear2(_once_p, lambda cotangent, _: [cotangent])
batching.defvectorized(_once_p)


@jax.jit
def computed_once(x: Array) -> Array:
    """`x`, which would otherwise be worked out, and compiled, anew in each loop that reads it."""
    return _once_p.bind(x)
