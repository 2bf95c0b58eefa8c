"""A recurrent controller trained by REINFORCE, as in Zoph and Le (2017)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl import losses, optim
from jaxdl.search._space import Choice, Params
from jaxdl.search._strategy import Seeded

type Weights = dict[str, Any]


class Controller(Seeded):
    """A GRU that emits one option after another, each given those before it.

    A trial's reward is the share of recent trials that it beats, so the objective's scale does not
    matter, and the baseline is the batch's mean reward. A range is cut into `bins`, whose logits
    are smoothed so that neighbours share the credit.

    Args:
        batch_size: The trials for each step of Adam.
        entropy: The weight of the bonus that keeps it exploring.
    """

    def __init__(
        self,
        space: Mapping[str, Any],
        seed: int = 0,
        *,
        batch_size: int = 4,
        learning_rate: float = 0.02,
        entropy: float = 0.01,
        hidden: int = 32,
        bins: int = 24,
    ) -> None:
        super().__init__(space, seed)
        if min(batch_size, bins) < 2 or hidden < 1:
            raise ValueError("Controller needs batch_size >= 2, bins >= 2 and hidden >= 1.")
        self.batch_size, self.learning_rate, self.entropy = batch_size, learning_rate, entropy
        ordered = [not isinstance(each, Choice) for each in self.space.values()]
        counts = self.space.counts()
        self._sizes = np.where(ordered, np.minimum(counts, bins), counts).astype(int)
        width = self._sizes.max()
        matrices = map(partial(_smoothing, width), self._sizes, ordered, strict=True)
        self._smoothing = np.array(list(matrices))
        self._weights = _initial_weights(self._rng, len(counts), width, hidden)
        self._opt_state = optim.adam(learning_rate).init(self._weights)
        self._decisions: list[np.ndarray] = []
        self._values: list[float] = []

    def ask(self) -> Params:
        def sample() -> np.ndarray:
            noise = self._rng.gumbel(size=self._smoothing.shape[:2]).astype(np.float32)
            decisions = np.asarray(_unroll(self._weights, self._smoothing, noise)[0])
            return (decisions + self._anywhere()) / self._sizes

        return self._untried(sample)

    def tell(self, params: Params, value: float) -> None:
        super().tell(params, value)
        decisions = (self.space.point(params) * self._sizes).astype(int)
        self._decisions.append(np.minimum(decisions, self._sizes - 1))
        self._values.append(value)
        if len(self._decisions) < self.batch_size:
            return
        batch, recent = np.array(self._values[-len(self._decisions) :]), self._values[-32:]
        rewards = np.less.outer(batch, recent).mean(1)
        self._weights, self._opt_state = _reinforce(
            (self._weights, self._opt_state),
            self._smoothing,
            np.array(self._decisions),
            rewards - rewards.mean(),
            self.learning_rate,
            self.entropy,
        )
        self._decisions = []


def _smoothing(width: int, size: int, ordered: bool) -> np.ndarray:
    """From the network's outputs to logits. Decisions that an option lacks get a row of zeros."""
    distance = np.subtract.outer(np.arange(size), np.arange(size)) / size
    kernel = np.exp(-0.5 * (distance / 0.06) ** 2) if ordered else np.eye(size)
    kernel /= np.linalg.norm(kernel, axis=1, keepdims=True)
    return np.pad(kernel, (0, width - size)).astype(np.float32)


def _initial_weights(rng: np.random.Generator, options: int, width: int, hidden: int) -> Weights:
    """The heads start at zero, so the first trials are uniform."""
    weights = {
        "start": rng.standard_normal(hidden),
        "embedding": 0.5 * rng.standard_normal((options, width, hidden)),
        "gates": rng.standard_normal((2 * hidden, 2 * hidden)) / np.sqrt(2 * hidden),
        "candidate": rng.standard_normal((2 * hidden, hidden)) / np.sqrt(2 * hidden),
        "head": np.zeros((options, hidden + 1, width)),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


@jax.jit
def _unroll(weights: Weights, smoothing: Array, noise: Array) -> tuple[Array, Array]:
    """Each decision, as the largest of its logits plus `noise`, and the log-probabilities."""

    def decide(carry: tuple[Array, Array], own: tuple[Array, ...]) -> tuple[Any, Any]:
        (state, previous), (embedding, head, smoothing, noise) = carry, own
        gates = jax.nn.sigmoid(jnp.append(previous, state) @ weights["gates"])
        reset, update = jnp.split(gates, 2)
        candidate = jnp.tanh(jnp.append(previous, reset * state) @ weights["candidate"])
        state += update * (candidate - state)
        # The constant input is large, so that what holds whatever came before is learnt first.
        logits = smoothing @ (jnp.append(state / 4, 4.0) @ head)
        logits = jnp.where(smoothing.any(1), logits, -jnp.inf)
        decision = jnp.argmax(logits + noise)
        return (state, embedding[decision]), (decision, jax.nn.log_softmax(logits))

    start = jnp.zeros_like(weights["start"]), weights["start"]
    return lax.scan(decide, start, (weights["embedding"], weights["head"], smoothing, noise))[1]


@jax.jit
def _reinforce(
    state: tuple[Weights, Any],
    smoothing: Array,
    decisions: Array,
    advantages: Array,
    learning_rate: float,
    entropy: float,
) -> tuple[Weights, Any]:
    def cost(weights: Weights, decisions: Array, advantage: Array) -> Array:
        taken = jax.nn.one_hot(decisions, smoothing.shape[1], dtype=bool)
        _, logs = _unroll(weights, smoothing, jnp.where(taken, 0, -jnp.inf))
        bonus = losses.entropy(jnp.exp(logs)).mean()
        return -advantage * jnp.where(taken, logs, 0).sum() - entropy * bonus

    weights, opt_state = state
    grads = jax.grad(lambda w: jax.vmap(partial(cost, w))(decisions, advantages).mean())(weights)
    updates, opt_state = optim.adam(learning_rate).update(grads, opt_state)
    return optim.apply_updates(weights, updates), opt_state
