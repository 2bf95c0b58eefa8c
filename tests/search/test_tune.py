from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import jaxdl
from jaxdl import losses, models, nn, optim, preprocessing, search
from jaxdl.search._group import Group
from tests.arrays import assert_close, assert_equal
from tests.train.problems import Echo, Net, blobs

OPTIONS = {
    "loss": losses.softmax_cross_entropy_with_integer_labels,
    "validation_data": blobs(30, seed=1),
    "epochs": 3,
    "batch_size": 16,
    "verbose": False,
}
RATE = {"lr": search.LogUniform(1e-3, 0.1)}


def build(p):
    return Net(p.get("width", 8), p.get("drop", 0.0)), optim.adamw(
        p["lr"], weight_decay=p.get("decay", 0)
    )


def tune(space, build=build, data=None, **options):
    return search.tune(build, data or blobs(), space, **OPTIONS | options)


def own_fit(params, build=build, data=None, **options):
    model, optimizer = build(params)
    options = OPTIONS | options | {k: params[k] for k in ("seed", "batch_size") if k in params}
    return jaxdl.fit(model, data or blobs(), optimizer=optimizer, **options)


def tune_echo(space, **options):
    """The loss after n epochs is (1 - 2 lr) ** 2n."""
    data = np.zeros((4, 1)), np.ones((4, 1))
    options = {"loss": losses.squared_error, "validation_data": data, "strategy": "grid"} | options
    return tune(space, lambda p: (Echo(), optim.sgd(p["lr"])), data, **options)


@pytest.mark.parametrize("vectorize", [False, None])
def test_each_trial_is_its_own_fit(vectorize):
    space = RATE | {"drop": search.Uniform(0, 0.5), "decay": [0, 0.1], "seed": range(100)}
    options = {"data": blobs(40), "metrics": ["accuracy"], "class_weight": {0: 2}}
    options["preprocess"] = preprocessing.StandardScaler().fit(blobs()[0])
    study = tune(space, trials=4, vectorize=vectorize, **options)
    for trial in (study.ranked[-1], study.best):
        trained = own_fit(trial.params, **options)
        assert trial.value == pytest.approx(trained.history["val_loss"][-1], rel=1e-5)
        assert_close(np.array([*trial.history.values()]), np.array([*trained.history.values()]))
    assert study.trained.model == trained.model
    assert_close(study.trained.predict(blobs()[0]), trained.predict(blobs()[0]), 1e-4)


def test_sparse_tables_and_half_precision_under_vmap():
    def wide(p):
        model = models.WideDeep(3, (4,), dropout=p["lr"], categorical=(9, 5), dtype=jnp.bfloat16)
        return model, model.optimizer(deep_rate=p["lr"])

    data = {"categorical": np.arange(64).reshape(32, 2) % 5}, np.arange(32) % 5 % 3
    study = tune(RATE, wide, data, validation_data=data, trials=2, vectorize=True)
    trained = own_fit(study.best.params, wide, data, validation_data=data)
    assert study.best.value == pytest.approx(trained.history["val_loss"][-1], rel=1e-3)


@pytest.mark.parametrize("options", [{"vectorize": False}, {"strategy": "genetic"}, {"halving": 3}])
def test_a_structure_compiles_once(options, compilations):
    space = RATE | {"drop": search.Uniform(0, 0.5), "seed": range(9), "width": [4, 6]}
    study = tune(space, trials=19, **options)
    assert {trial.params["width"] for trial in study.trials} == {4, 6}
    assert (compilations.count("jit(start)"), compilations.count("jit(_run_block)")) == (2, 4)


def test_a_float_that_cannot_be_traced_groups_the_trials(compilations):
    def shaped(p):
        return linen.Sequential([nn.Dense(int(8 * p["scale"])), nn.Dense(3)]), optim.sgd(p["lr"])

    study = tune(
        {"scale": [0.5, 1.0], "lr": [0.01, 0.1], "batch_size": [24]}, shaped, strategy="grid"
    )
    assert compilations.count("jit(start)") == 2
    want = own_fit(study.best.params, shaped).history["val_loss"][-1]
    assert study.best.value == pytest.approx(want, rel=1e-5)


@pytest.mark.parametrize("vectorize", [False, True])
def test_failures_do_not_disturb_the_other_trials(vectorize):
    study = tune_echo({"lr": [0.25, 1e30, -1.0, 0.1]}, vectorize=vectorize)
    values = {trial.params["lr"]: trial.reason or trial.value for trial in study.trials}
    assert (values[0.25], values[0.1]) == pytest.approx((0.5**6, 0.8**6))
    assert values[1e30].startswith("Diverged: The loss or a gradient was not finite in epoch 2")
    assert "learning_rate must not be negative" in values[-1.0]
    assert [trial.status for trial in study.ranked] == ["complete"] * 2 + ["failed"] * 2


@pytest.mark.parametrize(("vectorize", "most"), [(None, 21), (True, 39)])
def test_halving_keeps_the_best_and_saves_the_work_of_the_rest(vectorize, most, monkeypatch):
    advance, work = Group.advance, []

    def counted(group, jobs, epochs, leaving):
        work.append(group.lanes * (epochs - jobs[0].trial.history.epochs))
        advance(group, jobs, epochs, leaving)

    monkeypatch.setattr(Group, "advance", counted)
    study = tune_echo(
        {"lr": search.Uniform(0.01, 0.09, 9)}, epochs=9, halving=3, vectorize=vectorize
    )
    assert [trial.history.epochs for trial in study.ranked] == [9, 3, 3, 1, 1, 1, 1, 1, 1]
    assert [trial.status for trial in study.ranked] == ["complete"] + ["stopped"] * 8
    assert study.best.value == pytest.approx(0.82**18, rel=1e-4)
    assert sum(work) <= most  # Of 81.


def test_the_memory_limit_narrows_the_batch(monkeypatch):
    advance, lanes = Group.advance, set()
    monkeypatch.setattr(Group, "advance", lambda g, *args: lanes.add(g.lanes) or advance(g, *args))
    space = {"lr": [0.1, 0.2, 0.3]}
    wide, narrow = (tune_echo(space, memory_limit=limit, vectorize=True) for limit in (2**20, 1))
    assert lanes == {3, 1}
    assert [t.value for t in wide.trials] == pytest.approx([t.value for t in narrow.trials])


def test_a_metric_is_maximized():
    study = tune(
        {"lr": [1e-6, 0.05]}, strategy="grid", metrics=["accuracy"], monitor="val_accuracy"
    )
    assert study.best.params == {"lr": 0.05}
    assert study.best.value == study.trained.evaluate(OPTIONS["validation_data"])["accuracy"]


@pytest.mark.parametrize("halving", [None, 2])
def test_a_resumed_study_has_the_same_trials_and_the_best_model(halving, tmp_path, monkeypatch):
    run = partial(
        tune_echo, {"lr": search.Uniform(0.05, 0.4, 6)}, epochs=4, halving=halving, vectorize=False
    )
    whole, advance, calls = run(), Group.advance, iter(range(8 if halving else 3))

    def mortal(*args):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        advance(*args)

    with monkeypatch.context() as patch:
        patch.setattr(Group, "advance", mortal)
        with pytest.raises(KeyboardInterrupt) as caught:
            run(directory=tmp_path)
    assert len(list(tmp_path.glob("trial-*.json"))) == len(caught.value.study.trials) == 3
    assert caught.value.study.trained.history == caught.value.study.best.history
    assert run(directory=tmp_path).trials == whole.trials
    monkeypatch.setattr(Group, "advance", None)
    assert_equal(run(directory=tmp_path).trained.variables, whole.trained.variables)
    assert len(list(tmp_path.glob("*.msgpack"))) == 1
    with pytest.raises(ValueError, match="epochs was 4 and is now 5"):
        run(directory=tmp_path, epochs=5)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="pass validation_data or validation_split"):
        tune(RATE, validation_data=None)
    with pytest.raises(ValueError, match="Cannot monitor 'val_auc'"):
        tune(RATE, monitor="val_auc")
    with pytest.raises(RuntimeError, match=r"build must return \(model, optimizer\)"):
        tune(RATE, lambda _: Net(), trials=2)
    with pytest.raises(RuntimeError, match="labels must be 0 to 2"):
        tune(RATE, data=(blobs()[0], blobs()[1] + 1), trials=2)


def test_a_traced_value_still_meets_the_layers_checks():
    study = tune({"lr": [0.01], "drop": [0.1, 1.5, -0.5]}, strategy="grid", epochs=1)
    assert [trial.params["drop"] for trial in study.trials if trial.status == "complete"] == [0.1]


def test_lanes_share_a_stream_and_a_failed_model_leaves_it_alone():
    class Loader:
        def __iter__(self):
            self.batches = zip(*(np.split(each, 4) for each in blobs()), strict=True)
            return self

        def __next__(self):
            return next(self.batches)

    def dense(p):
        return nn.Dense(p["classes"]), optim.sgd(0.1)

    study = tune(
        {"classes": [3, 2], "seed": [0, 1]}, dense, Loader(), strategy="grid", vectorize=True
    )
    assert [trial.status for trial in study.ranked] == ["complete"] * 2 + ["failed"] * 2
    want = own_fit(study.best.params, dense, Loader()).history["val_loss"][-1]
    assert study.trained.evaluate(OPTIONS["validation_data"])["loss"] == pytest.approx(want, 1e-5)


def test_if_the_survivor_diverges_the_next_best_is_trained_to_the_end(tmp_path):
    def late(p):
        return Echo(), optim.sgd(
            lambda step: jnp.where((step > 1) & (p["lr"] > 0.35), jnp.inf, p["lr"])
        )

    data = np.zeros((4, 1)), np.ones((4, 1))
    options = {"loss": losses.squared_error, "validation_data": data, "strategy": "grid"}
    for _ in range(2):
        study = tune({"lr": [0.1, 0.25, 0.4]}, late, data, halving=3, directory=tmp_path, **options)
        assert [trial.status for trial in study.ranked] == ["complete", "stopped", "failed"]
        assert study.trained.evaluate(data)["loss"] == study.best.value == 0.5**6


def test_other_data_is_another_study(tmp_path):
    tune(RATE, trials=1, directory=tmp_path)
    with pytest.raises(ValueError, match="the data, its preprocessing or the initial variables"):
        tune(RATE, data=blobs(seed=3), trials=1, directory=tmp_path)


def test_a_jax_context_reaches_every_trial():
    with jax.enable_x64():
        study = tune_echo({"lr": [1e-9, 2e-9]})
    assert [1 - trial.value for trial in study.ranked] == pytest.approx([24e-9, 12e-9], rel=1e-3)
