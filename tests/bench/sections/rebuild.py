"""The checks of reads and writes, beside a rebuild with ASan and beside Valgrind."""
from functools import partial

from ..bench import Bench
from ..table import Goal, Row, ratios
from ..workloads import ACCESS_SETS, Workload


def _row(bench: Bench, workload: Workload) -> Row:
    rivals = ["asan", "valgrind"] if workload.source else ["valgrind"]
    row = bench.slowdowns(workload, "debug", *rivals)
    bench.check_debug_run(workload, must_pass=True)
    return row | ratios(row, *((rival, "debug") for rival in rivals))


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Beside a rebuild with ASan: wall time over the bare program's",
        partial(_row, bench),
        Goal("asan/debug", aim=1, at_least=True, each=True),
        sets=ACCESS_SETS,
    )
