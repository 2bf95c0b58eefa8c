"""Fine-tune an ImageNet ResNet-18 on 2,000 Fashion-MNIST images: first its head, then all of it."""

import dataclasses

import optax

import jaxdl
from jaxdl import datasets, losses, models, optim

(x, y), (x_test, y_test) = datasets.fashion_mnist()
model, variables = models.from_pretrained("timm/resnet18.a1_in1k", num_classes=10)

stages = {
    "Head only": {
        "frozen": lambda path: not path.startswith("head"),
        "optimizer": optim.adam(3e-3),
    },
    "Fine-tuned": {"optimizer": optim.adam(optax.cosine_onecycle_schedule(3 * 63, 1e-3))},
}
for name, options in stages.items():
    trained = jaxdl.fit(
        model,
        (x[:2000], y[:2000]),
        loss=losses.softmax_cross_entropy_with_integer_labels,
        metrics=["accuracy"],
        preprocess=dataclasses.replace(model.preprocess, size=64, crop_fraction=1),
        validation_data=(x[-500:], y[-500:]),
        variables=variables,
        epochs=3,
        **options,
    )
    variables = trained.variables
    accuracy = trained.evaluate((x_test[:2000], y_test[:2000]))["accuracy"]
    print(f"{name} test accuracy: {accuracy:.4f}")
