"""The patterns that cost heaptrace most, beside a rebuild with ASan and beside Valgrind."""
from ..bench import MODES, Bench
from ..builds import Source
from ..table import Table
from ..workloads import Workload

PATTERNS = ("recursion", "tree", "forks", "buffers", "marks")


def measure(bench: Bench) -> None:
    table = Table("Worst cases: wall time over the bare program's")
    for pattern in PATTERNS:
        workload = Workload(pattern, pattern, source=Source("worst_cases.c"))
        table.add(pattern, bench.slowdowns(workload, *MODES, "asan", "valgrind"))
        bench.check_debug_run(workload, must_pass=True)
    table.finish()
