import json

import jax
import numpy as np
import pytest
import skimage.data
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

import jaxdl
from jaxdl import models
from tests.arrays import assert_close, assert_equal
from tests.train.problems import fit

CONFIG = {"architecture": "resnet18", "num_classes": 5}
CONFIG["pretrained_cfg"] = {"input_size": [3, 32, 32], "crop_pct": 0.9, "mean": [0.5, 0.4, 0.3]}


@pytest.fixture(scope="module")
def tensors():
    """Random weights under the names and shapes of timm's ResNet-18."""
    rng, made = np.random.default_rng(0), {}

    def add(conv, norm, outputs, inputs, size):
        shape, gain = (outputs, inputs, size, size), 1 / size / inputs**0.5
        made[f"{conv}.weight"] = rng.standard_normal(shape, "f") * np.float32(gain)
        for name, low in [
            ("weight", 1),
            ("running_var", 0.5),
            ("bias", -0.2),
            ("running_mean", -0.2),
        ]:
            made[f"{norm}.{name}"] = rng.uniform(low, low + 0.4, outputs).astype("f")
        made[f"{norm}.num_batches_tracked"] = np.array(7)

    add("conv1", "bn1", inputs := 64, 3, 7)
    for stage, block in np.ndindex(4, 2):
        at, width = f"layer{stage + 1}.{block}", 64 * 2**stage
        add(f"{at}.conv1", f"{at}.bn1", width, inputs, 3)
        add(f"{at}.conv2", f"{at}.bn2", width, width, 3)
        if width != inputs:
            add(f"{at}.downsample.0", f"{at}.downsample.1", width, inputs, 1)
        inputs = width
    return made | {"fc.weight": rng.standard_normal((5, 512), "f"), "fc.bias": np.ones(5, "f")}


def write(folder, tensors, **config):
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    save_file({k: v for k, v in tensors.items() if v is not None}, folder / "model.safetensors")
    return folder


def pytorch_logits(torch, tensors, x):
    functional, t = torch.nn.functional, {k: torch.from_numpy(v) for k, v in tensors.items()}

    def unit(x, conv, norm, stride=1):
        kernel = t[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(t[f"{norm}.{name}"] for name in names))

    x = unit(torch.from_numpy(x).movedim(-1, 1), "conv1", "bn1", 2)
    x = functional.max_pool2d(x.relu(), 3, 2, 1)
    for at in sorted(name.removesuffix(".conv1.weight") for name in t if ".conv1." in name):
        depth, y = 3 if f"{at}.conv3.weight" in t else 2, x
        stride = 2 if at.endswith(".0") and at != "layer1.0" else 1
        for n in range(1, depth + 1):
            y = unit(y.relu(), f"{at}.conv{n}", f"{at}.bn{n}", stride if n == depth - 1 else 1)
        if f"{at}.downsample.0.weight" in t:
            x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
        x = (x + y).relu()
    return functional.linear(x.mean((2, 3)), t["fc.weight"], t["fc.bias"]).numpy()


def test_a_folder_gives_pytorchs_logits(tensors, tmp_path, torch):
    model, variables = models.from_pretrained(write(tmp_path, tensors))
    x = np.random.default_rng(0).standard_normal((2, 45, 64, 3), "f")
    assert_close(jax.jit(model.apply)(variables, x), pytorch_logits(torch, tensors, x))


def test_a_new_head_is_fine_tuned_and_exported_with_its_preprocessing(tensors, tmp_path):
    model, variables = models.from_pretrained(str(write(tmp_path, tensors)), num_classes=2)
    assert model.preprocess == jaxdl.preprocessing.ImagePreprocessor(32, 0.9, mean=(0.5, 0.4, 0.3))
    kernel = variables["params"]["stage2_block0"]["shortcut"]["conv"]["kernel"]
    assert np.array_equal(kernel[0, 0].T, tensors["layer2.0.downsample.0.weight"][..., 0, 0])
    photos = [np.full((40 + n, 50, 3), 255 * (n % 2), np.uint8) for n in range(4)]
    options = {"variables": variables, "preprocess": model.preprocess, "epochs": 20}
    trained = fit(model, (photos, [0, 1, 0, 1]), frozen=lambda p: "head" not in p, **options)
    assert_equal(trained.variables["batch_stats"], variables["batch_stats"])
    trained.export(tmp_path / "tuned")
    assert jaxdl.load(tmp_path / "tuned").predict(photos).argmax(1).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("changed", "config", "message"),
    [
        ({}, {"architecture": "vit_base_patch16_224"}, "architecture 'vit_base_patch16_224'"),
        ({}, {"model_args": {"act_layer": "silu"}}, "model_args .*silu"),
        ({}, {"pretrained_cfg": {"crop_pct": None}}, "config.json of .* is not in timm's format"),
        ({}, {"num_classes": 6}, r"tensor fc.bias must be \(6,\), but is \(5,\)"),
        ({"layer3.1.bn2.running_var": None}, {}, "layer3.1.bn2.running_var must be .* missing"),
        ({"layer1.0.se.weight": np.ones(2, "f")}, {}, "no place for .*layer1.0.se.weight"),
    ],
)
def test_what_does_not_fit_is_named(changed, config, message, tensors, tmp_path):
    with pytest.raises(ValueError, match=message):
        models.from_pretrained(write(tmp_path, tensors | changed, **config))


def test_half_precision_tensors_and_broken_folders(tensors, tmp_path):
    with pytest.raises(FileNotFoundError, match="must be a folder with config"):
        models.from_pretrained(tmp_path)
    halves = {name: tensor.astype(jax.numpy.bfloat16) for name, tensor in tensors.items()}
    _, variables = models.from_pretrained(write(tmp_path, halves))
    assert_equal(variables["params"]["head"]["bias"], np.ones(5, "f"))
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(ValueError, match="is damaged"):
        models.from_pretrained(tmp_path)


@pytest.fixture(scope="module", params=["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def published(request):
    model, variables = models.from_pretrained(request.param)
    x = model.preprocess.transform([skimage.data.chelsea(), skimage.data.coffee()])
    return request.param, x, np.asarray(jax.jit(model.apply)(variables, x))


@pytest.mark.slow
def test_published_weights_see_a_cat_and_an_espresso(published):
    assert published[2].argmax(1).tolist() == [285, 967]


@pytest.mark.slow
def test_published_weights_give_pytorchs_logits(published, torch):
    name, x, logits = published
    want = pytorch_logits(torch, load_file(hf_hub_download(name, "model.safetensors")), x)
    np.testing.assert_allclose(logits, want, rtol=0, atol=1e-4)
