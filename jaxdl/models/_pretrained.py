"""Loading weights in timm's format: config.json and model.safetensors."""

import json
import re
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from jaxdl import nn
from jaxdl._extras import require
from jaxdl.models._resnet import ResNet, ResNet18, ResNet34, ResNet50
from jaxdl.preprocessing import ImagePreprocessor

_ARCHITECTURES: dict[str, ResNet] = {
    "resnet18": ResNet18(),
    "resnet34": ResNet34(),
    "resnet50": ResNet50(),
    "resnet101": ResNet(blocks=(3, 4, 23, 3), bottleneck=True),
    "resnet152": ResNet(blocks=(3, 8, 36, 3), bottleneck=True),
}

# Applied in turn, these take a variable's path to the name of timm's tensor.
_RENAMES = [
    (r"stem/", "unit1/"),
    (r"stage(\d+)_block(\d+)/", r"layer\1.\2."),
    (r"unit(\d)/conv/", r"conv\1."),
    (r"unit(\d)/norm/", r"bn\1."),
    (r"shortcut/conv/", "downsample.0."),
    (r"shortcut/norm/", "downsample.1."),
    (r"head/", "fc."),
    (r"(kernel|scale)$", "weight"),
    (r"(mean|var)$", r"running_\1"),
]


def from_pretrained(
    source: str | PathLike[str],
    *,
    num_classes: int | None = None,
    dtype: Any = None,
    revision: str | None = None,
    seed: int = 0,
) -> tuple[ResNet, dict[str, Any]]:
    """A model and its variables, from a folder or from a repository on the Hugging Face hub.

    `model.preprocess` prepares images as the weights expect.

    Args:
        source: A folder, or a name such as "timm/resnet18.a1_in1k".
        num_classes: Replaces the head with a new one of this size, for fine-tuning.
        dtype: The type to compute in.
        revision: A branch, tag or commit of the repository.
        seed: Decides the new head's weights.
    """
    config = _file(source, "config.json", revision).read_bytes()
    try:
        model = _model(json.loads(config), source).clone(dtype=dtype)
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError, AttributeError) as error:
        raise ValueError(f"The config.json of {source} is not in timm's format: {error}") from None
    tensors = _tensors(_file(source, "model.safetensors", revision))
    image = np.zeros((1, 32, 32, 3), np.float32)
    shapes = jax.eval_shape(model.init, jax.random.key(0), image)
    inputs = shapes["params"]["head"]["kernel"].shape[0]
    if num_classes is not None:
        del shapes["params"]["head"]
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("fc.")}
    variables = _converted(tensors, shapes, source)
    if num_classes is not None:
        head = nn.Dense(num_classes).init(jax.random.key(seed), jnp.zeros(inputs))
        variables["params"]["head"], model = head["params"], model.clone(num_classes=num_classes)
    return model, variables


def _file(source: str | PathLike[str], name: str, revision: str | None) -> Path:
    folder = Path(source).expanduser()
    is_name = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)
    if is_name and not folder.exists():
        hub = require("huggingface_hub", "pretrained")
        return Path(hub.hf_hub_download(source, name, revision=revision))
    if not (folder / name).is_file():
        raise FileNotFoundError(
            f"{source} must be a folder with {name}, or a name such as 'timm/resnet18.a1_in1k'."
        )
    return folder / name


def _model(config: dict[str, Any], source: object) -> ResNet:
    name, settings = config.get("architecture"), config.get("pretrained_cfg", config)
    if name not in _ARCHITECTURES:
        raise ValueError(
            f"{source} has the architecture {name or config.get('architectures')!r}, but jaxdl "
            f"loads only timm's {', '.join(_ARCHITECTURES)}."
        )
    # These would change what the model computes without changing any tensor's shape.
    _, height, width = settings.get("input_size", (3, 224, 224))
    for option, value, supported in [
        ("model_args", config.get("model_args") or {}, {}),
        ("global_pool", config.get("global_pool", "avg"), "avg"),
        ("crop_mode", settings.get("crop_mode", "center"), "center"),
        ("input_size", (height, width), (height, height)),
    ]:
        if value != supported:
            raise ValueError(f"{source} has {option} {value!r}, which jaxdl does not support.")
    given = {key: settings[key] for key in ("interpolation", "mean", "std") if key in settings}
    preprocess = ImagePreprocessor(height, settings.get("crop_pct", 0.875), **given)
    classes = config.get("num_classes", 1000)
    return _ARCHITECTURES[name].clone(num_classes=classes or 1000, preprocess=preprocess)


def _tensors(path: Path) -> dict[str, np.ndarray]:
    safetensors = require("safetensors", "pretrained")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if not name.endswith("num_batches_tracked")]  # noqa: SIM118
            return {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}). Delete it and fetch it again.") from None


def _converted(tensors: dict[str, np.ndarray], shapes: Any, source: object) -> dict[str, Any]:
    unused = dict(tensors)

    def convert(path: tuple[Any, ...], expected: Any) -> jax.Array:
        name = "/".join(path[1:])
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        # PyTorch's kernels are (outputs, inputs, *spatial).
        axes = {4: (2, 3, 1, 0), 2: (1, 0), 1: (0,)}[expected.ndim]
        shape = tuple(expected.shape[axis] for axis in np.argsort(axes))
        found = getattr(tensors.get(name), "shape", "missing")
        if found != shape:
            raise ValueError(f"{source}: the tensor {name} must be {shape}, but is {found}.")
        return jnp.asarray(unused.pop(name).transpose(axes).astype(expected.dtype))

    variables = dict(traverse_util.path_aware_map(convert, shapes))
    if unused:
        raise ValueError(f"{source}: the model has no place for the tensors {sorted(unused)}.")
    return variables
