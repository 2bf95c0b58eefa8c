import json
import re
import subprocess
import sys
import zipfile
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest
import sklearn.preprocessing
from flax import linen
from jax import export

import jaxdl
from jaxdl import losses, models, nn, preprocessing
from tests.arrays import assert_close, assert_equal
from tests.train.problems import blobs, fit, fit_echo

TABLE = {
    "age": [30, None, 52, 41],
    "job": ["cook", "pilot", None, "cook"],
    "tags": [["a"], ["a", "b"], [], None],
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.jaxdl"
    trained = fit(preprocess=preprocessing.StandardScaler().fit(blobs()[0]))
    trained.export(path)
    return trained, path


def rewritten(path, target, **changes):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name.split(".")[0], old.read(name)))
    return target


def test_a_process_without_the_model_predicts_from_raw_rows(tmp_path):
    encoder = preprocessing.TabularEncoder(
        ["age"], ["job"], [("age", "job")], multi_valued=["tags"]
    )
    model = models.WideDeep.from_encoder(encoder.fit(TABLE))
    options = {"loss": losses.squared_error, "optimizer": model.optimizer(), "preprocess": encoder}
    trained = fit(model, (TABLE, [0, 1, 2, 3]), **options)
    trained.export(tmp_path / "model")
    rows = {"tags": [["b", "a", "c", "a", "b"]] * 2, "job": ["pilot", "spy"], "age": [35, None]}
    script = (
        f"import jaxdl, sys; print(jaxdl.load(sys.argv[1]).predict({rows}).tolist());"
        "assert 'jaxdl.models' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    np.testing.assert_allclose(json.loads(printed), trained.predict(rows), atol=1e-6)


def test_any_batch_size_on_any_platform(exported):
    trained, path = exported
    loaded, x = jaxdl.load(path), blobs(3000)[0]
    for rows, batch_size in [(0, None), (1, None), (3000, None), (10, 7)]:
        assert_close(loaded.predict(x[:rows], batch_size), trained.predict(x[:rows]))
    function = export.deserialize(bytearray(zipfile.Path(path, "function.jaxexport").read_bytes()))
    assert {"cpu", "cuda", "tpu"} <= set(function.platforms)


def test_with_jit_disabled(exported):
    (trained, path), x = exported, blobs()[0]
    with jax.disable_jit():
        got = jaxdl.load(path).predict(x)
    assert_close(got, trained.predict(x))


def test_a_convolutional_model_of_bytes(tmp_path):
    x = np.random.default_rng(0).integers(0, 4, (16, 8, 8, 3), np.uint8)
    trained = fit(models.SeparableConvNet(3, (8,), stem=4), (x, np.arange(16) % 3))
    trained.export(tmp_path / "model")
    loaded = jaxdl.load(tmp_path / "model")
    assert_close(loaded.predict(x.astype(float)), trained.predict(x))
    assert_close(loaded.predict(x / 255), trained.predict(x / 255))
    with pytest.raises(ValueError, match=r"exported for \(8, 8, 3\)"):
        loaded.predict(x[:, :6])


@pytest.mark.parametrize("rows", [1, 32])
def test_a_loaded_network_runs_the_kernels_that_jit_would(rows, tmp_path):
    model = models.ConvNet(2, features=(64, 128), pool=0)
    x = np.random.default_rng(0).random((rows, 8, 8, 32), np.float32)
    trained = fit(model, (x, np.arange(rows) % 2), epochs=0)
    trained.export(tmp_path / "model")
    loaded = jaxdl.load(tmp_path / "model")
    assert_close(loaded.predict(x, batch_size=rows), trained.predict(x), 2e-5)

    def kernels(executable):
        """The size of each result that is computed in a loop of its own."""
        shapes = re.findall(r"= f32(\[.*?\])\S* call\(", executable.as_text())
        return sorted(np.prod(json.loads(shape)) for shape in shapes)

    (executable,) = loaded._executables.values()
    expected = kernels(jax.jit(model.apply).lower(trained.variables, x).compile())
    assert kernels(executable) == expected
    assert expected or jax.default_backend() != "cpu"


def test_convolutions_in_a_loop_and_on_a_reshaped_batch(tmp_path):
    class Model(linen.Module):
        @linen.compact
        def __call__(self, x):
            conv = nn.Conv(32, (3, 3), parent=None)
            step = partial(conv.apply, self.param("conv", conv.init, np.zeros(x.shape[1:], "f")))
            x = jax.lax.fori_loop(0, 2, lambda _, x: step(x), step(x))
            return nn.Dense(2)(step(jax.numpy.concatenate([x, -x]))[: x.shape[0]].mean((1, 2)))

    x = np.random.default_rng(0).random((5, 12, 12, 32), np.float32)
    trained = fit(Model(), (x, np.arange(5) % 2), epochs=0)
    trained.export(tmp_path / "model")
    loaded = jaxdl.load(tmp_path / "model")
    for rows in (x[:1], x):
        assert_close(loaded.predict(rows), trained.predict(rows), 2e-5)


def test_a_frame_of_ids(tmp_path):
    frame = pd.DataFrame({"user": [1, 2], "item": [3, 0]})
    trained = fit(nn.Embed(4, 3), (frame, [[0, 1], [2, 0]]))
    trained.export(tmp_path / "model")
    loaded = jaxdl.load(tmp_path / "model")
    assert_close(loaded.predict(frame[["item", "user"]]), trained.predict(frame))
    with pytest.raises(ValueError, match="do not fit int32"):
        loaded.predict(frame / 2)


def test_named_tuples_become_dicts(tmp_path):
    class Pair(NamedTuple):
        z: Any
        a: Any

    x = Pair(np.ones(3), (np.zeros(3), np.full(3, 2.0)))
    fit_echo((x, np.ones(3)), loss=lambda out, y: out.z - y).export(tmp_path / "model")
    assert_equal(jaxdl.load(tmp_path / "model").predict(x), jax.tree.map(np.float32, x._asdict()))


def test_the_weights_train_on_even_if_jax_refuses_the_function(exported, tmp_path):
    trained, path = exported
    loaded = jaxdl.load(rewritten(path, tmp_path / "old", function=b"\0" * 64))
    with pytest.raises(RuntimeError, match="export again"):
        loaded.predict(blobs()[0])
    assert_equal(loaded.variables, trained.variables)
    again = fit(epochs=0, variables=loaded.variables, preprocess=loaded.preprocess)
    again.export(tmp_path / "new")
    assert_close(jaxdl.load(tmp_path / "new").predict(blobs()[0]), trained.predict(blobs()[0]))


def test_damaged_and_newer_files_are_named(exported, tmp_path):
    content, broken = exported[1].read_bytes(), tmp_path / "broken"
    middle = len(content) // 2
    for damage in (
        b"",
        content[:middle],
        content[:-1],
        content[:middle] + b"oops" + content[middle + 4 :],
    ):
        broken.write_bytes(damage)
        with pytest.raises(ValueError, match="truncated, damaged or not a jaxdl export"):
            jaxdl.load(broken)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade jaxdl"):
        jaxdl.load(rewritten(exported[1], broken, manifest='{"format": 99}'))


def test_a_failed_export_leaves_the_old_file(exported, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space"):
        exported[0].export(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_foreign_preprocessing_is_refused_rather_than_pickled(tmp_path):
    trained = fit(nn.Dense(3), preprocess=sklearn.preprocessing.StandardScaler().fit(blobs()[0]))
    with pytest.raises(TypeError, match="Only jaxdl's own scalers and encoders"):
        trained.export(tmp_path / "model")
