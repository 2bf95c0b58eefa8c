"""Times single ops beside lax and PyTorch, in turns."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

import numpy as np

from benchmarks import processes
from benchmarks.sweep import cases

PASSES = ("forward", "forward and backward")
ROUNDS, SLOW_MS = 5, 500

parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
parser.add_argument("--seed", type=int, default=0, help="decides the shapes")
parser.add_argument("--torch-python", help="an interpreter with PyTorch, to time it too")
parser.add_argument("--output", type=Path, default=Path("results"), help="a folder")
args = parser.parse_args()
peers = ["lax", "PyTorch"] if args.torch_python else ["lax"]


def ask(worker, library, case):
    """(milliseconds, check) for each pass."""
    print(json.dumps([library, case]), file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise RuntimeError(f"{case}: the process of {library} ended with status {worker.wait()}.")
    return np.array(json.loads(answer))


def take_turns(workers, case):
    """Each library's medians over five rounds, or over fewer if the case is slow."""
    rounds = []
    while len(rounds) < ROUNDS and sum(each[..., 0].sum() for each in rounds) < SLOW_MS:
        rounds.append(np.array([ask(worker, name, case) for name, worker in workers.items()]))
    return np.median(rounds, 0)


def row(cells):
    lines.append(f"| {' | '.join(cells)} |")
    print(lines[-1], flush=True)


lines, speedups = [], []
columns = [f"{name}, {what}" for name in peers for what in PASSES]
row(["Case", *(f"jaxdl ms, {what}" for what in PASSES), *columns])
row(["---", *["--:"] * (2 + len(columns))])
with contextlib.ExitStack() as stack:
    # In two processes, one program's time can differ threefold with the state of the allocator.
    in_jax = stack.enter_context(processes.start(sys.executable, "sweep.worker"))
    workers = {"jaxdl": in_jax, "lax": in_jax}
    if args.torch_python:
        workers["PyTorch"] = stack.enter_context(processes.start(args.torch_python, "sweep.worker"))
    for case in cases.draw(args.seed):
        ours, *others = take_turns(workers, case)
        if not all(np.allclose(other[:, 1], ours[:, 1], 1e-2, 1e-3) for other in others):
            raise RuntimeError(f"{case}: the results differ: {ours}, {others}")
        speedups.append(np.ravel([other[:, 0] / ours[:, 0] for other in others]))
        row([str(case), *(f"{ms:.3g}" for ms in ours[:, 0]), *(f"{x:.2f}x" for x in speedups[-1])])
for label, figures in [
    ("Geometric mean", [f"{x:.2f}x" for x in np.exp(np.log(speedups).mean(0))]),
    ("Least", [f"{x:.2f}x" for x in np.min(speedups, 0)]),
    (f"Cases of {len(speedups)} under 0.9x", map(str, np.less(speedups, 0.9).sum(0))),
]:
    row([label, "", "", *figures])
args.output.mkdir(parents=True, exist_ok=True)
(args.output / f"sweep_{args.seed}.md").write_text("\n".join(lines) + "\n")
