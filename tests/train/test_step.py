import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen
from jax.sharding import AxisType, Mesh
from jax.sharding import PartitionSpec as P

from jaxdl import losses, nn, optim, train
from tests.arrays import assert_close, assert_equal
from tests.train.problems import Echo, Net, blobs

LOSS = losses.softmax_cross_entropy_with_integer_labels
BATCH = jax.tree.map(jnp.asarray, blobs(12))


def start(model, optimizer, batch=BATCH, loss=LOSS, **options):
    state = train.init(model, optimizer, jax.random.key(0), batch[0])
    return state, jax.jit(train.make_step(model, optimizer, loss, **options))


def test_steps_equal_a_hand_written_flax_and_optax_loop():
    model, reference = Net(dropout=0), optax.adamw(0.1)
    state, step = start(model, optim.adamw(0.1))
    variables = model.init(jax.random.key(0), BATCH[0])
    opt_state = reference.init(variables["params"])

    def objective(params):
        logits, stats = model.apply(
            variables | {"params": params}, BATCH[0], train=True, mutable="batch_stats"
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, BATCH[1]).mean(), stats

    for _ in range(3):
        (loss, stats), grads = jax.value_and_grad(objective, has_aux=True)(variables["params"])
        updates, opt_state = reference.update(grads, opt_state, variables["params"])
        variables = {**stats, "params": optax.apply_updates(variables["params"], updates)}
        state, logs = step(state, BATCH)
        assert_close((state.variables, logs["loss"]), (variables, loss), 1e-4)


@pytest.mark.parametrize("spec", [P("model"), P(None, "model")], ids=str)
def test_a_kernel_may_be_sharded_over_an_explicit_axis(spec):
    model, optimizer, batch = nn.Dense(2), optim.sgd(0.1), (jnp.eye(4), jnp.ones((4, 2)))
    step = jax.jit(train.make_step(model, optimizer, losses.squared_error))
    state = train.init(model, optimizer, jax.random.key(0), batch[0])
    want = step(state, batch)[0].variables
    with jax.set_mesh(Mesh(jax.devices("cpu"), "model", axis_types=(AxisType.Explicit,))):
        state = jax.tree.map(lambda a: jax.device_put(a, spec if a.ndim == 2 else P()), state)
        assert_close(step(state, jax.device_put(batch, P()))[0].variables, want)


def test_each_step_draws_new_masks():
    state, step = start(Net(), optim.sgd(0))
    second, first_logs = step(state, BATCH)
    assert step(state, BATCH)[1]["loss"] == first_logs["loss"] != step(second, BATCH)[1]["loss"]


def test_a_whole_weight_is_that_many_copies_of_the_row():
    counts = np.arange(12) % 4
    state, step = start(nn.Dense(3), optim.sgd(0.1), mean_weight=1.5)
    repeated = jax.tree.map(lambda a: a.repeat(counts, 0), BATCH)
    got, want = (
        step(state, (*BATCH, counts)),
        start(nn.Dense(3), optim.sgd(0.1))[1](state, repeated),
    )
    assert_close(got, want)


@pytest.mark.parametrize("optimizer", [optim.adam(0.1), optax.adamw(0.1)])
def test_a_step_that_is_not_finite_changes_nothing(optimizer):
    state, step = start(Net(), optimizer)
    after, logs = step(state, (BATCH[0].at[3, 0].set(jnp.nan), BATCH[1]))
    assert logs["skipped"]
    assert_equal((after.variables, after.opt_state), (state.variables, state.opt_state))


def test_a_finite_loss_with_an_infinite_gradient_is_skipped():
    batch = jnp.zeros(2), jnp.zeros(2)
    state, step = start(Echo(), optim.sgd(0.1), batch, lambda outputs, _: jnp.sqrt(outputs))
    after, logs = step(state, batch)
    assert (logs["loss"], logs["skipped"], after.variables["params"]["bias"]) == (0, True, 0)


@pytest.mark.parametrize("spoiled", "abc")
def test_an_infinite_gradient_is_found_among_vectors_of_one_size(spoiled):
    class Roots(linen.Module):
        @linen.compact
        def __call__(self, x):
            starts = {name: linen.initializers.constant(name != spoiled) for name in "abc"}
            return x + sum(jnp.sqrt(self.param(name, f, (2,))).sum() for name, f in starts.items())

    batch = jnp.zeros(2), jnp.zeros(2)
    state, step = start(Roots(), optim.sgd(0.1), batch, losses.squared_error)
    logs = step(state, batch)[1]
    assert (logs["loss"], logs["skipped"]) == (16, True)


@pytest.mark.parametrize("frozen", [["body", "norm"], lambda path: not path.startswith("head")])
def test_frozen_parts_keep_their_weights_and_use_their_running_statistics(frozen):
    model = Net(dropout=0)
    state, step = start(model, optim.adamw(0.1, weight_decay=0.5), frozen=frozen)
    after, logs = step(state, BATCH)
    changed = jax.tree.map(lambda a, b: bool((a != b).any()), state.variables, after.variables)
    assert changed["params"].pop("head") == {"kernel": True, "bias": True}
    assert not any(jax.tree.leaves(changed))
    assert_close(logs["loss"], LOSS(model.apply(state.variables, BATCH[0]), BATCH[1]).mean())


@pytest.mark.parametrize(
    ("frozen", "message"), [("bod", "no 'bod'"), (lambda path: path == "body", "'body/kernel'")]
)
def test_freezing_something_that_is_not_there(frozen, message):
    state, step = start(Net(), optim.sgd(0.1), frozen=frozen)
    with pytest.raises(ValueError, match=message):
        step(state, BATCH)


def test_bfloat16_compute_keeps_float32_state():
    state, step = start(Net(), optim.sgd(0.1, 0.9), compute_dtype=jnp.bfloat16)
    products = [
        line for line in step.lower(state, BATCH).as_text().splitlines() if "dot_gen" in line
    ]
    assert products
    assert not any("f32" in line for line in products)
    assert_close(step(state, BATCH)[0], start(Net(), optim.sgd(0.1, 0.9))[1](state, BATCH)[0], 0.05)


@pytest.mark.parametrize("flag", ["training", "deterministic"])
def test_other_names_for_the_mode(flag):
    class Training(linen.Module):
        @linen.compact
        def __call__(self, x, training):
            return Echo()(x) + training

    class Deterministic(linen.Module):
        @linen.compact
        def __call__(self, x, deterministic=True):
            return Echo()(x) + (not deterministic)

    model, batch = Training() if flag == "training" else Deterministic(), (jnp.zeros(2),) * 2
    state, step = start(model, optim.sgd(0), batch, losses.squared_error)
    assert step(state, batch)[1]["loss"] == 1
    assert train.make_eval_step(model, losses.squared_error)(state.variables, batch)["loss"] == 0


def test_variables_of_another_model_are_refused():
    variables = Net(width=5).init(jax.random.key(0), BATCH[0])
    with pytest.raises(ValueError, match=r"norm/mean, the model needs \(8,\) and was given \(5,\)"):
        train.init(Net(), optim.sgd(0.1), jax.random.key(0), BATCH[0], variables=variables)


def test_init_and_step_can_be_mapped_over_seeds_and_rates():
    def run(seed, rate):
        state = train.init(Net(), optim.sgd(rate), jax.random.key(seed), BATCH[0])
        return train.make_step(Net(), optim.sgd(rate), LOSS)(state, BATCH)[0].variables

    both = jax.jit(jax.vmap(run))(jnp.arange(2), jnp.array([0.1, 0.3]))
    assert_close(jax.tree.map(lambda leaf: leaf[1], both), run(1, 0.3))


def test_crops_and_flips_move_images_and_masks_alike():
    images = jnp.tile(jnp.arange(1, 10, dtype=jnp.uint8).reshape(3, 3, 1), (200, 1, 1, 1))
    key = jax.random.key(0)
    crops = train.random_crop(key, images, padding=1)
    padded = np.pad(images[0, ..., 0], 1)
    windows = {padded[i : i + 3, j : j + 3].tobytes() for i in range(3) for j in range(3)}
    assert {crop.tobytes() for crop in np.asarray(crops)} == windows
    assert_equal(train.random_crop(key, images[..., 0], padding=1), crops[..., 0])
    assert_equal(train.random_flip(key, images[..., 0]), train.random_flip(key, images)[..., 0])
