"""The size of a recording. heaptrack's holds no addresses, threads or stacks of frees."""
from functools import partial

from ..bench import MODES, Bench
from ..table import Goal, Row
from ..workloads import Workload


def _row(bench: Bench, workload: Workload) -> Row:
    events = bench.events(workload, "release")
    return {
        tool: bench.recording(workload, tool).stat().st_size / events
        for tool in bench.chosen(*MODES, "heaptrack")
    }


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Trace size: bytes for each allocation or free",
        partial(_row, bench),
        Goal("release", must=0.6, aim=0.38),
        Goal("debug", must=1, aim=0.16),
    )
