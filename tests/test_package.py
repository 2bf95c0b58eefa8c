import subprocess
import sys

import pytest

from benchmarks.harness import check_agreement


def test_the_functional_core_imports_nothing_heavy():
    script = (
        "import sys; from jaxdl import losses, metrics, ops, optim, preprocessing;"
        "print(*{'flax', 'orbax', 'matplotlib', 'pandas', 'sklearn'} & set(sys.modules));"
        "import jaxdl; jaxdl.fit, jaxdl.models;"
        "print(*{'flax.nnx', 'orbax', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


def test_the_benchmark_refuses_contenders_that_disagree():
    results = {"a": {"check": [1.0, 2.0]}, "b": {"not_run": ""}, "c": {"check": [1.0, 2.1]}}
    check_agreement("work", results, 0.1)
    with pytest.raises(RuntimeError, match="c computes"):
        check_agreement("work", results, 0.01)
