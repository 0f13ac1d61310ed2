"""`python -m benchmarks [--effort 0.2] [MEASURE...]`"""

import argparse
import pkgutil
from importlib import import_module

from benchmarks import measures
from benchmarks.harness import HEADINGS, Bench, table_line
from tests.support.stack import running_services

known = [module.name for module in pkgutil.iter_modules(measures.__path__)]
parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument(
    "measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(known)}; all but pods by default"
)
parser.add_argument("--effort", type=float, default=1, help="scales the number of samples")
options = parser.parse_args()
if unknown := set(options.measures) - set(known):
    parser.error(f"no measure named {', '.join(unknown)}")

print(table_line(HEADINGS), table_line(["---"] * len(HEADINGS)), sep="\n")
for name in options.measures or [each for each in known if each != "pods"]:
    # Fresh services, so that no measure inherits another's data or background work.
    with running_services() as services:
        for row in import_module(f"benchmarks.measures.{name}").measure(Bench(services, options.effort)):
            print(table_line(row.cells()), flush=True)
