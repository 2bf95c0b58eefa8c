"""Files that an earlier version saved must keep opening.

They were written on jax 0.10.2 by running this module. Never rewrite them: when a format changes,
add a folder for the new version.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxdl
from jaxdl import losses, models, optim, preprocessing, search, train

TABLE = {
    "age": [30, None, 52, 41, 30, 64],
    "job": ["cook", "pilot", None, "cook", "chéf", "pilot"],
    "user": [7, 2**40, 5, 5, 7, 9],
    "tags": [["a"], ["a", "b"], [], None, ["c", "a"], ["b"]],
}
LABELS, TEXTS = [0, 1, 1, 0, 0, 1], ["To be, or not", "to 我"]


def fit(folder, encoder, epochs):
    model = models.WideDeep.from_encoder(encoder, hidden=(3,), embedding_size=2)
    return jaxdl.fit(
        model,
        (TABLE, LABELS),
        loss=losses.sigmoid_binary_cross_entropy,
        optimizer=model.optimizer(),
        preprocess=encoder,
        epochs=epochs,
        callbacks=[train.EarlyStopping()],
        checkpoint_dir=folder / "checkpoints",
        verbose=False,
    )


def tune(folder, trials):
    data = np.arange(8.0).reshape(4, 2) / 8, np.arange(4.0)
    study = search.tune(
        lambda params: (models.MLP(hidden=params["hidden"]), optim.sgd(params["lr"])),
        data,
        {"lr": search.LogUniform(0.01, 0.1), "hidden": [(), (2,)]},
        loss=losses.squared_error,
        validation_data=data,
        trials=trials,
        directory=folder / "study",
        verbose=False,
    )
    return study, study.trained.evaluate(data)["loss"]


@pytest.fixture(params=sorted(Path(__file__).with_name("saved").iterdir()), ids=lambda p: p.name)
def saved(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "saved")
    return folder, json.loads((folder / "expected.json").read_text())


def test_the_export_predicts_as_it_did(saved):
    folder, expected = saved
    got = jaxdl.load(folder / "model.jaxdl").predict(TABLE)
    np.testing.assert_allclose(got, expected["logits"], atol=1e-5)


def test_the_checkpoint_resumes(saved):
    folder, expected = saved
    encoder = jaxdl.load(folder / "model.jaxdl").preprocess
    np.testing.assert_allclose(
        fit(folder, encoder, 1).predict(TABLE), expected["logits"], atol=1e-5
    )
    assert fit(folder, encoder, 3).history["loss"] == pytest.approx(expected["losses"], rel=1e-4)


def test_the_scaler_and_the_text_encoder_transform_as_they_did(saved):
    folder, expected = saved
    assert preprocessing.load(folder / "text.json").transform(TEXTS).tolist() == expected["ids"]
    assert preprocessing.load(folder / "scaler.json").transform([[3.0]]).tolist() == [[0.5]]


def test_the_study_resumes(saved):
    folder, _ = saved
    values = [
        json.loads(path.read_text())["value"] for path in sorted(folder.glob("study/trial*n"))
    ]
    assert len(values) == 2
    assert tune(folder, 2)[1] == pytest.approx(min(values), rel=1e-5)
    assert [trial.value for trial in tune(folder, 3)[0].trials[:2]] == values


if __name__ == "__main__":
    target = Path(sys.argv[1])
    options = {"multi_valued": ["tags"], "hashed": {"user": 11}, "cross_buckets": 13}
    features = preprocessing.TabularEncoder(["age"], ["job", "user"], [("age", "job")], **options)
    trained = fit(target, features.fit(TABLE), 1)
    trained.export(target / "model.jaxdl")
    preprocessing.MinMaxScaler().fit([[1.0], [5.0]]).save(target / "scaler.json")
    (words := preprocessing.TextEncoder().fit(TEXTS)).save(target / "text.json")
    record = {"logits": trained.predict(TABLE).tolist(), "ids": words.transform(TEXTS).tolist()}
    record["losses"] = fit(target / "longer", features, 3).history["loss"]
    tune(target, 2)
    shutil.rmtree(target / "longer")
    (target / "expected.json").write_text(json.dumps(record))
