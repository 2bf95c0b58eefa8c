"""Tune wide & deep on the Adult census table: 27 trials, two compilations, successive halving."""

from jaxdl import datasets, losses, models, preprocessing, search

(columns, y), test = datasets.adult()
numeric = [name for name, values in columns.items() if values.dtype.kind in "if"]
features = preprocessing.TabularEncoder(
    numeric=numeric,
    categorical=[name for name in columns if name not in numeric],
    crosses=[("education", "occupation"), ("age", "marital_status")],
).fit(columns)


def build(params):
    model = models.WideDeep.from_encoder(features, hidden=params["hidden"], dropout=params["drop"])
    return model, model.optimizer(params["wide_rate"], params["deep_rate"], params["l1"])


study = search.tune(
    build,
    (columns, y),
    {
        "wide_rate": search.LogUniform(0.03, 3),
        "deep_rate": search.LogUniform(0.003, 0.3),
        "l1": search.LogUniform(1e-5, 0.1),
        "drop": search.Uniform(0, 0.5),
        "hidden": search.Choice([(32,), (100, 50)]),
    },
    loss=losses.sigmoid_binary_cross_entropy,
    metrics=["auc"],
    preprocess=features,
    validation_split=0.15,
    epochs=9,
    batch_size=64,
    trials=27,
    halving=3,
)
print(study.table(5))
study.plot("tune_wide_deep.png")
print(f"Test AUC: {study.trained.evaluate(test)['auc']:.4f}")
