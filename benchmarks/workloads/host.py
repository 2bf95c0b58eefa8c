"""Work on NumPy data, beside scikit-learn."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.measure import Workload, flat, measure

ROWS = 10_000_000


def scale(library, name):
    scaler = getattr(import_module(f"{library}.preprocessing"), name)
    x = np.random.default_rng(0).random((ROWS, 20), np.float32)
    return measure(lambda: scaler().fit_transform(x)[:3].copy())


def auc(library):
    metrics = import_module(f"{library}.metrics")
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, ROWS)
    scores = rng.standard_normal(ROWS, np.float32) + labels.astype(np.float32)
    if library == "jaxdl":
        return measure(lambda: metrics.AUC()(scores, labels))
    return measure(lambda: metrics.roc_auc_score(labels, scores))


def encode(library):
    """Scaled values and 16 quantile buckets for 4 numeric columns, and ids for 6 others."""
    import pandas

    rng, rows = np.random.default_rng(0), 1_000_000
    numeric = {f"n{i}": rng.lognormal(0, 0.3, rows) for i in range(4)}
    categorical = {f"c{size}": rng.zipf(1.2, rows) % size for size in (5, 50, 500, 5000)}
    categorical = {name: np.char.add("v", ids.astype(str)) for name, ids in categorical.items()}
    categorical |= {f"i{size}": rng.integers(0, size, rows) for size in (100, 100_000)}
    frame, numeric, categorical = (
        pandas.DataFrame(numeric | categorical),
        [*numeric],
        [*categorical],
    )

    def check(scaled, buckets, ids):
        # The numbering differs, so what is compared is which rows share a category.
        same = (ids[:1000] == ids[0]).sum(0)
        return flat(scaled[:4], (buckets - buckets.min()).mean(0) / 16, same / 100)

    if library == "jaxdl":
        from jaxdl.preprocessing import TabularEncoder

        return measure(
            lambda: TabularEncoder(numeric, categorical).fit_transform(frame),
            check=lambda x: check(x["numeric"], x["buckets"], x["categorical"]),
        )
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder, StandardScaler

    encoder = make_column_transformer(
        (StandardScaler(), numeric),
        (KBinsDiscretizer(16, encode="ordinal", quantile_method="averaged_inverted_cdf"), numeric),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), categorical),
    )
    return measure(
        lambda: encoder.fit_transform(frame), check=lambda x: check(*np.hsplit(x, [4, 8]))
    )


def workload(description, contender, *args, tolerance=1e-5):
    libraries = {"jaxdl": "jaxdl", "scikit-learn": "sklearn"}
    contenders = {name: partial(contender, library, *args) for name, library in libraries.items()}
    return Workload(description, contenders, tolerance)


WORKLOADS = {
    "standard_scaler": workload("`fit_transform` of 10M x 20 float32", scale, "StandardScaler"),
    "min_max_scaler": workload("`fit_transform` of 10M x 20 float32", scale, "MinMaxScaler"),
    "encode": workload("fitting and encoding a frame of 1M rows", encode, tolerance=1e-2),
    "auc": workload("the exact ROC AUC of 10M scores", auc, tolerance=1e-9),
}
