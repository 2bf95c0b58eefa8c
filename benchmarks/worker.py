"""Runs one contender on one workload, and prints the result as a line of JSON."""

import dataclasses
import json
import os
import resource
import sys

from benchmarks.workloads import WORKLOADS

os.environ["KERAS_BACKEND"] = "jax"
PEERS = ("torch", "keras", "sklearn", "pandas", "optuna")

try:
    result = dataclasses.asdict(WORKLOADS[sys.argv[1]].contenders[sys.argv[2]]())
except ImportError as error:
    if error.name not in PEERS:
        raise
    result = {"not_run": f"{error.name} cannot be imported"}
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result["peak_mb"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
    libraries = ("jax", "flax", "optax", *PEERS)
    result["versions"] = {n: sys.modules[n].__version__ for n in libraries if n in sys.modules}
    if "jax" in sys.modules:
        result["device"] = sys.modules["jax"].devices()[0].device_kind
print(json.dumps(result))
