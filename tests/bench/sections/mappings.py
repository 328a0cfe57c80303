"""Programs that take their memory from mmap: what logging that and sampling their size costs."""
from ..bench import MODES, Bench
from ..table import Table
from ..workloads import compiled

PROGRAMS = (
    compiled("one-region", "mappings.c", "1 1048576 1"),
    compiled("arenas", "mappings.c", "4000 256 4000"),
    compiled("short-lived", "mappings.c", "100000 16 100"),
)


def measure(bench: Bench) -> None:
    table = Table("Memory from mmap: wall time over the bare program's")
    for program in PROGRAMS:
        table.add(program.name, bench.slowdowns(program, *MODES))
        mapped = int(bench.run(program, "bare").output)
        for mode in bench.chosen(*MODES):
            summary = bench.summary(program, mode)
            is_right = summary["peak_mapped_bytes"] == mapped <= summary["peak_rss_bytes"]
            bench.check(is_right, f"{program.name}: the peaks are wrong in {mode} mode")
    table.finish()
