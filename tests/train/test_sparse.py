"""Row-sparse gradients are an optimisation, and never a change of result."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen

from jaxdl import losses, nn, ops, optim, train
from jaxdl.optim import RowSparse
from tests.arrays import assert_close, assert_equal, normal

IDS = jnp.array([[1, 1, 3], [3, 0, 1], [7, 7, 7], [2, 9, 1]])
BATCH = IDS, jnp.array([1.0, -1.0, 0.5, 2.0])


class Model(linen.Module):
    use: str = "once"
    layer: type = nn.Embed
    rows: int = 12

    @linen.compact
    def __call__(self, ids):
        embed = self.layer(self.rows, 4, name="table")
        uses = {
            "once": lambda: embed(ids),
            "twice": lambda: embed(ids) * embed(ids[:, :1] + 1),
            "tied": lambda: embed(ids) + embed.attend(embed(ids))[..., :4],
            "penalty": lambda: embed(ids) + (embed.embedding**2).mean(),
            "vmap": lambda: embed(ids) + jax.vmap(embed)(ids + 1),
            "scan": lambda: embed(ids) + jax.lax.map(embed, ids + 1),
            "cond": lambda: embed(ids) + jax.lax.cond(ids.sum() > 0, *[lambda: embed(ids + 1)] * 2),
            "jit": lambda: embed(ids) + jax.jit(lambda: embed(ids + 1))(),
            "remat": lambda: linen.remat(lambda embed, ids: embed(ids))(embed, ids),
            "other table": lambda: embed(ids) * self.layer(self.rows, 4, name="other")(ids),
        }
        return nn.Dense(1)(jnp.tanh(uses[self.use]()).sum(1))


def run(model, optimizer, steps=3, **options):
    state = train.init(model, optimizer, jax.random.key(0), IDS)
    step = jax.jit(train.make_step(model, optimizer, losses.squared_error, **options))
    for shift in range(steps):
        state, _ = step(state, (IDS + shift % 2, BATCH[1]))
    return state.variables


def is_sparse(model, optimizer):
    """Whether the optimizer is handed a sparse gradient for the table."""
    seen = []

    def update(grads, *args, **kwargs):
        seen.append(isinstance(grads["table"]["embedding"], RowSparse))
        return optimizer.update(grads, *args, **kwargs)

    vars(update).update(vars(optimizer.update))
    spy = optax.GradientTransformationExtraArgs(optimizer.init, update)
    jax.eval_shape(partial(run, model, spy, 1))
    return seen[0]


SPARSE_USES = ["once", "twice", "other table"]


@pytest.mark.parametrize(
    "use", [*SPARSE_USES, "tied", "penalty", "vmap", "scan", "cond", "jit", "remat"]
)
def test_any_use_of_a_table_gives_the_dense_result(use):
    assert is_sparse(Model(use), optim.adagrad(0.1)) == (use in SPARSE_USES)
    assert_close(
        run(Model(use), optim.adagrad(0.1)), run(Model(use, linen.Embed), optax.adagrad(0.1))
    )


def labels(params):
    return jax.tree.map_with_path(lambda path, _: path[0].key == "table", params)


OPTIMIZERS = {
    "sgd": (True, lambda m: m.sgd(optax.linear_schedule(0.2, 0, 5))),
    "momentum": (False, lambda m: m.sgd(0.1, 0.9)),
    "adam": (False, lambda m: m.adam(0.1)),
    "clipped": (True, lambda m: m.chain(m.clip_by_global_norm(0.3), m.adagrad(0.1))),
    "chain with optax": (False, lambda m: m.chain(optax.scale(2), m.sgd(0.1))),
    "optax's chain": (False, lambda m: optax.chain(m.sgd(0.1), optax.scale(2))),
    "partition": (
        True,
        lambda m: m.partition({True: m.adagrad(0.1), False: optax.adam(0.1)}, labels),
    ),
    "dense part": (
        False,
        lambda m: m.partition({True: optax.adam(0.1), False: m.sgd(0.1)}, labels),
    ),
}


@pytest.mark.parametrize(("sparse", "make"), OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_any_optimizer_gives_the_dense_result(sparse, make):
    assert is_sparse(Model(), make(optim)) == sparse
    assert_close(run(Model(), make(optim)), run(Model(layer=linen.Embed), make(optax)))


def test_ftrl_is_the_same_on_both_paths():
    optimizer = optim.ftrl(0.1, l1=0.01, l2=0.1)
    assert is_sparse(Model(), optimizer)
    assert_close(run(Model(), optimizer), run(Model(layer=linen.Embed), optimizer))


def test_bfloat16_compute_stays_close():
    got = run(Model(), optim.adagrad(0.1), compute_dtype=jnp.bfloat16)
    assert_close(got, run(Model(), optim.adagrad(0.1)), 0.05)


@pytest.mark.parametrize(
    "optimizer", [optim.adam(0.1), optim.chain(optax.scale(2), optim.sgd(0.1))]
)
def test_a_dense_optimizer_given_a_sparse_gradient_by_hand(optimizer):
    table, gradient = jnp.ones((5, 2)), RowSparse(jnp.array([1, 1, 3]), jnp.ones((3, 2)))
    got, want = (
        optimizer.update(g, optimizer.init(table), table)
        for g in (gradient, gradient.to_dense((5, 2)))
    )
    assert_close(got, want)


@pytest.mark.parametrize("row", [(), (16,), (100,), (12, 9)])
def test_gathered_rows_are_those_of_numpy(row):
    table, ids = np.random.default_rng(0).random((9, *row), np.float32), np.array([[8, 0], [3, 8]])
    np.testing.assert_array_equal(RowSparse(ids, table[ids]).gather(jnp.asarray(table)), table[ids])


def test_repeated_ids_are_summed_first_and_other_rows_are_untouched():
    table, optimizer = normal(np.random.default_rng(0), 5, 1), optim.adagrad(0.1, 0, 0)
    gradient = RowSparse(jnp.array([1, 1, 3, -1, 5]), jnp.ones((5, 1)))
    updates, state = optimizer.update(gradient, optimizer.init(table))
    assert state[0].sum_of_squares.ravel().tolist() == [0, 4, 0, 1, 0]
    assert_equal(optim.apply_updates(table, updates), table.at[jnp.array([1, 3])].add(-0.1))


@pytest.mark.parametrize("seed", range(6))
def test_summing_matches_numpy(seed):
    rng = np.random.default_rng(seed)
    # Multiples of a large power of two are the worst case for a multiplicative hash.
    ids = rng.zipf(1.2, 3000) % 2000 * [1, 2**20, -7][seed % 3]
    summed = jax.jit(RowSparse.summed)(RowSparse(jnp.asarray(ids), jnp.ones((3000, 2))))
    kept = np.asarray(summed.rows[:, 0] > 0)
    assert (summed.ids[~kept] == -1).all()
    pairs = zip(summed.ids[kept].tolist(), summed.rows[kept, 1].tolist(), strict=True)
    assert sorted(pairs) == list(zip(*np.unique(ids, return_counts=True), strict=True))


@pytest.mark.parametrize("eps", [1e-12, 1e-2])
def test_lazy_adam_matches_pytorch(eps, torch):
    rng = np.random.default_rng(0)
    table = normal(rng, 10, 3)
    weights = torch.tensor(np.asarray(table), requires_grad=True)
    reference, state = (
        torch.optim.SparseAdam([weights], 0.1, eps=eps),
        optim.lazy_adam(0.1).init(table),
    )
    for t in range(1, 30):
        ids, rows = rng.integers(0, 10, 4), rng.standard_normal((4, 3), np.float32)
        weights.grad = torch.sparse_coo_tensor(ids[None], rows, (10, 3), check_invariants=True)
        reference.step()
        optimizer = optim.lazy_adam(0.1, eps=jnp.float32(eps / np.sqrt(1 - 0.999**t)))
        updates, state = optimizer.update(RowSparse(ids, rows), state)
        table = optim.apply_updates(table, updates)
    np.testing.assert_allclose(table, weights.detach().numpy(), atol=2e-5)


@pytest.mark.parametrize("bad", [12, -1])
@pytest.mark.parametrize("optimizer", [optim.sgd(0.1), optim.lazy_adam(0.1), optax.sgd(0.1)])
def test_an_id_outside_the_table_gives_nan_and_updates_nothing(bad, optimizer):
    state = train.init(Model(), optimizer, jax.random.key(0), IDS)
    step = jax.jit(train.make_step(Model(), optimizer, losses.squared_error))
    state = step(state, BATCH)[0]
    after, logs = step(state, (IDS.at[0, 0].set(bad), BATCH[1]))
    assert jnp.isnan(logs["loss"])
    assert_equal((after.variables, after.opt_state), (state.variables, state.opt_state))
    gradient = jax.grad(lambda table: ops.lookup(table, jnp.array([bad])).sum())(jnp.ones((12, 2)))
    assert not gradient.any()


@pytest.mark.parametrize(
    "optimizer",
    [optim.sgd(0.1), optim.adagrad(0.1), optim.ftrl(0.1), optim.lazy_adam(0.1)]
    + [OPTIMIZERS[name][1](optim) for name in ("clipped", "partition")],
)
@pytest.mark.parametrize(
    "options", [{}, {"compute_dtype": jnp.bfloat16}], ids=["plain", "bfloat16"]
)
def test_a_step_makes_no_table_sized_array(optimizer, options):
    model = Model("twice", rows=1_000_000)
    state = jax.eval_shape(lambda: train.init(model, optimizer, jax.random.key(0), IDS))
    step = jax.jit(
        train.make_step(model, optimizer, losses.squared_error, **options), donate_argnums=0
    )
    compiled = step.lower(state, BATCH).compile()
    memory = compiled.memory_analysis()
    fresh = memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    assert fresh < 100_000
    assert "f32[1000000,4]{1,0} copy(" not in compiled.as_text()


def test_embed_has_the_variables_and_outputs_of_flax():
    ours, theirs = (
        m.Embed(12, 4, jnp.bfloat16).init_with_output(jax.random.key(0), IDS) for m in (nn, linen)
    )
    assert_equal(ours, theirs)


@pytest.mark.parametrize(("mode", "reduce"), [("sum", np.sum), ("mean", np.mean), ("max", np.max)])
def test_pooling_leaves_out_padding(mode, reduce):
    table = jnp.array([[jnp.nan, 9], [-1, -4], [-3, -2]])
    ids = jnp.array([[1, 2, 0, 0], [0, 0, 0, 0]])
    pool = lambda table: nn.masked_pool(table[ids], ids != 0, mode)  # noqa: E731
    np.testing.assert_array_equal(pool(table), [reduce(np.asarray(table[1:]), 0), [0, 0]])
    assert jax.grad(lambda table: pool(table).sum())(table)[0].tolist() == [0, 0]
