"""Starting the processes that contenders run in."""

import os
import subprocess
from pathlib import Path


def start(python, module, *args):
    """Runs a module of this package, with pipes to talk to it."""
    return subprocess.Popen(
        [python, "-m", f"benchmarks.{module}", *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[1],
        # Several are alive at once, and the first would claim most of a GPU's memory.
        env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ},
    )
