"""Wide & deep on the Adult census table, from raw columns to an exported model."""

import pandas as pd

import jaxdl
from jaxdl import datasets, losses, models, preprocessing, train

(columns, y), (test_columns, y_test) = datasets.adult()
frame, test_frame = pd.DataFrame(columns), pd.DataFrame(test_columns)

features = preprocessing.TabularEncoder(
    numeric=frame.select_dtypes("number").columns,
    categorical=frame.select_dtypes(exclude="number").columns,
    crosses=[("education", "occupation"), ("age", "marital_status")],
).fit(frame)
model = models.WideDeep.from_encoder(features)

trained = jaxdl.fit(
    model,
    (frame, y),
    loss=losses.sigmoid_binary_cross_entropy,
    optimizer=model.optimizer(),
    metrics=["auc", "accuracy"],
    preprocess=features,
    validation_split=0.1,
    epochs=30,
    callbacks=[train.EarlyStopping(patience=3)],
)
figures = trained.evaluate((test_frame, y_test))
print(f"Test AUC: {figures['auc']:.4f}, accuracy: {figures['accuracy']:.4f}")

trained.export("adult.jaxdl")
print("Logits from the export:", jaxdl.load("adult.jaxdl").predict(test_frame[:3]))
