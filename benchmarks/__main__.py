"""Times jaxdl beside its peers, and writes a table, JSON and a chart."""

import argparse
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.harness import compare
from benchmarks.workloads import WORKLOADS, machine

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
parser.add_argument("--rounds", type=int, default=3, help="processes for each contender")
parser.add_argument("--skip", nargs="+", default=[], help="contenders whose names start like this")
parser.add_argument("--torch-python", default=sys.executable, help="an interpreter with PyTorch")
parser.add_argument("--output", type=Path, default=Path("results"), help="a folder")
parser.add_argument(
    "--together",
    action="store_true",
    help="make every first call at once, to save time with many cores; it spoils their timing",
)
args = parser.parse_args()
if unknown := set(args.workloads) - set(WORKLOADS):
    parser.error(f"unknown workloads {sorted(unknown)}; choose from {list(WORKLOADS)}")

names = list(dict.fromkeys([*machine.WORKLOADS, *(args.workloads or WORKLOADS)]))
results = {}
for group in [names] if args.together else [[name] for name in names]:
    results |= compare(group, args.rounds, tuple(args.skip), args.torch_python, args.together)
    for name in group:
        if name not in machine.WORKLOADS:
            print(report.table(name, results), flush=True)
            report.write(results, args.output)
print(report.limits(results))
