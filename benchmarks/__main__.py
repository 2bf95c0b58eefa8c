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
args = parser.parse_args()
if unknown := set(args.workloads) - set(WORKLOADS):
    parser.error(f"unknown workloads {sorted(unknown)}; choose from {list(WORKLOADS)}")

results = {}
for name in dict.fromkeys([*machine.WORKLOADS, *(args.workloads or WORKLOADS)]):
    results[name] = compare(name, args.rounds, tuple(args.skip), args.torch_python)
    if name not in machine.WORKLOADS:
        print(report.table(name, results), flush=True)
        report.write(results, args.output)
print(report.limits(results))
