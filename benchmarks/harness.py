"""Runs the contenders in turn, each in its own process, and checks that they agree."""

import json
import sys
from contextlib import ExitStack

import numpy as np

from benchmarks import processes
from benchmarks.measure import TURN_OVER
from benchmarks.workloads import WORKLOADS


def compare(names, rounds, skip, torch_python, together=False):
    """Results by workload and contender. `together`, all of them start and compile at once."""
    pythons = {
        (name, contender): torch_python if contender.startswith("PyTorch") else sys.executable
        for name in names
        for contender in WORKLOADS[name].contenders
        if not contender.startswith(skip)
    }
    runs = []
    for _ in range(rounds):
        runs.append(_by_workload(_round(pythons, together)))
        for name, results in runs[-1].items():
            check_agreement(name, results, WORKLOADS[name].tolerance)
    return _by_workload(
        {(name, each): _summary([run[name][each] for run in runs]) for name, each in pythons}
    )


def check_agreement(name, results, tolerance):
    checks = {
        key: np.array(result["check"]) for key, result in results.items() if result.get("check")
    }
    for contender, check in checks.items():
        reference = next(iter(checks.values()))
        if not np.abs(check - reference).max() <= tolerance * np.abs(reference).max():
            raise RuntimeError(f"{name}: {contender} computes {check}, but the first {reference}.")


def _by_workload(results):
    nested = {}
    for (name, contender), result in results.items():
        nested.setdefault(name, {})[contender] = result
    return nested


def _round(pythons, together):
    """After the first calls, one process works at a time while the others wait for their turn."""
    with ExitStack() as stack:

        def start(key):
            worker = stack.enter_context(processes.start(pythons[key], "worker", *key))
            stack.callback(worker.kill)  # If one fails, the others must not add errors.
            return key, worker

        started = map(start, pythons)  # Lazily, so each waits for the first call of the last.
        workers, results = {}, {}
        for key, worker in list(started) if together else started:
            workers[key], results[key] = worker, _turn(worker)
        while waiting := [key for key in results if results[key] is None]:
            for key in waiting:
                print(file=workers[key].stdin, flush=True)
                results[key] = _turn(workers[key])
    return results


def _turn(worker):
    """The worker's result, or None if it wants another turn."""
    for line in worker.stdout:
        if line.strip() == TURN_OVER:
            return None
    if worker.wait():
        raise RuntimeError(f"{' '.join(worker.args)} failed, with the error above.")
    return json.loads(line)


def _summary(runs):
    if "not_run" in runs[0]:
        return runs[0]
    low, medians, high = np.transpose(
        [np.quantile(r["samples_ms"], [0.25, 0.5, 0.75]) for r in runs]
    )
    return {
        "median_ms": float(np.median(medians)),
        "range_ms": [float(min(low)), float(max(high))],
        **{key: float(np.median([run[key] for run in runs])) for key in ("first_s", "compile_s")},
        "peak_mb": max(run["peak_mb"] for run in runs),
        "versions": runs[0]["versions"],
        "device": runs[0].get("device"),
    }
