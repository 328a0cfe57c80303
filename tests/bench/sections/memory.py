"""Peak resident memory of the program and of the recorder beside it."""
from functools import partial

from ..bench import MODES, Bench
from ..measure import peaks
from ..table import Goal, Row
from ..workloads import Workload


def _row(bench: Bench, mode: str, workload: Workload) -> Row:
    bare = peaks(bench.command(workload, "bare")).command
    ours = peaks(bench.command(workload, mode))
    total = ours.command + ours.largest_child
    row = {"bare": bare, "program": ours.largest_child, "recorder": ours.command, "sum": total}
    if mode == "debug":
        row["sum/(2 bare+32)"] = total / (2 * bare + 32)
        row["sum/(1.5 bare+16)"] = total / (1.5 * bare + 16)
        if bench.chosen("asan"):
            row["asan"] = peaks(bench.command(workload, "asan")).command
            row["sum/asan"] = total / row["asan"]
    return row


def measure(bench: Bench) -> None:
    for mode in bench.chosen(*MODES):
        bench.tabulate(
            f"Memory in {mode} mode: peak MB, with the shared log counted on both sides",
            partial(_row, bench, mode),
            Goal("sum/(2 bare+32)", must=1, each=True),
            Goal("sum/asan", must=0.6, each=True),
        )
