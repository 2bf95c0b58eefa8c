"""Runs the contenders in turn, each in its own process, and checks that they agree."""

import json
import sys
from contextlib import ExitStack

import numpy as np

from benchmarks import processes
from benchmarks.measure import TURN_OVER
from benchmarks.workloads import WORKLOADS


def compare(name, rounds, skip, torch_python):
    workload = WORKLOADS[name]
    pythons = {
        contender: torch_python if contender.startswith("PyTorch") else sys.executable
        for contender in workload.contenders
        if not contender.startswith(skip)
    }
    runs = []
    for _ in range(rounds):
        runs.append(_round(name, pythons))
        check_agreement(name, runs[-1], workload.tolerance)
    return {contender: _summary([run[contender] for run in runs]) for contender in pythons}


def check_agreement(name, results, tolerance):
    checks = {
        key: np.array(result["check"]) for key, result in results.items() if result.get("check")
    }
    for contender, check in checks.items():
        reference = next(iter(checks.values()))
        if not np.abs(check - reference).max() <= tolerance * np.abs(reference).max():
            raise RuntimeError(f"{name}: {contender} computes {check}, but the first {reference}.")


def _round(name, pythons):
    """One process works at a time, while the others wait for their next turn."""
    workers, results = {}, {}
    with ExitStack() as stack:
        while waiting := [contender for contender in pythons if contender not in results]:
            for contender in waiting:
                if contender in workers:
                    print(file=workers[contender].stdin, flush=True)
                else:
                    worker = processes.start(pythons[contender], "worker", name, contender)
                    workers[contender] = stack.enter_context(worker)
                    stack.callback(worker.kill)  # If one fails, the others must not add errors.
                if result := _turn(workers[contender]):
                    results[contender] = result
    return {contender: results[contender] for contender in pythons}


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
