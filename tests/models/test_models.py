import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

from jaxdl import losses, models, optim, preprocessing
from tests.arrays import assert_close, normal
from tests.train.problems import fit


def parameters(model, x):
    shapes = jax.eval_shape(model.init, jax.random.key(0), x)["params"]
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))


def test_the_default_image_models():
    x = np.zeros((1, 28, 28, 1), np.float32)
    assert parameters(models.ConvNet(), x) == 320 + 18_496 + 3137 * 128 + 1290
    stages = [(32, 64), (64, 128), (128, 128), (128, 256)]
    separable = sum(9 * i + 2 * i + i * o + 2 * o for i, o in stages)
    assert parameters(models.SeparableConvNet(), x) == 288 + 64 + separable + 2570
    with pytest.raises(ValueError, match=r"pass x\[..., None\]"):
        parameters(models.ConvNet(), x[..., 0])
    with pytest.raises(ValueError, match="channels last"):
        parameters(models.ConvNet(), x.transpose(0, 3, 1, 2))


def test_convnet_is_its_flax_twin():
    class Twin(linen.Module):
        @linen.compact
        def __call__(self, x):
            x = linen.max_pool(linen.relu(linen.Conv(5, (5, 5))(x)), (3, 3), (2, 2))
            x = linen.relu(linen.Conv(7, (3, 3), 2)(x)).reshape(len(x), -1)
            x = linen.relu(linen.Dense(9)(x))
            return linen.Dense(4)(x)

    options = {"kernel_size": (5, 3), "strides": (1, 2), "pool_size": 3, "hidden": (9,)}
    model, x = (
        models.ConvNet(4, (5, 7), (True, False), **options),
        normal(np.random.default_rng(0), 2, 9, 9, 2),
    )
    variables = Twin().init(jax.random.key(0), x)
    got, want = (
        jax.value_and_grad(lambda v, m=m: jnp.sin(m.apply(v, x)).sum())(variables)
        for m in (model, Twin())
    )
    assert_close(got, want)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    columns = {"a": rng.integers(0, 6, rows), "b": rng.integers(0, 6, rows), "x": rng.random(rows)}
    return columns | {
        "tags": [rng.choice(5, rng.integers(0, 3), False).tolist() for _ in range(rows)]
    }


@pytest.mark.parametrize(
    ("columns", "target", "loss", "metric", "least"),
    [
        (
            {"categorical": ["a", "b"], "crosses": [("a", "b")]},
            lambda t: (t["a"] + t["b"]) % 2,
            *(losses.sigmoid_binary_cross_entropy, "auc", 0.99),
        ),
        (
            {"numeric": ["x"], "multi_valued": ["tags"]},
            lambda t: (t["x"] > 0.5) + np.array([3 in tags for tags in t["tags"]], int),
            *(losses.softmax_cross_entropy_with_integer_labels, "accuracy", 0.93),
        ),
        ({"numeric": ["x"]}, lambda t: 4 * t["x"] ** 2, losses.squared_error, "rmse", -0.1),
    ],
)
def test_wide_deep_learns_with_its_defaults(columns, target, loss, metric, least):
    training, held_out = table(2000, 0), table(300, 1)
    encoder = preprocessing.TabularEncoder(**columns).fit(training)
    model = models.WideDeep.from_encoder(encoder, num_classes=3 if metric == "accuracy" else 1)
    options = {"loss": loss, "optimizer": model.optimizer(), "preprocess": encoder, "epochs": 4}
    trained = fit(model, (training, target(training)), metrics=[metric], **options)
    assert np.sign(least) * trained.evaluate((held_out, target(held_out)))[metric] > least
    assert trained.predict(held_out).shape == ((300, 3) if metric == "accuracy" else (300,))
    assert all(jax.tree.leaves(optim.sparse_leaves(model.optimizer(), trained.variables["params"])))


def test_wide_deep_never_reads_another_columns_rows():
    model, x = (
        models.WideDeep(categorical=(4, 4)),
        {"categorical": jnp.array([[3, 3], [4, 0], [0, -1]])},
    )
    assert jnp.isnan(model.init_with_output(jax.random.key(0), x)[0]).tolist() == [
        False,
        True,
        True,
    ]
    with pytest.raises(ValueError, match="from_encoder"):
        models.WideDeep().init(jax.random.key(0), x)


def test_the_simple_form_and_the_mlp():
    x = normal(np.random.default_rng(0), 5, 8)
    for model, skip in [(models.WideDeep(hidden=(30,)), True), (models.MLP(hidden=(30,)), False)]:
        y, variables = model.init_with_output(jax.random.key(0), x)
        first, last = (np.asarray(layer["kernel"]) for layer in variables["params"].values())
        hidden = np.maximum(x @ first, 0)
        np.testing.assert_allclose(
            y, (np.hstack([x, hidden]) if skip else hidden) @ last[:, 0], atol=1e-5
        )


@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_the_text_classifier_learns_and_ignores_padding(pooling):
    texts, y = ["a good film", "so bad", "good", "it was a bad film"] * 8, [1, 0, 1, 0] * 8
    encoder = preprocessing.TextEncoder().fit(texts)
    model = models.TextClassifier.from_encoder(encoder, num_classes=2, pooling=pooling)
    trained = fit(model, (texts, y), optimizer=optim.lazy_adam(0.03), preprocess=encoder, epochs=5)
    short, padded = trained.predict(["bad", "good"]), trained.predict(["bad", "good", "a " * 9])
    assert short.argmax(1).tolist() == [0, 1]
    assert_close(padded[:2], short)


def test_word2vec_finds_words_that_share_contexts():
    rng = np.random.default_rng(0)
    topics = [["cat", "dog", "fox", "owl"], ["red", "blue", "green", "pink"]]
    texts = [" ".join(rng.choice(topics[i % 2], 6)) for i in range(200)]
    encoder = preprocessing.TextEncoder().fit(texts)
    model = models.Word2Vec.from_encoder(encoder, embedding_size=8)
    grams = preprocessing.SkipGrams(encoder.transform(texts), subsample=1, batch_size=128)
    options = {"loss": losses.sigmoid_binary_cross_entropy, "optimizer": optim.lazy_adam(0.02)}
    trained = fit(model, grams, epochs=3, **options)
    nearest, cosines = model.neighbours(
        trained.variables, encoder.transform(["cat", "red"])[:, 0], 3
    )
    assert [set(encoder.decode(row)) for row in nearest] == [set(topic[1:]) for topic in topics]
    assert (np.diff(cosines) <= 0).all()
