"""Segment white blood cells with a small FCN-8s, and draw the predicted masks."""

import optax
from matplotlib import pyplot

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing, train

EPOCHS, BATCH = 30, 8
(x, y), (x_test, y_test) = datasets.blood_cells()


def augment(key, images, masks):
    """The same key moves the images and their masks alike."""
    return train.random_flip(key, images), train.random_flip(key, masks)


trained = jaxdl.fit(
    models.FCN8s.small(num_classes=3),
    (x, y),
    loss=losses.softmax_cross_entropy_with_integer_labels,
    optimizer=optim.adam(optax.cosine_onecycle_schedule(EPOCHS * len(x) // BATCH, 3e-3)),
    metrics=["mean_iou"],
    preprocess=preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x),
    augment=augment,
    validation_split=0.1,
    epochs=EPOCHS,
    batch_size=BATCH,
)
print(f"Test mean IoU: {trained.evaluate((x_test, y_test))['mean_iou']:.4f}")

shown = slice(0, None, 10)
rows = {"image": x_test[shown], "truth": y_test[shown]}
rows["prediction"] = trained.predict(x_test[shown]).argmax(-1)
figure, panels = pyplot.subplots(3, 6, figsize=(9, 4.6), layout="constrained")
for row, (label, pictures) in zip(panels, rows.items(), strict=True):
    row[0].set_ylabel(label)
    for panel, picture in zip(row, pictures, strict=True):
        panel.imshow(picture, cmap="gray", vmin=0, vmax=2)
        panel.set(xticks=[], yticks=[])
figure.savefig("segmentation.png", dpi=80)
