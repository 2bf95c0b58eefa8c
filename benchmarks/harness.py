"""Runs the contenders in turn, each in its own process, and checks that they agree."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.workloads import WORKLOADS


def compare(name, rounds, skip, torch_python):
    workload = WORKLOADS[name]
    runs = {contender: [] for contender in workload.contenders if not contender.startswith(skip)}
    for _ in range(rounds):
        for contender, done in runs.items():
            if not (done and "not_run" in done[0]):
                python = torch_python if contender.startswith("PyTorch") else sys.executable
                done.append(_run(python, name, contender))
        check_agreement(name, {c: done[-1] for c, done in runs.items()}, workload.tolerance)
    return {contender: _summary(done) for contender, done in runs.items()}


def check_agreement(name, results, tolerance):
    checks = {
        key: np.array(result["check"]) for key, result in results.items() if result.get("check")
    }
    for contender, check in checks.items():
        reference = next(iter(checks.values()))
        if not np.abs(check - reference).max() <= tolerance * np.abs(reference).max():
            raise RuntimeError(f"{name}: {contender} computes {check}, but the first {reference}.")


def _run(python, name, contender):
    command = [python, "-m", "benchmarks.worker", name, contender]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    if done.returncode:
        raise RuntimeError(f"{name}: {contender} failed.\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def _summary(runs):
    if "not_run" in runs[0]:
        return runs[0]
    low, medians, high = np.transpose(
        [np.quantile(r["samples_ms"], [0.25, 0.5, 0.75]) for r in runs]
    )
    return {
        "median_ms": float(np.median(medians)),
        "range_ms": [float(min(low)), float(max(high))],
        "first_s": float(np.median([run["first_s"] for run in runs])),
        "peak_mb": max(run["peak_mb"] for run in runs),
        "versions": runs[0]["versions"],
        "device": runs[0].get("device"),
    }
