from types import SimpleNamespace

import jax
import pytest

from benchmarks import measure
from benchmarks.harness import check_agreement


def test_contenders_that_disagree_are_refused():
    results = {"a": {"check": [1.0, 2.0]}, "b": {"not_run": ""}, "c": {"check": [1.0, 2.1]}}
    check_agreement("work", results, 0.1)
    with pytest.raises(RuntimeError, match="c computes"):
        check_agreement("work", results, 0.01)


@pytest.fixture
def spend(monkeypatch):
    """Advances a made-up clock. The other contenders' turns take 100 of its seconds."""
    spent = []
    monkeypatch.setattr(measure, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    monkeypatch.setattr("builtins.input", lambda _: spent.append(100))
    return spent.append


def test_a_contender_is_not_timed_while_it_waits(spend):
    result = measure.measure(lambda: spend(0.125), units=5, check=lambda _: spend(7))
    assert result.first_s == 0.125
    assert result.samples_ms == [25] * 2 * measure.TURNS


def test_compile_time_counts_nested_traces_once_and_only_in_the_first_call(spend):
    def run():
        spend(1)
        for start, end in [(1, 2), (3, 4), (0, 5), (6, 8)]:
            jax.monitoring.record_event_time_span("/jax/core/compile/any", start, end)

    assert measure.measure(run, check=lambda _: []).compile_s == 7


def test_compile_time_follows_jax(spend):
    def run():
        spend(1)
        jax.jit(lambda x: x + 1)(0)

    assert measure.measure(run, check=lambda _: []).compile_s > 0
