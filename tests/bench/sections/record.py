"""How much each tool slows a program down, start-up and symbol look-up included."""
from functools import partial

from ..bench import TOOLS, Bench
from ..table import Goal, Row, ratios
from ..workloads import Workload

# A preloaded ASan does not see the program's own reads and writes, so its match is "no-access".
RIVALS = ("heaptrack", "release"), ("asan", "no-access"), ("valgrind", "debug")


def _row(bench: Bench, workload: Workload) -> Row:
    row = bench.slowdowns(workload, *TOOLS)
    bench.check_debug_run(workload, must_pass=False)
    return row | ratios(row, *RIVALS)


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Recording: wall time over the bare program's",
        partial(_row, bench),
        Goal("release", must=1.35, aim=1.25),
        Goal("release", must=2.2, aim=1.7, row="threads"),
        Goal("heaptrack/release", must=2, at_least=True),
        Goal("no-access", must=1.7, aim=1.5),
        Goal("no-access", must=2.2, aim=1.7, row="threads"),
        Goal("asan/no-access", must=1, at_least=True, each=True),
        Goal("debug", must=2.4, aim=1.9),
        Goal("valgrind/debug", must=10, at_least=True),
    )
