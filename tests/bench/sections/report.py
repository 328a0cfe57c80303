"""`heaptrace report` beside heaptrack_print, each on its own recording of the same program."""
from functools import partial

from ..bench import MODES, PASS_OR_FAIL, Bench
from ..measure import medians, run
from ..table import Goal, Row
from ..workloads import Workload


def _row(bench: Bench, workload: Workload) -> Row:
    def seconds(tool: str) -> float:
        recording = bench.recording(workload, tool)
        if tool == "heaptrack":
            return run(["heaptrack_print", recording]).seconds
        return run([bench.heaptrace, "report", recording], PASS_OR_FAIL).seconds

    tools = bench.chosen(*MODES, "heaptrack")
    times = medians(bench.rounds, {tool: partial(seconds, tool) for tool in tools})
    millions = bench.events(workload, "release") / 1e6
    row = {tool: millions / times[tool] for tool in tools}
    if "heaptrack" in times:
        for mode in bench.chosen(*MODES):
            row[f"{mode}/heaptrack"] = row[mode] / row["heaptrack"]
    return row


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Report: million events a second",
        partial(_row, bench),
        *(Goal(f"{mode}/heaptrack", must=10, aim=20, at_least=True) for mode in MODES),
    )
