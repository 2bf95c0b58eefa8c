from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
import scipy.stats

from jaxdl import losses
from tests.arrays import assert_close, normal, value_and_gradients

INF, NAN = np.inf, np.nan
integer_loss = losses.softmax_cross_entropy_with_integer_labels


def problem(seed, shape=(4, 3, 5)):
    rng = np.random.default_rng(seed)
    return normal(rng, *shape) * 3, jax.nn.softmax(normal(rng, *shape)), rng


def derivatives(f, x):
    """The value, and first and second derivatives in both modes."""

    def total(x):
        return jnp.sin(f(x)).sum()

    modes = (jax.jacfwd, jax.jacrev)
    seconds = [outer(inner(total)) for outer in modes for inner in modes]
    return jax.jit(lambda x: [g(x) for g in (f, *(mode(f) for mode in modes), *seconds)])(x)


LOGITS, TARGETS, _ = problem(0, (3, 4))
LABELS, PRIOR = jnp.array([0, 3, 1]), jnp.array([0.1, 0.2, 0.3, 0.4])
SMOOTH = 0.8 * jax.nn.one_hot(LABELS, 4)
PAIRS = {
    "softmax": [partial(m.softmax_cross_entropy, labels=TARGETS) for m in (losses, optax)],
    "integer": [
        partial(m.softmax_cross_entropy_with_integer_labels, labels=LABELS) for m in (losses, optax)
    ],
    "integer, smoothed": [
        partial(integer_loss, labels=LABELS, label_smoothing=0.2),
        partial(optax.softmax_cross_entropy, labels=SMOOTH + 0.05),
    ],
    "integer, towards counts": [
        partial(integer_loss, labels=LABELS, label_smoothing=0.2, prior=[1, 2, 3, 4]),
        partial(optax.softmax_cross_entropy, labels=SMOOTH + 0.2 * PRIOR[None]),
    ],
    "softmax, towards a prior": [
        partial(losses.softmax_cross_entropy, labels=TARGETS, label_smoothing=0.2, prior=PRIOR),
        partial(optax.softmax_cross_entropy, labels=0.8 * TARGETS + 0.2 * PRIOR[None]),
    ],
    "probabilities": [
        lambda x: losses.cross_entropy(jax.nn.softmax(x), TARGETS, label_smoothing=0.2),
        partial(optax.softmax_cross_entropy, labels=optax.smooth_labels(TARGETS, 0.2)),
    ],
    "sigmoid": [
        partial(losses.sigmoid_binary_cross_entropy, labels=TARGETS, label_smoothing=0.2),
        partial(optax.sigmoid_binary_cross_entropy, labels=0.8 * TARGETS + 0.1),
    ],
    "binary": [
        lambda x: losses.binary_cross_entropy(
            jax.nn.sigmoid(x / 2), TARGETS, label_smoothing=0.2, prior=0.25
        ),
        lambda x: optax.sigmoid_binary_cross_entropy(x / 2, 0.8 * TARGETS + 0.05),
    ],
    "kl": [partial(m.kl_divergence, targets=TARGETS) for m in (losses, optax)],
    "entropy": [
        lambda x: losses.entropy(jax.nn.softmax(x)),
        lambda x: optax.softmax_cross_entropy(x, jax.nn.softmax(x)),
    ],
    "information": [lambda x: losses.information_content(jnp.exp(x)), jnp.negative],
    "squared": [partial(m.squared_error, targets=TARGETS) for m in (losses, optax)],
    "huber": [partial(m.huber_loss, targets=TARGETS, delta=1.5) for m in (losses, optax)],
}


@pytest.mark.parametrize("name", PAIRS)
def test_values_and_derivatives_match_optax(name):
    assert_close(*(derivatives(f, LOGITS) for f in PAIRS[name]))


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
@pytest.mark.parametrize(
    "name", ["softmax", "integer, smoothed", "sigmoid", "kl", "squared", "huber"]
)
def test_half_precision_is_computed_in_float32(name, dtype):
    logits = (LOGITS * 100).astype(dtype)
    assert_close(PAIRS[name][0](logits), PAIRS[name][1](logits.astype(jnp.float32)), 1e-6)


@pytest.mark.parametrize("axis", [-1, 1, (1, 2), (2, 0)], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_axis_and_where_match_optax(axis, masked):
    logits, targets, rng = problem(1)
    where = jnp.asarray(rng.random(logits.shape) < 0.7) if masked else None
    axes = np.atleast_1d(axis).tolist()
    allowed = jnp.moveaxis(
        jnp.where(True if where is None else where, targets, -1), axes, range(-len(axes), 0)
    )
    labels = allowed.reshape(*allowed.shape[: 3 - len(axes)], -1).argmax(-1)
    for name, y in [
        ("softmax_cross_entropy", targets),
        ("kl_divergence", targets),
        ("softmax_cross_entropy_with_integer_labels", labels),
    ]:
        got, want = (getattr(m, name)(logits, y, axis, where) for m in (losses, optax))
        assert_close(got, want)


@pytest.mark.parametrize("loss", [integer_loss, losses.softmax_cross_entropy])
def test_masked_classes_and_examples_may_hold_anything(loss):
    where = np.array([[True, False, True], [False] * 3])
    labels = [2, 7] if loss is integer_loss else [[0, 0, 1], [NAN] * 3]
    f = partial(loss, labels=labels, where=where, label_smoothing=0.1)
    value, gradient = jax.value_and_grad(lambda x: f(x).sum())(jnp.array([[1, NAN, 2], [NAN] * 3]))
    want = jax.value_and_grad(optax.softmax_cross_entropy)(
        jnp.array([1.0, 2.0]), np.array([0.05, 0.95])
    )
    np.testing.assert_allclose(value, want[0], rtol=1e-6)
    np.testing.assert_allclose(gradient, [[want[1][0], 0, want[1][1]], [0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_information_identities(seed):
    logits, p, rng = problem(seed)
    p = jnp.where(rng.random(p.shape) < 0.3, 0, p).at[..., 0].add(0.1)
    p, q = p / p.sum(-1, keepdims=True), jax.nn.softmax(logits)
    kl = losses.kl_divergence(jnp.log(q), p)
    assert (kl >= 0).all()
    np.testing.assert_allclose(losses.kl_divergence(jnp.log(p), p), 0, atol=1e-6)
    np.testing.assert_allclose(losses.entropy(p), scipy.stats.entropy(p, axis=-1), atol=1e-6)
    assert_close(losses.cross_entropy(q, p), losses.entropy(p) + kl)


@pytest.mark.parametrize("seed", range(3))
def test_shift_invariance_is_exact_for_exact_shifts(seed):
    logits, targets, rng = problem(seed)
    logits, labels = jnp.round(logits), rng.integers(0, 5, (4, 3))
    for f in (
        partial(losses.softmax_cross_entropy, labels=targets),
        partial(integer_loss, labels=labels, label_smoothing=0.1),
    ):
        assert_close(value_and_gradients(f, logits + 2**20), value_and_gradients(f, logits), 1e-6)


@pytest.mark.parametrize(
    ("f", "x", "value", "gradient"),
    [
        (partial(integer_loss, labels=1), [1, 5, 4], 0.3265626, None),
        (partial(integer_loss, labels=1, label_smoothing=0.1), [1, 5, 4], 0.4932293, None),
        (partial(integer_loss, labels=1), [-INF, 0, 1], 1.3132617, [0, -0.7310586, 0.7310586]),
        (partial(integer_loss, labels=1, label_smoothing=0.0), [-INF, 0, 1], 1.3132617, None),
        (
            partial(losses.softmax_cross_entropy, labels=[0, 1, 0]),
            *([-INF, 0, 1], 1.3132617, [0, -0.7310586, 0.7310586]),
        ),
        (partial(integer_loss, labels=0), [INF, 0], 0, [0, 0]),
        (partial(integer_loss, labels=3), [1, 2, 3], NAN, None),
        (partial(integer_loss, labels=-1), [1, 2, 3], NAN, None),
        (partial(integer_loss, labels=1.5), [1, 2, 3], NAN, None),
        (partial(integer_loss, labels=-1, label_smoothing=1.0), [1, 2, 3], NAN, None),
        (partial(integer_loss, labels=-1, ignore_label=-1), [1, NAN, 3], 0, [0, 0, 0]),
        (partial(integer_loss, labels=np.uint8(255), ignore_label=255), [1, 2], 0, [0, 0]),
        (
            partial(losses.kl_divergence, targets=[0, 0.25, 0.75]),
            *([-INF, np.log(0.5), np.log(0.5)], 0.1308120, [0, -0.25, -0.75]),
        ),
        (partial(losses.sigmoid_binary_cross_entropy, labels=1), INF, 0, 0),
        (partial(losses.sigmoid_binary_cross_entropy, labels=0), -INF, 0, 0),
        (partial(losses.sigmoid_binary_cross_entropy, labels=1), -100, 100, -1),
        (partial(losses.sigmoid_binary_cross_entropy, labels=True), 0, np.log(2), -0.5),
        (partial(losses.binary_cross_entropy, labels=1), 1, 0, -1),
        (partial(losses.binary_cross_entropy, labels=0), 0, 0, 1),
        (partial(losses.cross_entropy, labels=[0, 1]), [0, 1], 0, [0, -1]),
        (losses.huber_loss, INF, INF, 1),
        (partial(losses.huber_loss, delta=INF), 3, 4.5, 3),
    ],
)
def test_known_values(f, x, value, gradient):
    got = jax.value_and_grad(f)(jnp.array(x, float))
    np.testing.assert_allclose(got[0], value, atol=2e-7, rtol=1e-6)
    if gradient is not None:
        np.testing.assert_allclose(got[1], gradient, atol=2e-7)


def test_smoothing_labels():
    np.testing.assert_allclose(losses.smooth_labels([0, 1], 0.1), [0.05, 0.95], rtol=1e-6)
    with pytest.raises(ValueError, match="label_smoothing must be between 0 and 1, got 10"):
        integer_loss(LOGITS, LABELS, label_smoothing=10)
    with pytest.raises(ValueError, match="one weight for each class"):
        integer_loss(LOGITS, LABELS, label_smoothing=0.1, prior=[1, 2])


def test_bytes_do_not_wrap_around():
    assert losses.squared_error(np.uint8([0]), np.uint8([20])).item() == 400


def test_smoothing_integer_labels_builds_no_target_matrix():
    def scratch(**options):
        f = jax.value_and_grad(lambda x, y: integer_loss(x, y, **options).mean())
        compiled = jax.jit(f).lower(jnp.zeros((256, 512)), jnp.zeros(256, int)).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert scratch(label_smoothing=0.1) - scratch() < 256 * 512
    text = jax.jit(partial(integer_loss, label_smoothing=0.1)).lower(LOGITS, LABELS).as_text()
    assert "iota dim = 1 : tensor<3x4" not in text


@pytest.mark.parametrize(
    "name", sorted(set(losses.__all__) - {"entropy", "information_content", "smooth_labels"})
)
@pytest.mark.parametrize("dtype", [int, float])
def test_a_column_against_a_vector_is_an_error(name, dtype):
    with pytest.raises(ValueError, match=rf"{name}: \w+ \(8, 1\)"):
        getattr(losses, name)(jnp.ones((8, 1)), jnp.zeros(8, dtype))
