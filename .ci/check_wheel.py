"""Run outside the checkout, where only jaxdl's wheel and its dependencies are installed."""

from importlib.metadata import files

import numpy as np

import jaxdl

installed = {path.as_posix() for path in files("jaxdl")}
assert "jaxdl/py.typed" in installed
strays = {path for path in installed if not path.endswith((".py", ".pyc", "py.typed"))}
assert all(".dist-info/" in path for path in strays), strays
assert all(path.startswith("jaxdl") for path in installed)

for name in jaxdl.__all__:
    getattr(jaxdl, name)
x = np.random.default_rng(0).random((8, 4, 4, 1))
model, loss = jaxdl.models.ConvNet(2), jaxdl.losses.softmax_cross_entropy_with_integer_labels
trained = jaxdl.fit(model, (x, [0, 1] * 4), loss=loss, checkpoint_dir="checkpoints")
trained.export("model.jaxdl")
assert np.allclose(jaxdl.load("model.jaxdl").predict(x), trained.predict(x), atol=1e-5)

study = jaxdl.search.minimize(lambda params: params["n"], {"n": range(3)}, strategy="grid")
for extra, feature in [
    ("plot", trained.history.plot),
    ("tensorboard", lambda: jaxdl.train.TensorBoard("logs")),
    ("pretrained", lambda: jaxdl.models.from_pretrained("timm/resnet18.a1_in1k")),
    ("optuna", lambda: jaxdl.search.Optuna({"n": range(3)}, sampler=None)),
    ("examples", study.to_frame),
]:
    try:
        feature()
        message = "it ran"
    except ImportError as error:
        message = str(error)
    assert f"[{extra}]" in message, f"Without the {extra} extra: {message}"
