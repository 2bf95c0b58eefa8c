from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

from jaxdl import metrics

ROWS = 60


def data(task):
    """Rounded scores, so that there are ties; and some weights of zero."""
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, ROWS) / 2
    shape = {"binary": (ROWS,), "classes": (ROWS, 4), "labels": (ROWS, 3), "values": (ROWS, 2)}[
        task
    ]
    scores = np.round(rng.standard_normal(shape) * 2) / 2
    labels = rng.integers(0, 4, ROWS) if task == "classes" else rng.integers(0, 2, shape)
    if task == "classes":
        scores = rng.standard_normal((12, 4))[rng.integers(0, 12, ROWS)]
    return scores, labels, weights


def decided(function, **options):
    def reference(y, scores, sample_weight):
        decisions = scores > 0 if scores.shape == y.shape else scores.argmax(1)
        return function(y, decisions, sample_weight=sample_weight, **options)

    return reference


def of_probabilities(function, **options):
    def reference(y, scores, sample_weight):
        p = expit(scores) if scores.shape == y.shape else softmax(scores, 1)
        return function(y, p, sample_weight=sample_weight, **options)

    return reference


COUNTS = {
    metrics.Precision: partial(sk.precision_score, zero_division=0),
    metrics.Recall: sk.recall_score,
    metrics.F1: sk.f1_score,
}
CASES = [
    ("binary", metrics.Accuracy(), decided(sk.accuracy_score)),
    ("classes", metrics.Accuracy(), decided(sk.accuracy_score)),
    ("classes", metrics.TopKAccuracy(2), partial(sk.top_k_accuracy_score, k=2)),
    *(("binary", ours(), decided(theirs)) for ours, theirs in COUNTS.items()),
    *(("classes", ours(), decided(theirs, average="macro")) for ours, theirs in COUNTS.items()),
    *(
        (
            task,
            metrics.F1(average=how, multilabel=task == "labels"),
            decided(sk.f1_score, average=how),
        )
        for task in ("binary", "classes", "labels")
        for how in ("micro", "macro", "weighted")
    ),
    ("binary", metrics.MeanIoU(), decided(sk.jaccard_score, average="macro")),
    ("classes", metrics.MeanIoU(), decided(sk.jaccard_score, average="macro")),
    ("binary", metrics.AUC(), sk.roc_auc_score),
    ("classes", metrics.AUC(), of_probabilities(sk.roc_auc_score, multi_class="ovr")),
    ("labels", metrics.AUC(multilabel=True), sk.roc_auc_score),
    ("binary", metrics.AveragePrecision(), sk.average_precision_score),
    ("classes", metrics.AveragePrecision(), of_probabilities(sk.average_precision_score)),
    ("binary", metrics.LogLoss(), of_probabilities(sk.log_loss)),
    ("classes", metrics.LogLoss(), of_probabilities(sk.log_loss)),
    ("values", metrics.MAE(), sk.mean_absolute_error),
    ("values", metrics.RMSE(), sk.root_mean_squared_error),
    ("binary", metrics.RMSE(), sk.root_mean_squared_error),
]


@pytest.mark.parametrize(
    ("task", "metric", "reference"), CASES, ids=lambda x: getattr(x, "name", "")
)
def test_equals_scikit_learn_at_any_batch_size(task, metric, reference):
    scores, labels, weights = arrays = data(task)
    assert metric(scores, labels) == pytest.approx(reference(labels, scores, sample_weight=None))
    want = pytest.approx(reference(labels, scores, sample_weight=weights))
    for size in (1, 7, ROWS):
        batches = ([a[i : i + size] for a in arrays] for i in range(0, ROWS, size))
        assert metric.result(*(metric.summarize(*batch) for batch in batches)) == want
    stacked = jax.lax.map(
        lambda batch: metric.summarize(*batch), [a.reshape(5, 12, *a.shape[1:]) for a in arrays]
    )
    assert metric.result(stacked) == want


BINARY = [metrics.get(name) for name in ("accuracy", "f1", "auc", "average_precision", "log_loss")]


@pytest.mark.parametrize("metric", BINARY, ids=lambda metric: metric.name)
def test_every_form_of_the_same_problem_gives_the_same_value(metric):
    scores, labels, _ = data("binary")
    two = np.stack([0 * scores, scores], 1)
    forms = [
        (scores[:, None], labels),
        (scores, labels[:, None] == 1),
        (scores[:, None], labels[:, None].astype(float)),
        (jnp.asarray(two, jnp.bfloat16), labels.tolist()),
        (two, np.eye(2)[labels]),
        (two.reshape(6, 10, 2), labels.reshape(6, 10)),
    ]
    want = pytest.approx(metric(scores, labels))
    assert [metric(*form) for form in forms] == [want] * len(forms)
    assert type(metric)(from_logits=False)(expit(scores), labels) == want


@pytest.mark.parametrize("metric", [*BINARY, metrics.MAE()], ids=lambda metric: metric.name)
def test_padding_counts_for_nothing_and_nan_is_never_hidden(metric):
    scores, labels, _ = data("binary")
    padded = np.append(scores, np.nan), np.append(labels, 1)
    assert metric(*padded, [1] * ROWS + [0]) == pytest.approx(metric(scores, labels))
    assert np.isnan(metric(*padded))


def test_ignored_and_invalid_labels():
    scores, labels = np.eye(3), np.array([0, 255, 1], np.uint8)
    assert metrics.Accuracy(ignore_label=255)(scores, labels) == 0.5
    with pytest.raises(ValueError, match=r"from 0 to 2\. See row 1"):
        metrics.Accuracy()(scores, labels)
    assert np.isnan(
        metrics.Accuracy().result(jax.jit(metrics.Accuracy().summarize)(scores, labels))
    )
    with pytest.raises(ValueError, match="multilabel=True"):
        metrics.Accuracy()(scores, np.ones((3, 3)))
    with pytest.raises(ValueError, match=r"outputs \(3, 3\) do not fit labels \(2,\)"):
        metrics.Accuracy()(scores, [0, 1])


def test_top_k_breaks_ties_as_scikit_learn_does():
    scores, labels = np.zeros((4, 4)), np.arange(4)
    weights = [1, 2, 4, 8]
    want = sk.top_k_accuracy_score(labels, scores, k=2, sample_weight=weights)
    assert metrics.TopKAccuracy(2)(scores, labels, weights) == want


def test_auc_keeps_scores_apart_that_float32_or_a_sigmoid_would_tie():
    assert metrics.AUC()([1.0, 1 + 1e-12], [0, 1]) == 1
    assert metrics.AUC()(np.float32([[0, 50], [0, 60]]), [0, 1]) == 1
    assert np.isnan(metrics.AUC()([0.1, 0.2], [1, 1]))


def test_counts_stay_exact_beyond_float32():
    summary = jax.jit(metrics.Accuracy().summarize)
    big, small = summary(jnp.ones(1), jnp.ones(1), 2.0**24), summary(jnp.ones(1), jnp.zeros(1))
    assert metrics.Accuracy().result(big, small) == 2**24 / (2**24 + 1)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"Unknown metric 'acc'.*'accuracy'"):
        metrics.get("acc")
