import subprocess
import sys


def test_the_functional_core_imports_nothing_heavy():
    script = (
        "import sys; from jaxdl import losses, metrics, ops, optim, preprocessing;"
        "print(*{'flax', 'orbax', 'matplotlib', 'pandas', 'sklearn'} & set(sys.modules));"
        "import jaxdl; jaxdl.fit, jaxdl.models;"
        "print(*{'flax.nnx', 'orbax', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []
