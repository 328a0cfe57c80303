"""The recorder's own processor time, which counts in full where no core is spare."""
from functools import partial

from ..bench import MODES, Bench
from ..measure import medians, processor_seconds, run
from ..table import Goal, Row, Table
from ..workloads import FAMILIES, Workload


def _cost(bench: Bench, workload: Workload) -> Row:
    row = {}
    for tool in bench.chosen("release", "no-access"):
        runs = [processor_seconds(bench.command(workload, tool)) for _ in range(bench.rounds)]
        serial, total = sorted(runs, key=lambda times: times[1])[len(runs) // 2]
        row[f"{tool} ns"] = total * 1e9 / bench.events(workload, tool)
        row[f"{tool} serial"] = serial / total
    return row


def _one_core(bench: Bench, workload: Workload) -> Row:
    def seconds(tool: str) -> float:
        return run(["taskset", "-c", "0", *bench.command(workload, tool)]).seconds

    tools = bench.chosen("release")
    times = medians(bench.rounds, {tool: partial(seconds, tool) for tool in ("bare", *tools)})
    return {"bare s": times["bare"]} | {tool: times[tool] / times["bare"] for tool in tools}


def measure(bench: Bench) -> None:
    bench.tabulate(
        "Recorder: processor time for each event, and the share of its first thread",
        partial(_cost, bench),
    )
    bench.tabulate(
        "Recording on one core: wall time over the bare program's",
        partial(_one_core, bench),
        Goal("release", must=1.5, aim=1.35),
    )
    table = Table("Many processes at once: wall time over the bare one, and the recorder's time")
    for family in FAMILIES:
        table.add(family.name, bench.slowdowns(family, *MODES) | _cost(bench, family))
    table.finish()
